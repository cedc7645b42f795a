// Reading and writing the fields of a model document.
#ifndef TOFRO_HMM_FIELDS_H
#define TOFRO_HMM_FIELDS_H

#include "base/pool.h"

#include <tofro/hmm.h>

// The member of an object, or NULL, also if `object` is NULL or no object.
const tofro_value *tofro_field_find(const tofro_value *object, const char *key);

// Fails unless `object` is an object whose keys are all among `keys`, which are parted by ", ".
tofro_status tofro_field_check_keys(const tofro_value *object, const char *what, const char *keys,
                                    tofro_error *error);

// The length of a list, and 1 for anything else.
int64_t tofro_field_length(const tofro_value *value);

// Reads a list of `count` numbers or, if count is 1, a bare one. `what` names it in messages.
tofro_status tofro_field_numbers(const tofro_value *value, const char *what, int64_t count,
                                 double *numbers, tofro_error *error);

// A list or object with room for `capacity` members, which tofro_field_add appends.
tofro_value tofro_field_container(enum tofro_value_kind kind, int64_t capacity, pool *memory);
void tofro_field_add(tofro_value *container, const char *key, tofro_value member);

// The inverse of tofro_field_numbers.
tofro_value tofro_field_of_numbers(const double *numbers, int64_t count, pool *memory);

static inline tofro_value number_value(double number) {
  return (tofro_value){.kind = TOFRO_NUMBER, .number = number};
}

static inline tofro_value text_value(const char *text) {
  return (tofro_value){.kind = TOFRO_TEXT, .text = text};
}

#endif
