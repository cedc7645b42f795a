#include "output.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

static FILE *stream;
static const char *shown_path = "standard output";
static char *final_path;
static char *volatile temporary_path;

static void remove_temporary(void) {
  if (temporary_path)
    unlink(temporary_path);
}

static void remove_and_die(int signal_number) {
  remove_temporary();
  signal(signal_number, SIG_DFL);
  raise(signal_number);
}

static _Noreturn void fail_to_write(void) { fail(shown_path, "cannot write: %s", strerror(errno)); }

static void open_temporary(const char *path, const struct stat *existing) {
  static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGXFSZ};
  if (existing && access(path, W_OK) != 0)
    fail_to_write();
  final_path = have(existing ? realpath(path, NULL) : strdup(path)); // a link stays a link
  const char *slash = strrchr(final_path, '/');
  buffer name = {0};
  tofro_buffer_print(&name, "%.*s.tofro-XXXXXX", slash ? (int)(slash + 1 - final_path) : 0,
                     final_path);
  atexit(remove_temporary);
  for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
    if (signal(signals[i], remove_and_die) == SIG_IGN)
      signal(signals[i], SIG_IGN);
  int descriptor = mkstemp(have(tofro_buffer_text(&name)));
  if (descriptor < 0)
    fail_to_write();
  temporary_path = name.data;
  mode_t mask = umask(0);
  umask(mask);
  fchmod(descriptor, existing ? existing->st_mode & 07777 : 0666 & ~mask);
  stream = fdopen(descriptor, "wb");
}

void output_open(const char *path) {
  stream = stdout;
  if (!path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
    return;
  shown_path = path;
  struct stat existing;
  bool exists = stat(path, &existing) == 0;
  if (exists && !S_ISREG(existing.st_mode))
    stream = fopen(path, "wb"); // a device or a pipe cannot be replaced
  else
    open_temporary(path, exists ? &existing : NULL);
  if (!stream)
    fail_to_write();
}

void output_write(const void *bytes, size_t count) {
  static int shares_terminal = -1;
  if (shares_terminal < 0)
    shares_terminal = isatty(fileno(stream));
  if (shares_terminal)
    clear_progress();
  if (count > 0 && fwrite(bytes, 1, count, stream) != count)
    fail_to_write();
}

void output_flush(buffer *pending) {
  output_write(have(tofro_buffer_text(pending)), pending->size);
  pending->size = 0;
}

void output_close(void) {
  clear_progress();
  if (fflush(stream) != 0 || (temporary_path && fsync(fileno(stream)) != 0))
    fail_to_write();
  if (stream != stdout && fclose(stream) != 0)
    fail_to_write();
  if (temporary_path && rename(temporary_path, final_path) != 0)
    fail_to_write();
  temporary_path = NULL;
}
