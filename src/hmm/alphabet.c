#include "hmm/alphabet.h"

#include "base/error.h"

#include <string.h>
#include <tofro/train.h>

// An ambiguity letter, then the letters that it means.
static const char *const nucleotide_letters[] = {"RAG",  "YCT",  "SCG",  "WAT",  "KGT",   "MAC",
                                                 "BCGT", "DAGT", "HACT", "VACG", "NACGT", NULL};
static const char *const amino_acid_letters[] = {"BDN", "ZEQ", "JIL", "XACDEFGHIKLMNPQRSTVWY",
                                                 NULL};

// Not tolower(), which follows the host program's locale.
static int lower(int letter) { return letter >= 'A' && letter <= 'Z' ? letter + 32 : letter; }

static bool equal_ignoring_case(const char *a, const char *b) {
  for (; *a && lower(*a) == lower(*b); a++)
    b++;
  return *a == *b;
}

static bool has_all(const int32_t *code_of, const char *letters) {
  for (; *letters; letters++)
    if (code_of[(unsigned char)*letters] < 0)
      return false;
  return true;
}

// `shift` moves the letters, which are given in upper case, to the case wanted.
static void add_ambiguities(hmm_alphabet *alphabet, const char *const *letters, int shift) {
  for (; *letters; letters++) {
    int32_t *code = &alphabet->code_of_letter[**letters + shift];
    if (*code >= 0)
      continue;
    ambiguity *meant = &alphabet->ambiguities[alphabet->codes - alphabet->symbols];
    for (const char *letter = *letters + 1; *letter; letter++)
      meant->symbols[meant->count++] = alphabet->code_of_letter[*letter + shift];
    *code = (int32_t)alphabet->codes++;
  }
}

// Gives whichever of two letters has no code the other's.
static void share_code(int32_t *a, int32_t *b) {
  if (*a < 0)
    *a = *b;
  if (*b < 0)
    *b = *a;
}

static void add_iupac_letters(hmm_alphabet *alphabet, int shift) {
  int32_t *code_of = alphabet->code_of_letter + shift;
  if (has_all(code_of, "ACDEFGHIKLMNPQRSTVWY")) {
    add_ambiguities(alphabet, amino_acid_letters, shift);
  } else if (has_all(code_of, "ACG") && (code_of['T'] >= 0 || code_of['U'] >= 0) &&
             code_of['E'] < 0 && code_of['F'] < 0) {
    share_code(&code_of['T'], &code_of['U']);
    add_ambiguities(alphabet, nucleotide_letters, shift);
  }
}

static void map_letters(hmm_alphabet *alphabet) {
  int32_t *code_of = alphabet->code_of_letter;
  memset(code_of, -1, 256 * sizeof *code_of);
  for (int64_t symbol = 0; symbol < alphabet->symbols; symbol++)
    if (strlen(alphabet->names[symbol]) == 1)
      code_of[(unsigned char)*alphabet->names[symbol]] = (int32_t)symbol;
  bool ignores_case = true;
  for (int letter = 'A'; letter <= 'Z'; letter++)
    ignores_case &= code_of[letter] < 0 || code_of[lower(letter)] < 0;
  if (!ignores_case) {
    add_iupac_letters(alphabet, 0);
    add_iupac_letters(alphabet, 'a' - 'A');
    return;
  }
  for (int letter = 'A'; letter <= 'Z'; letter++)
    share_code(&code_of[letter], &code_of[lower(letter)]);
  add_iupac_letters(alphabet, 0);
  for (int letter = 'A'; letter <= 'Z'; letter++)
    code_of[lower(letter)] = code_of[letter];
}

tofro_status tofro_alphabet_build(hmm_alphabet *alphabet, const char *const *names, int64_t symbols,
                                  pool *memory, tofro_error *error) {
  if (symbols < 1 || symbols > INT32_MAX / 2)
    return FAIL_INVALID(error, "the alphabet must have 1 to 2^30 symbols, not %" PRId64, symbols);
  *alphabet = (hmm_alphabet){.symbols = symbols, .codes = symbols};
  alphabet->names = tofro_names_copy(names, symbols, memory);
  alphabet->code_of_letter = POOL_ARRAY(memory, int32_t, 256);
  alphabet->ambiguities = POOL_ZEROS(memory, ambiguity, 2 * MOST_AMBIGUITIES);
  const char *repeated = tofro_names_index(&alphabet->index, alphabet->names, symbols, memory);
  if (memory->failed)
    return FAIL_NO_MEMORY(error);
  if (repeated)
    return FAIL_INVALID(error, "the alphabet holds '%s' twice", repeated);
  map_letters(alphabet);
  return TOFRO_OK;
}

int64_t tofro_alphabet_code(const hmm_alphabet *alphabet, const char *text) {
  if (text[0] && !text[1])
    return alphabet->code_of_letter[(unsigned char)*text];
  int64_t code = tofro_names_find(&alphabet->index, text);
  if (code >= 0)
    return code;
  for (int64_t symbol = 0; symbol < alphabet->symbols; symbol++)
    if (equal_ignoring_case(text, alphabet->names[symbol])) {
      if (code >= 0)
        return -1; // two symbols differ in case alone, and the text is neither
      code = symbol;
    }
  return code;
}

void tofro_hmm_find_letters(const char *text, int64_t length, char *letters) {
  int64_t counts[256] = {0}, plain = 0, nucleotides = 0;
  for (int64_t t = 0; t < length; t++)
    counts[(unsigned char)text[t]]++;
  for (int letter = 'a'; letter <= 'z'; letter++) {
    counts[letter - 32] += counts[letter];
    counts[letter] = 0;
  }
  for (const char *letter = "ACGTUNRYSWKMBDHV"; *letter; letter++) {
    nucleotides += counts[(int)*letter];
    plain += strchr("ACGTUN", *letter) ? counts[(int)*letter] : 0;
  }
  const char *bases = counts['U'] > counts['T'] ? "ACGU" : "ACGT";
  bool is_nucleic = nucleotides == length && 10 * plain > 9 * length;
  for (int letter = '!'; letter <= '~'; letter++)
    if (is_nucleic ? strchr(bases, letter) != NULL : counts[letter] > 0)
      *letters++ = (char)letter;
  *letters = '\0';
}
