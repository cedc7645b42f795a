#include "training_data.h"

#include "decimal.h"
#include "hmm/call.h"

#include <ctype.h>
#include <jansson.h>

// Symbols, or the names of states, numbered as they are first met.
typedef struct {
  json_t *numbers;
  buffer names; // of const char *
} dictionary;

typedef struct {
  text_list families; // one, or one per column
  int64_t states;
  dictionary *symbols; // per family
  dictionary state_names;
  tofro_hmm_data data;
  buffer values, lengths, offsets, names, known_states, weights;
  text_list column_names;
} collection;

static int64_t look_up(dictionary *in, const char *text, bool learn) {
  if (!in->numbers)
    in->numbers = have(json_object());
  json_t *found = json_object_get(in->numbers, text);
  if (found || !learn)
    return found ? json_integer_value(found) : -1;
  int64_t number = BUFFER_COUNT(&in->names, char *);
  const char *kept = keep_text(text, strlen(text));
  BUFFER_PUSH(&in->names, kept);
  if (in->names.failed || json_object_set_new(in->numbers, text, json_integer(number)) != 0)
    have(NULL);
  return number;
}

static int64_t family_index(const collection *all, int64_t column) {
  return min64(column, all->families.count - 1);
}

static bool has_symbols(const void *context, int64_t column) {
  const collection *all = context;
  return strcmp(all->families.items[family_index(all, column)], "categorical") == 0;
}

static int64_t symbol_code(const void *context, int64_t column, const char *text, bool learn) {
  const collection *all = context;
  return look_up(&all->symbols[family_index(all, column)], text, learn);
}

static int64_t state_number(const void *context, const char *name) {
  collection *all = (collection *)context;
  return look_up(&all->state_names, name,
                 BUFFER_COUNT(&all->state_names.names, char *) < all->states);
}

static void collect(void *context, const observations *batch) {
  collection *all = context;
  const tofro_hmm_data *data = &batch->data;
  bool letters = data->encoding == TOFRO_LETTERS;
  if (all->data.columns == 0) {
    all->data = (tofro_hmm_data){.dtype = letters ? TOFRO_UINT8 : TOFRO_FLOAT64,
                                 .encoding = data->encoding,
                                 .columns = data->columns};
    all->column_names =
        (text_list){ALLOCATE(const char *, data->columns), batch->column_names.count};
    for (int64_t c = 0; c < batch->column_names.count; c++)
      all->column_names.items[c] =
          keep_text(batch->column_names.items[c], strlen(batch->column_names.items[c]));
  }
  if (data->encoding != all->data.encoding || data->columns != all->data.columns)
    fail(batch->path,
         "this input is of another kind than the first, or has another number of columns");
  for (int64_t c = 0; c < min64(batch->column_names.count, all->column_names.count); c++)
    for (int64_t other = 0; strcmp(batch->column_names.items[c], all->column_names.items[c]) != 0 &&
                            other < data->columns;
         other++)
      if (strcmp(batch->column_names.items[c], all->column_names.items[other]) == 0)
        fail(batch->path,
             "the columns are in another order than the first input's; name them with --columns");
  buffer_add(&all->values, data->values, letters ? (size_t)data->rows : 0);
  for (int64_t i = 0; !letters && i < data->rows * data->columns; i++) {
    double value = tofro_data_value(data, 0, i);
    BUFFER_PUSH(&all->values, value);
  }
  size_t sequences = (size_t)data->sequences;
  buffer_add(&all->lengths, data->lengths, sequences * sizeof(int64_t));
  buffer_add(&all->offsets, data->offsets, sequences * sizeof(int64_t));
  buffer_add(&all->weights, data->weights, data->weights ? sequences * sizeof(double) : 0);
  buffer_add(&all->known_states, data->known_states,
             data->known_states ? (size_t)data->rows * sizeof(int32_t) : 0);
  for (size_t s = 0; s < sequences; s++) {
    const char *name = keep_text(data->names[s], strlen(data->names[s]));
    BUFFER_PUSH(&all->names, name);
  }
  all->data.rows += data->rows;
  all->data.sequences += data->sequences;
}

// --- Alphabets ---

static void learn_letters(dictionary *alphabet, const tofro_hmm_data *data) {
  char letters[TOFRO_MOST_LETTERS + 1];
  tofro_hmm_find_letters(data->values, data->rows, letters);
  for (const char *letter = letters; *letter; letter++)
    look_up(alphabet, (char[]){*letter, 0}, true);
}

// Numbers in order, before words in order.
static int compare_symbols(const void *left, const void *right) {
  const char *a = *(const char *const *)left, *b = *(const char *const *)right;
  double x, y;
  bool a_is_number = decimal_read(a, a + strlen(a), &x) && !isnan(x),
       b_is_number = decimal_read(b, b + strlen(b), &y) && !isnan(y);
  if (a_is_number != b_is_number)
    return b_is_number - a_is_number;
  return a_is_number && x != y ? (x > y) - (x < y) : strcmp(a, b);
}

static void sort_symbols(dictionary *alphabet, tofro_hmm_data *data, int64_t column) {
  int64_t count = BUFFER_COUNT(&alphabet->names, char *);
  const char **names = have(tofro_buffer_text(&alphabet->names));
  double *codes = ALLOCATE(double, count), *values = (double *)data->values + column;
  qsort(names, (size_t)count, sizeof *names, compare_symbols);
  for (int64_t i = 0; i < count; i++)
    codes[look_up(alphabet, names[i], false)] = (double)i;
  for (int64_t i = 0; i < data->rows * data->columns; i += data->columns)
    values[i] = isnan(values[i]) ? NAN : codes[(int64_t)values[i]];
  free(codes);
}

// "Sun" beside "sun" may be a slip, or two alleles.
static void note_case_twins(const char *path, const tofro_emission *emission) {
  dictionary folded = {0};
  for (int64_t i = 0; emission->alphabet && i < emission->symbols; i++) {
    char *lower = keep_text(emission->alphabet[i], strlen(emission->alphabet[i]));
    for (char *letter = lower; *letter; letter++)
      *letter = (char)tolower((unsigned char)*letter);
    int64_t twin = look_up(&folded, lower, true);
    if (twin < i) {
      note(path, "'%.100s' and '%.100s' are taken as two symbols", emission->alphabet[twin],
           emission->alphabet[i]);
      break;
    }
  }
  json_decref(folded.numbers);
  free(folded.names.data);
}

static void set_alphabet(collection *all, int64_t column, tofro_emission *emission) {
  enum { MOST_NUMBERED_SYMBOLS = 1 << 24 };
  dictionary *alphabet = &all->symbols[column];
  if (all->data.encoding == TOFRO_NUMBERS) { // npy: the symbols are 0 to the largest
    double largest = 0;
    for (int64_t t = 0; t < all->data.rows; t++)
      largest = fmax(largest, tofro_data_value(&all->data, t, column));
    emission->symbols = (int64_t)fmin(largest, MOST_NUMBERED_SYMBOLS) + 1;
    return;
  }
  if (all->data.encoding == TOFRO_LETTERS)
    learn_letters(alphabet, &all->data);
  else
    sort_symbols(alphabet, &all->data, column);
  emission->alphabet = BUFFER_ITEMS(&alphabet->names, const char *);
  emission->symbols = BUFFER_COUNT(&alphabet->names, char *);
}

// --- The shape ---

static void name_states(collection *all, tofro_hmm_spec *shape) {
  for (int64_t number = 1; BUFFER_COUNT(&all->state_names.names, char *) < shape->states;
       number++) {
    char name[32];
    snprintf(name, sizeof name, "s%" PRId64, number);
    look_up(&all->state_names, name, true);
  }
  shape->names = BUFFER_ITEMS(&all->state_names.names, const char *);
}

static void set_emissions(const command_line *line, collection *all, tofro_hmm_spec *shape) {
  static const char *const covariances[] = {[TOFRO_DIAGONAL] = "diagonal",
                                            [TOFRO_SPHERICAL] = "spherical",
                                            [TOFRO_FULL] = "full",
                                            [TOFRO_TIED] = "tied",
                                            NULL};
  int64_t count = all->families.count;
  if (count != all->data.columns && (count > 1 || has_symbols(all, 0)))
    fail(line->operands[0],
         "there are %" PRId64
         " columns; pick others with --columns, or give --emission a family for each",
         all->data.columns);
  tofro_emission *emissions = ALLOCATE(tofro_emission, count);
  for (int64_t f = 0; f < count; f++) {
    const char *family = all->families.items[f];
    emissions[f] = (tofro_emission){
        .family = family,
        .columns = count > 1 ? 1 : all->data.columns,
        .column_names = all->column_names.count ? all->column_names.items + f : NULL};
    if (has_symbols(all, f))
      set_alphabet(all, f, &emissions[f]);
    note_case_twins(line->operands[0], &emissions[f]);
    if (strncmp(family, "gaussian", strlen("gaussian")) == 0)
      emissions[f].covariance = (tofro_covariance)option_choice(line, "covariance", covariances);
    if (strcmp(family, "gaussian-mixture") == 0)
      emissions[f].components = option_integer(line, "components", 2, 1);
  }
  shape->emissions = emissions;
  shape->emission_count = count;
}

tofro_hmm_data read_training_data(const command_line *line, const tofro_hmm *start,
                                  tofro_hmm_spec *shape) {
  collection *all = ALLOCATE(collection, 1);
  data_request request = hmm_request(line, start);
  if (shape) {
    all->families = option_list(line, "emission");
    all->states = shape->states;
    all->symbols = ALLOCATE(dictionary, all->families.count);
    for (int64_t f = 0; f < all->families.count; f++) {
      const hmm_family *const *family;
      tofro_error error;
      if (tofro_family_find(all->families.items[f], &family, &error))
        fail_usage("--emission: %s", error.message);
    }
    request.has_symbols = has_symbols;
    request.symbol_code = symbol_code;
    request.state_number = state_number;
    request.context = all;
  }
  hmm_read_inputs(line, 0, &request, collect, all);
  tofro_hmm_data *data = &all->data;
  data->values = have(tofro_buffer_text(&all->values));
  data->lengths = have(tofro_buffer_text(&all->lengths));
  data->offsets = have(tofro_buffer_text(&all->offsets));
  data->names = have(tofro_buffer_text(&all->names));
  data->weights = request.weights ? have(tofro_buffer_text(&all->weights)) : NULL;
  data->known_states = request.known ? have(tofro_buffer_text(&all->known_states)) : NULL;
  if (shape) {
    name_states(all, shape);
    set_emissions(line, all, shape);
  }
  return *data;
}
