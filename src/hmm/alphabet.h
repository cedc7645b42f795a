// The symbols of a categorical emission, and how text is read as them.
//
// Codes 0 to symbols - 1 are the symbols. Those above are ambiguity letters.
#ifndef TOFRO_HMM_ALPHABET_H
#define TOFRO_HMM_ALPHABET_H

#include "base/names.h"

enum { MOST_AMBIGUITIES = 16, MOST_MEANINGS = 24 };

typedef struct {
  int count;
  int32_t symbols[MOST_MEANINGS];
} ambiguity;

typedef struct {
  int64_t symbols, codes;
  const char *const *names;
  name_index index;
  int32_t *code_of_letter; // per byte, or -1
  ambiguity *ambiguities;
} hmm_alphabet;

// `names` may be NULL, for "0", "1", ...
tofro_status tofro_alphabet_build(hmm_alphabet *alphabet, const char *const *names, int64_t symbols,
                                  pool *memory, tofro_error *error);

int64_t tofro_alphabet_code(const hmm_alphabet *alphabet, const char *text);

// The probability of a code, given those of the symbols.
static inline double alphabet_probability(const hmm_alphabet *alphabet, const double *probabilities,
                                          int64_t code) {
  if (code < alphabet->symbols)
    return probabilities[code];
  const ambiguity *meant = &alphabet->ambiguities[code - alphabet->symbols];
  double sum = 0;
  for (int i = 0; i < meant->count; i++)
    sum += probabilities[meant->symbols[i]];
  return sum;
}

#endif
