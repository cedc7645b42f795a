#include "base/error.h"

#include <stdarg.h>
#include <string.h>

void tofro_error_write(tofro_error *error, const char *format, ...) {
  if (!error)
    return;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(error->message, sizeof error->message, format, arguments);
  va_end(arguments);
}

void tofro_error_prefix(tofro_error *error, const char *format, ...) {
  if (!error)
    return;
  tofro_error cause = *error;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(error->message, sizeof error->message, format, arguments);
  va_end(arguments);
  size_t used = strlen(error->message);
  snprintf(error->message + used, sizeof error->message - used, "%s", cause.message);
}
