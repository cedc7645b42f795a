#include "read/npy.h"

typedef struct {
  bool swapped, by_columns;
  char kind; // f, i, u or b
  int size;
  int64_t rows, columns;
  size_t data_start;
} npy_header;

bool is_npy(const source *from) { return strncmp(from->bytes.data, "\x93NUMPY", 6) == 0; }

static _Noreturn void fail_header(const source *from) {
  fail(from->path, "the npy header is damaged or cut off");
}

// What follows a key of the header, which is a Python dictionary.
static const char *value_of(const source *from, const char *header, const char *key) {
  const char *found = strstr(header, key);
  if (!found || !strchr(found, ':'))
    fail_header(from);
  found = strchr(found, ':') + 1;
  return found + strspn(found, " ");
}

static void read_type(const source *from, const char *text, npy_header *header) {
  char order = 0;
  bool known = sscanf(text, "%*1['\"]%c%c%2d", &order, &header->kind, &header->size) ==
               3; // NOLINT(cert-err34-c)
  int size = header->size;
  known = known && strchr("fiub", header->kind) &&
          (size == 1 || size == 2 || size == 4 || size == 8) && !(header->kind == 'f' && size == 1);
  if (!known)
    fail(from->path, "the array's type is %.*s, but it must be integers or floats of up to 64 bits",
         (int)min64((int64_t)strcspn(text, ",\n"), 40), text);
  header->swapped = order == (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '>' : '<');
}

static void read_shape(const source *from, const char *text, npy_header *header) {
  enum { MOST_DIMENSIONS = 64 };
  int64_t lengths[MOST_DIMENSIONS], dimensions = 0;
  if (*text != '(')
    fail_header(from);
  for (const char *next = text + 1; *(next += strspn(next, " ,L")) != ')'; dimensions++) {
    char *end;
    if (dimensions == MOST_DIMENSIONS || *next < '0' || *next > '9')
      fail_header(from);
    lengths[dimensions] = strtoll(next, &end, 10);
    next = end;
  }
  int64_t kept = 0;
  for (int64_t i = 0; i < dimensions; i++)
    if (lengths[i] != 1 || kept + dimensions - i <= 2)
      lengths[kept++] = lengths[i];
  if (kept < 1 || kept > 2)
    fail(from->path, "the array's shape is %.*s), but it must be rows, or rows by columns",
         (int)strcspn(text, ")"), text);
  header->rows = lengths[0];
  header->columns = kept == 2 ? lengths[1] : 1;
  if (header->columns == 0)
    fail(from->path, "the array has no columns");
}

static npy_header read_header(const source *from) {
  const uint8_t *bytes = (const uint8_t *)from->bytes.data;
  if (from->bytes.size < 12)
    fail_header(from);
  if (bytes[6] < 1 || bytes[6] > 3)
    fail(from->path, "npy format %d is unknown", bytes[6]);
  size_t start = bytes[6] == 1 ? 10 : 12, length = 0;
  for (size_t i = start; i-- > 8;)
    length = length << 8 | bytes[i];
  if (length > from->bytes.size - start)
    fail_header(from);
  char *text = have(strndup(from->bytes.data + start, length));
  npy_header header = {.data_start = start + length};
  read_type(from, value_of(from, text, "descr"), &header);
  read_shape(from, value_of(from, text, "shape"), &header);
  header.by_columns = *value_of(from, text, "fortran_order") == 'T';
  free(text);
  return header;
}

static double element(const npy_header *header, const uint8_t *bytes) {
  bool big_endian = header->swapped == (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);
  uint64_t bits = 0;
  for (int i = 0; i < header->size; i++)
    bits = bits << 8 | bytes[big_endian ? i : header->size - 1 - i];
  if (header->kind == 'i')
    return (double)((int64_t)(bits << (64 - 8 * header->size)) >> (64 - 8 * header->size));
  if (header->kind != 'f')
    return (double)bits;
  double wide;
  memcpy(&wide, &bits, sizeof wide);
  if (header->size == 8)
    return wide;
  return header->size == 4 ? float_from_bits((uint32_t)bits)
                           : float16_to_float(float16_unmask((uint16_t)bits));
}

static bool is_usable_as_it_is(const npy_header *header, tofro_dtype *dtype) {
  bool is_float = header->kind == 'f';
  if (header->size == 1)
    *dtype = TOFRO_UINT8;
  else if (header->size == 4)
    *dtype = is_float ? TOFRO_FLOAT32 : TOFRO_INT32;
  else
    *dtype = is_float ? TOFRO_FLOAT64 : TOFRO_INT64;
  bool type_fits = header->size == 1 ? header->kind != 'i'
                                     : header->size > 2 && (is_float || header->kind == 'i');
  return type_fits && !header->swapped && !header->by_columns;
}

matrix npy_read(source *from) {
  npy_header header = read_header(from);
  source_read_all(from);
  size_t held = from->bytes.size - header.data_start;
  double wanted = (double)header.rows * (double)header.columns * header.size;
  if (wanted != (double)held)
    fail(from->path, "%s: its header promises %.0f bytes of data, and it has %zu",
         wanted > (double)held ? "the npy file is cut off" : "the npy file has more than one array",
         wanted, held);
  matrix read = {from->bytes.data, TOFRO_FLOAT64, header.rows, header.columns};
  from->bytes = (buffer){0};
  const uint8_t *data = (uint8_t *)read.values + header.data_start;
  if (is_usable_as_it_is(&header, &read.dtype)) {
    memmove(read.values, data, held);
    return read;
  }
  read.dtype = header.kind == 'f' && header.size < 8 ? TOFRO_FLOAT32 : TOFRO_FLOAT64;
  void *values = allocate(header.rows * header.columns, tofro_dtype_size(read.dtype));
  for (int64_t r = 0, at = 0; r < header.rows; r++)
    for (int64_t c = 0; c < header.columns; c++, at++) {
      double value =
          element(&header, data + (header.by_columns ? c * header.rows + r : at) * header.size);
      if (read.dtype == TOFRO_FLOAT32)
        ((float *)values)[at] = (float)value;
      else
        ((double *)values)[at] = value;
    }
  free(read.values);
  read.values = values;
  return read;
}
