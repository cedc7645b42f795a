#include "decimal.h"
#include "read/json.h"

// Puts a token at its number, among `count`.
static void place_token(const char *path, text_list *tokens, const char *token, double number) {
  if (!(number >= 0 && number < (double)tokens->count) || number != floor(number))
    fail(path, "'%s' has the number %g, but the %" PRId64 " tokens must be numbered from 0", token,
         number, tokens->count);
  if (tokens->items[(int64_t)number])
    fail(path, "'%s' and '%s' have the same number", tokens->items[(int64_t)number], token);
  tokens->items[(int64_t)number] = token;
}

static text_list tokens_of_json(const char *path, json_t *root) {
  text_list tokens = {.count = (int64_t)(json_array_size(root) + json_object_size(root))};
  tokens.items = ALLOCATE(const char *, tokens.count);
  for (size_t i = 0; i < json_array_size(root); i++) {
    tokens.items[i] = json_string_value(json_array_get(root, i));
    if (!tokens.items[i])
      fail(path, "entry %zu is not a string", i + 1);
  }
  for (void *member = json_object_iter(root); member;
       member = json_object_iter_next(root, member)) {
    if (!json_is_number(json_object_iter_value(member)))
      fail(path,
           "'%s' has no number: a vocabulary is a list of tokens, or an object of tokens and their "
           "numbers",
           json_object_iter_key(member));
    place_token(path, &tokens, json_object_iter_key(member),
                json_number_value(json_object_iter_value(member)));
  }
  return tokens;
}

// Where the white space before a line's closing number is, or NULL if it has none.
static char *closing_number(const char *line, double *number) {
  const char *end = line + strlen(line), *start = end;
  while (start > line && start[-1] != ' ' && start[-1] != '\t')
    start--;
  return start > line + 1 && decimal_read(start, end, number) ? (char *)start - 1 : NULL;
}

// Every line may end in a number: the token's own (Kaldi, icefall) or a score (SentencePiece).
static void take_numbers(const char *path, text_list *tokens) {
  double number = 0;
  bool are_places = true;
  for (int64_t i = 0; i < tokens->count; i++) {
    if (!closing_number(tokens->items[i], &number))
      return;
    are_places &= number >= 0;
  }
  text_list placed = {ALLOCATE(const char *, tokens->count), tokens->count};
  for (int64_t i = 0; i < tokens->count; i++) {
    *closing_number(tokens->items[i], &number) = '\0';
    place_token(path, &placed, tokens->items[i], are_places ? number : (double)i);
  }
  free(tokens->items);
  *tokens = placed;
}

static text_list tokens_of_lines(const char *path, char *text, int64_t classes) {
  text_list tokens = {ALLOCATE(const char *, (int64_t)strlen(text) / 2 + 1), 0};
  int64_t empty_line = 0, inner_empty_line = 0;
  for (int64_t line = 1; *text; line++) {
    char *start = text, *end = text + strcspn(text, "\r\n");
    text = end + (*end == '\r' && end[1] == '\n' ? 2 : *end != '\0');
    while (end > start + 1 && (end[-1] == ' ' || end[-1] == '\t')) // a lone space is a token
      end--;
    *end = '\0';
    if (*start) {
      inner_empty_line = empty_line;
      tokens.items[tokens.count++] = start;
    } else if (!empty_line) {
      empty_line = line;
    }
  }
  if (inner_empty_line && tokens.count < classes)
    fail(path, "line %" PRId64 " is empty; if it stands for the space, write | or <space>",
         inner_empty_line);
  take_numbers(path, &tokens);
  return tokens;
}

// A file of lines can begin with a bracket too: "[PAD]", or "{" alone.
static bool looks_like_json(const char *text) {
  text += strspn(text, " \t\r\n");
  if (*text != '[' && *text != '{')
    return false;
  text += 1 + strspn(text + 1, " \t\r\n");
  return (*text == '"' || *text == '\'') && !strchr("\r\n", text[1]);
}

tofro_vocabulary *read_vocabulary(const char *path, int64_t classes, int64_t blank) {
  source from = source_open(path);
  char *text = source_text(&from);
  if (!looks_like_json(text) && looks_like_json(text + strcspn(text, "\r\n")))
    fail(path, "line 1 comes before what looks like JSON; remove it");
  json_t *root = looks_like_json(text) ? json_parse(path, text) : NULL;
  text_list tokens = root ? tokens_of_json(path, root) : tokens_of_lines(path, text, classes);
  tofro_vocabulary *vocabulary;
  tofro_error error;
  if (tofro_vocabulary_create(tokens.items, tokens.count, classes, blank, &vocabulary, &error))
    fail(path, "%s%s", error.message,
         strstr(error.message, "is the blank") ? " with --blank N" : "");
  free(tokens.items);
  json_decref(root);
  free(from.bytes.data);
  return vocabulary;
}
