// The files that are JSON: models, and vocabularies, which may be plain lines too.
#ifndef TOFRO_CLI_READ_JSON_H
#define TOFRO_CLI_READ_JSON_H

#include "read/source.h"

#include <jansson.h>

// Fails, naming the line, unless the text is JSON with no key twice.
json_t *json_parse(const char *path, const char *text);

tofro_hmm *read_model(const char *path);

// `blank` may be TOFRO_FIND_BLANK.
tofro_vocabulary *read_vocabulary(const char *path, int64_t classes, int64_t blank);

#endif
