// The C++ library has these conversions and the C library does not.
#include "decimal.h"

#include <charconv>
#include <cstdlib>

char *decimal_write(char *to, double value, int digits) {
  if (digits > 0)
    return std::to_chars(to, to + DECIMAL_ROOM, value, std::chars_format::general, digits).ptr;
  return std::to_chars(to, to + DECIMAL_ROOM, value).ptr;
}

char *decimal_write_integer(char *to, int64_t value) {
  return std::to_chars(to, to + DECIMAL_ROOM, value).ptr;
}

bool decimal_read(const char *text, const char *end, double *value) {
  if (end - text > 1 && *text == '+' && text[1] != '-')
    text++;
  std::from_chars_result result = std::from_chars(text, end, *value);
  if (result.ec == std::errc::result_out_of_range)
    *value = std::strtod(text, nullptr); // which gives 0 or infinity
  return result.ptr == end && result.ec != std::errc::invalid_argument;
}
