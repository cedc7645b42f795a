#include "base/pool.h"
#include "read/json.h"

json_t *json_parse(const char *path, const char *text) {
  json_error_t error;
  json_t *root =
      json_loads(text, JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL | JSON_DECODE_ANY, &error);
  if (!root && (error.line < 0 || json_error_code(&error) == json_error_out_of_memory))
    fail(path, "out of memory");
  if (!root)
    fail(path, "line %d, column %d: bad JSON: %s", error.line, error.column, error.text);
  return root;
}

// jansson has limited the depth.
static tofro_value convert(json_t *json, pool *memory) {
  if (json_is_number(json))
    return (tofro_value){.kind = TOFRO_NUMBER, .number = json_number_value(json)};
  if (json_is_string(json))
    return (tofro_value){.kind = TOFRO_TEXT, .text = json_string_value(json)};
  if (!json_is_array(json) && !json_is_object(json))
    return (tofro_value){.kind = TOFRO_OTHER};
  tofro_value value = {.kind = json_is_array(json) ? TOFRO_LIST : TOFRO_OBJECT};
  value.items = have(
      POOL_ARRAY(memory, tofro_value, (int64_t)(json_array_size(json) + json_object_size(json))));
  for (; value.count < (int64_t)json_array_size(json); value.count++)
    value.items[value.count] = convert(json_array_get(json, (size_t)value.count), memory);
  for (void *member = json_object_iter(json); member;
       member = json_object_iter_next(json, member)) {
    value.items[value.count] = convert(json_object_iter_value(member), memory);
    value.items[value.count++].key = json_object_iter_key(member);
  }
  return value;
}

tofro_hmm *read_model(const char *path) {
  source from = source_open(path);
  json_t *root = json_parse(path, source_text(&from));
  pool memory = {0};
  tofro_value document = convert(root, &memory);
  tofro_hmm *model;
  CHECK(path, tofro_hmm_from_document(&document, &model, &error));
  tofro_pool_free(&memory);
  json_decref(root);
  free(from.bytes.data);
  return model;
}
