#include "text/vocabulary.h"

#include <stdlib.h>

static bool is_bracketed(const char *token) {
  size_t length = strlen(token);
  return length > 2 && ((*token == '<' && token[length - 1] == '>') ||
                        (*token == '[' && token[length - 1] == ']'));
}

// The token that is the earliest of `names` to be there, or -1.
static int64_t find_first(const char *const *tokens, int64_t count, const char *const *names) {
  for (; *names; names++)
    for (int64_t i = 0; i < count; i++)
      if (strcmp(tokens[i], *names) == 0)
        return i;
  return -1;
}

static tofro_status copy_tokens(tofro_vocabulary *made, const char *const *tokens, int64_t count,
                                int64_t blank, tofro_error *error) {
  static const char *const blank_names[] = {"<blank>", "<blk>", "<pad>", "[PAD]", NULL};
  int64_t classes = made->classes;
  while (count > classes && is_bracketed(tokens[count - 1]))
    count--;
  int64_t named = find_first(tokens, count, blank_names);
  bool left_out = count + 1 == classes && named < 0;
  if (count != classes && !left_out)
    return FAIL_INVALID(
        error, "the vocabulary has %" PRId64 " tokens, but the emissions have %" PRId64 " classes",
        count, classes);
  if (blank == TOFRO_FIND_BLANK && named < 0)
    return FAIL_INVALID(
        error, "no token is <blank>, <blk>, <pad> or [PAD], so say which class is the blank");
  made->blank = blank == TOFRO_FIND_BLANK ? named : blank < 0 ? blank + classes : blank;
  if (made->blank < 0 || made->blank >= classes)
    return FAIL_INVALID(error, "the blank is %" PRId64 ", but the classes are 0 to %" PRId64, blank,
                        classes - 1);
  made->tokens = POOL_ARRAY(&made->memory, const char *, classes);
  for (int64_t k = 0; made->tokens && k < classes; k++) {
    const char *token =
        left_out && k == made->blank ? "<blank>" : tokens[k - (left_out && k > made->blank)];
    if (tofro_unicode_find_invalid(token, strlen(token)))
      return FAIL_INVALID(error, "token %" PRId64 " is not UTF-8", k);
    made->tokens[k] = tofro_pool_text(&made->memory, token);
  }
  return made->memory.failed ? FAIL_NO_MEMORY(error) : TOFRO_OK;
}

static tofro_status index_tokens(tofro_vocabulary *made, tofro_error *error) {
  const char **matchable = POOL_COPY(&made->memory, const char *, made->tokens, made->classes);
  made->characters = POOL_ZEROS(&made->memory, uint8_t, 0x110000 / 8);
  if (made->memory.failed)
    return FAIL_NO_MEMORY(error);
  matchable[made->blank] = "";
  for (int64_t k = 0; k < made->classes; k++)
    made->marks_words |= strncmp(matchable[k], WORD_MARK, 3) == 0;
  made->separator = find_first(matchable, made->marks_words ? 0 : made->classes,
                               (const char *[]){" ", "<space>", "|", NULL});
  for (int64_t k = 0; k < made->classes; k++) {
    if (k == made->separator || is_bracketed(matchable[k]))
      matchable[k] = "";
    size_t length = strlen(matchable[k]);
    made->longest_token = length > made->longest_token ? length : made->longest_token;
    for (const char *text = matchable[k]; *text;) {
      int32_t character = tofro_unicode_next(&text);
      made->characters[character / 8] |= (uint8_t)(1 << character % 8);
    }
  }
  tofro_names_index(&made->matchable, matchable, made->classes, &made->memory);
  return made->memory.failed ? FAIL_NO_MEMORY(error) : TOFRO_OK;
}

tofro_status tofro_vocabulary_create(const char *const *tokens, int64_t count, int64_t classes,
                                     int64_t blank, tofro_vocabulary **vocabulary,
                                     tofro_error *error) {
  *vocabulary = NULL;
  if (classes < 1 || count < 0)
    return FAIL_INVALID(error, "a vocabulary needs at least one class");
  tofro_vocabulary *made = calloc(1, sizeof *made);
  if (!made)
    return FAIL_NO_MEMORY(error);
  made->classes = classes;
  tofro_status status = copy_tokens(made, tokens, count, blank, error);
  if (status == TOFRO_OK)
    status = index_tokens(made, error);
  if (status == TOFRO_OK)
    *vocabulary = made;
  else
    tofro_vocabulary_free(made);
  return status;
}

void tofro_vocabulary_free(tofro_vocabulary *vocabulary) {
  if (vocabulary)
    tofro_pool_free(&vocabulary->memory);
  free(vocabulary);
}

int64_t tofro_vocabulary_blank(const tofro_vocabulary *vocabulary) { return vocabulary->blank; }

const char *tofro_vocabulary_token(const tofro_vocabulary *vocabulary, int64_t label) {
  return label == TOFRO_CTC_WILDCARD ? "*" : vocabulary->tokens[label];
}

tofro_status tofro_vocabulary_spell(const tofro_vocabulary *vocabulary, const int32_t *labels,
                                    int64_t count, char **text, tofro_error *error) {
  for (int64_t i = 0; i < count; i++)
    if (labels[i] < 0 || labels[i] >= vocabulary->classes)
      return FAIL_INVALID(error, "position %" PRId64 ": the label %d is not in the vocabulary", i,
                          labels[i]);
  buffer spelt = {0};
  bool new_word = false;
  for (int64_t i = 0; i < count; i++) {
    const char *token =
        labels[i] == vocabulary->separator ? WORD_MARK : vocabulary->tokens[labels[i]];
    for (; strncmp(token, WORD_MARK, 3) == 0; token += 3)
      new_word = true;
    if (*token) {
      buffer_add(&spelt, " ", new_word && spelt.size > 0);
      buffer_add_text(&spelt, token);
      new_word = false;
    }
  }
  return tofro_buffer_release(&spelt, text, error);
}

void tofro_text_free(char *text) { free(text); }
