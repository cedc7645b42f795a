#include "hmm/fields.h"

#include "base/error.h"

#include <string.h>

const tofro_value *tofro_field_find(const tofro_value *object, const char *key) {
  for (int64_t i = 0; object && object->kind == TOFRO_OBJECT && i < object->count; i++)
    if (strcmp(object->items[i].key, key) == 0)
      return &object->items[i];
  return NULL;
}

static bool is_listed(const char *key, const char *keys) {
  while (*keys) {
    size_t length = strcspn(keys, ",");
    if (strlen(key) == length && strncmp(key, keys, length) == 0)
      return true;
    keys += length + strspn(keys + length, ", ");
  }
  return false;
}

tofro_status tofro_field_check_keys(const tofro_value *object, const char *what, const char *keys,
                                    tofro_error *error) {
  if (object->kind != TOFRO_OBJECT)
    return FAIL_INVALID(error, "%s must be an object", what);
  for (int64_t i = 0; i < object->count; i++)
    if (!is_listed(object->items[i].key, keys))
      return FAIL_INVALID(error, "unknown key '%.100s' in %s, which takes: %s",
                          object->items[i].key, what, *keys ? keys : "none");
  return TOFRO_OK;
}

int64_t tofro_field_length(const tofro_value *value) {
  return value && value->kind == TOFRO_LIST ? value->count : 1;
}

tofro_status tofro_field_numbers(const tofro_value *value, const char *what, int64_t count,
                                 double *numbers, tofro_error *error) {
  if (!value)
    return FAIL_INVALID(error, "'%s' is missing", what);
  const tofro_value *items = value->kind == TOFRO_LIST ? value->items : value;
  bool valid = tofro_field_length(value) == count;
  for (int64_t i = 0; valid && i < count; i++) {
    valid = items[i].kind == TOFRO_NUMBER;
    numbers[i] = items[i].number;
  }
  if (valid)
    return TOFRO_OK;
  return count == 1
             ? FAIL_INVALID(error, "'%s' must be a number", what)
             : FAIL_INVALID(error, "'%s' must be a list of %" PRId64 " numbers", what, count);
}

tofro_value tofro_field_container(enum tofro_value_kind kind, int64_t capacity, pool *memory) {
  return (tofro_value){.kind = kind, .items = POOL_ARRAY(memory, tofro_value, capacity)};
}

void tofro_field_add(tofro_value *container, const char *key, tofro_value member) {
  member.key = key;
  if (container->items) // otherwise the pool has failed, which its owner finds out
    container->items[container->count++] = member;
}

tofro_value tofro_field_of_numbers(const double *numbers, int64_t count, pool *memory) {
  if (count == 1)
    return number_value(*numbers);
  tofro_value list = tofro_field_container(TOFRO_LIST, count, memory);
  for (int64_t i = 0; i < count; i++)
    tofro_field_add(&list, NULL, number_value(numbers[i]));
  return list;
}
