// Doubles to and from text, exactly, and about ten times as fast as printf and strtod.
#ifndef TOFRO_CLI_DECIMAL_H
#define TOFRO_CLI_DECIMAL_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { DECIMAL_ROOM = 32 };

// Both return the end of what they wrote. With 0 digits, it is the fewest that read back the same.
char *decimal_write(char *to, double value, int digits);
char *decimal_write_integer(char *to, int64_t value);

// Whether all of the text is one number.
bool decimal_read(const char *text, const char *end, double *value);

#ifdef __cplusplus
}
#endif
#endif
