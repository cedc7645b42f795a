#include "read/source.h"

#include "text/unicode.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READ_BYTES = 1 << 18 };

source source_open(const char *path) {
  errno = 0;
  source opened = {.path = path};
  opened.file = strcmp(path, "-") == 0 ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path, "rb");
  if (!opened.file)
    fail(path, "cannot open: %s", errno ? strerror(errno) : "out of memory");
  gzbuffer(opened.file, READ_BYTES / 4);
  source_read_more(&opened);
  return opened;
}

bool source_read_more(source *from) {
  if (!from->file)
    return false;
  int count = gzread(from->file, have(buffer_reserve(&from->bytes, READ_BYTES)), READ_BYTES), code;
  gzerror(from->file, &code);
  if (code == Z_ERRNO)
    fail(from->path, "cannot read: %s", strerror(errno));
  if (code != Z_OK)
    fail(from->path, code == Z_MEM_ERROR   ? "out of memory"
                     : code == Z_BUF_ERROR ? "the gzip data are cut off"
                                           : "the gzip data are damaged");
  from->bytes.size += (size_t)count;
  tofro_buffer_text(&from->bytes);
  if (count < READ_BYTES) {
    gzclose(from->file);
    from->file = NULL;
  }
  return count > 0;
}

void source_read_all(source *from) {
  struct stat file;
  if (from->file && stat(from->path, &file) == 0)
    expect_bytes(&from->bytes, (double)file.st_size + READ_BYTES);
  while (source_read_more(from)) {
  }
}

static void check_text(const source *from, size_t bytes) {
  const char *text = from->bytes.data, *invalid = tofro_unicode_find_invalid(text, bytes);
  if (invalid)
    fail(from->path, "line %" PRId64 ": this is not UTF-8 text; save it as that",
         line_number(text, invalid));
}

char *source_text(source *from) {
  if (memchr(from->bytes.data, '\0',
             from->bytes.size)) // refuses a binary file before it is all read
    check_text(from, from->bytes.size);
  source_read_all(from);
  check_text(from, from->bytes.size);
  return (char *)skip_byte_order_mark(from->bytes.data);
}
