// Hidden Markov models: building them and asking questions of them. Training is in train.h.
//
// A silent begin state leads to the first state, and an optional silent end state closes the path.
// All arithmetic is in double, and no probability underflows, whatever zeros the model has.
#ifndef TOFRO_HMM_H
#define TOFRO_HMM_H

#include <tofro/base.h>

#ifdef __cplusplus
extern "C" {
#endif

// --- Models ---

// A model never changes, and threads may share it.
typedef struct tofro_hmm tofro_hmm;

typedef enum tofro_covariance {
  TOFRO_DIAGONAL = 0,
  TOFRO_SPHERICAL,
  TOFRO_FULL,
  // Full, and kept equal by training: across states, or for a mixture across a state's components.
  TOFRO_TIED,
} tofro_covariance;

// A distribution over D columns of the data, with a row of parameters for each emitting state:
//
//   "categorical"       a probability per symbol; D is 1
//   "gaussian"          D means, then the covariance: 1, D or D x D values
//   "gaussian-mixture"  a weight per component, then all the means, then all the covariances
//   "poisson"           D rates
//   "bernoulli"         D probabilities of a 1
//   "multinomial"       D probabilities; a row's own total is its number of trials
//   "scores"            none: the data are log-likelihoods, a column per emitting state
typedef struct tofro_emission {
  const char *family;
  int64_t columns;
  const char *const *column_names; // may be NULL
  int64_t symbols;                 // categorical
  const char *const *alphabet;     // categorical; NULL means "0", "1", ...
  int64_t components;              // gaussian-mixture
  tofro_covariance covariance;
  const double *parameters;
} tofro_emission;

typedef struct tofro_edge {
  int32_t from, to;
  double probability;
} tofro_edge;

// Probabilities that should sum to 1 are left alone if they do so within 1e-9, renormalised if
// within 0.02, and otherwise refused. A state's transitions and its end probability sum to 1.
typedef struct tofro_hmm_spec {
  int64_t states;
  const char *const *names;  // NULL means "0", "1", ...
  const char *const *labels; // what a state stands for; NULL, or a NULL entry, means its name
  const bool *silent;        // may be NULL
  const double *start;
  const double *end; // NULL lets a sequence stop in any emitting state

  // The transitions: a states x states matrix or, if that is NULL, a list of edges.
  const double *matrix;
  const tofro_edge *edges;
  int64_t edge_count;

  // The emission is the product of these, which take the data's columns in turn.
  const tofro_emission *emissions;
  int64_t emission_count;

  // If set, start, end and transitions are log-scores that need not sum to anything, as in a
  // conditional random field. Such a model has no silent states and cannot be trained or saved.
  bool log_scores;
} tofro_hmm_spec;

// Checks and copies the spec.
TOFRO_API tofro_status tofro_hmm_create(const tofro_hmm_spec *spec, tofro_hmm **model,
                                        tofro_error *error);
TOFRO_API void tofro_hmm_free(tofro_hmm *model);

// The model's own spec, which lives as long as it does. Names, labels, silent and alphabets are
// never NULL, and the transitions are a list sorted by `from` and then `to`.
TOFRO_API const tofro_hmm_spec *tofro_hmm_describe(const tofro_hmm *model);

// The parameters of one emitting state in one of the model's emissions.
TOFRO_API int64_t tofro_hmm_parameter_count(const tofro_hmm *model, int64_t emission);

// --- Model files ---

// A JSON value. Callers parse and print JSON with a library of their own and pass this tree.
typedef struct tofro_value {
  enum tofro_value_kind { TOFRO_OTHER, TOFRO_NUMBER, TOFRO_TEXT, TOFRO_LIST, TOFRO_OBJECT } kind;
  const char *key; // in an object
  const char *text;
  double number;
  struct tofro_value *items;
  int64_t count;
} tofro_value;

TOFRO_API tofro_status tofro_hmm_from_document(const tofro_value *document, tofro_hmm **model,
                                               tofro_error *error);

// The document borrows the model's strings. Read back, it gives the same bits.
TOFRO_API tofro_status tofro_hmm_to_document(const tofro_hmm *model, tofro_value **document,
                                             tofro_error *error);
TOFRO_API void tofro_hmm_free_document(tofro_value *document);

// --- Data ---

typedef enum tofro_encoding {
  TOFRO_NUMBERS = 0, // a symbol is its index in the alphabet; NaN is a missing value
  TOFRO_CODES,       // the same, but symbols are those of tofro_hmm_symbol_code
  TOFRO_LETTERS,     // TOFRO_UINT8 text, for a model with one categorical emission
} tofro_encoding;

// Sequences, one after another. Messages about data count sequences and positions from 1.
typedef struct tofro_hmm_data {
  const void *values; // rows x columns, row by row
  tofro_dtype dtype;
  tofro_encoding encoding;
  int64_t rows, columns;
  const int64_t *lengths; // NULL means one sequence
  int64_t sequences;
  // Per row, the state that the path must be in, or -1. May be NULL.
  const int32_t *known_states;
  // Per sequence, multiplies its statistics. One of weight 0 may be impossible. May be NULL.
  const double *weights;
  // For messages, per sequence: its name, and the rows before it in whatever it is part of. Either
  // may be NULL.
  const char *const *names;
  const int64_t *offsets;
} tofro_hmm_data;

// The code of a symbol in a categorical column of the data, or -1. Letter case matters only if the
// alphabet has a letter in both cases. For nucleotides and amino acids, IUPAC's ambiguity letters
// have codes too, and stand for the sum over the letters that they mean.
TOFRO_API int64_t tofro_hmm_symbol_code(const tofro_hmm *model, int64_t column, const char *symbol);

// --- Questions ---
//
// A sequence that the model cannot emit has a log-likelihood of -inf and tables of forward and
// backward values. Any other question about it fails with TOFRO_IMPOSSIBLE, and the message names
// the first impossible position. After a failure the outputs hold nothing of use.

// ln P(x) for each sequence.
TOFRO_API tofro_status tofro_hmm_score(const tofro_hmm *model, const tofro_hmm_data *data,
                                       double *log_likelihoods, const tofro_options *options,
                                       tofro_error *error);

typedef enum tofro_hmm_table_kind {
  TOFRO_FORWARD = 0, // ln P(x_1..x_i, state_i = k)
  TOFRO_BACKWARD,    // ln P(x_i+1..x_L | state_i = k)
  TOFRO_POSTERIOR,   // P(state_i = k | x); 0 for silent states
  TOFRO_FILTER,      // P(state_i+ahead = k | x_1..x_i), given that the sequence goes on that far
} tofro_hmm_table_kind;

// Receives consecutive rows of a sequence's table, on the calling thread. Returns false to stop.
typedef bool tofro_hmm_sink(void *context, int64_t sequence, int64_t first_row, int64_t row_count,
                            const double *rows);

// A table has a row per row of the data and a column per state.
typedef struct tofro_hmm_table {
  tofro_hmm_table_kind kind;
  // Forward and backward: each sequence gets a row for position 0 too, and each row starts with the
  // begin state and ends with the end state.
  bool all_states;
  int64_t ahead; // filter
  // Where the table goes: into `values` or, if that is NULL, to `sink` in bounded memory.
  double *values;
  tofro_hmm_sink *sink;
  void *sink_context;
  double *log_likelihoods; // posterior: per sequence; may be NULL
} tofro_hmm_table;

TOFRO_API tofro_status tofro_hmm_tabulate(const tofro_hmm *model, const tofro_hmm_data *data,
                                          const tofro_hmm_table *table,
                                          const tofro_options *options, tofro_error *error);

typedef enum tofro_hmm_decoder {
  // The most probable path. Of tied paths it takes the one with the lowest-numbered last state,
  // then the lowest state before that, and so on. Logs are rounded to multiples of 2^-40, so that
  // ties are exact, unless a path is 8,192 or more below the best one of up to 256 rows before.
  // The score is the path's log-probability.
  TOFRO_VITERBI = 0,
  // The most probable state at each step, even if no edge joins two of them. The score, here and
  // below, is the expected number of right states.
  TOFRO_POSTERIOR_DECODING,
  // The possible path with the most states right on average.
  TOFRO_LEGAL_POSTERIOR_DECODING,
} tofro_hmm_decoder;

typedef struct tofro_hmm_path {
  void *states;      // per row of the data, the emitting state
  tofro_dtype dtype; // an integer type that holds every state's number
  double *scores;    // per sequence; may be NULL
} tofro_hmm_path;

TOFRO_API tofro_status tofro_hmm_decode(const tofro_hmm *model, const tofro_hmm_data *data,
                                        tofro_hmm_decoder decoder, const tofro_hmm_path *path,
                                        const tofro_options *options, tofro_error *error);

// Draws `count` paths from the posterior into `paths`, which is count x rows.
TOFRO_API tofro_status tofro_hmm_sample_paths(const tofro_hmm *model, const tofro_hmm_data *data,
                                              int64_t count, uint64_t seed, int32_t *paths,
                                              const tofro_options *options, tofro_error *error);

// --- Filtering a stream ---

// One sequence, filtered as it arrives. The model must outlive it.
typedef struct tofro_hmm_stream tofro_hmm_stream;

TOFRO_API tofro_status tofro_hmm_stream_create(const tofro_hmm *model, int64_t ahead,
                                               tofro_hmm_stream **stream, tofro_error *error);

// Takes the next rows and writes theirs of TOFRO_FILTER. A failure leaves the stream as it was.
TOFRO_API tofro_status tofro_hmm_stream_feed(tofro_hmm_stream *stream, const tofro_hmm_data *data,
                                             double *rows, const tofro_options *options,
                                             tofro_error *error);
TOFRO_API void tofro_hmm_stream_free(tofro_hmm_stream *stream);

// --- Sampling from the model ---

// Set `seed` and zero the rest to begin. Successive calls continue the same sequence until it ends
// or `begun` is cleared; the call after that begins another.
typedef struct tofro_hmm_sampler {
  uint64_t seed;  // advances with every draw
  int64_t trials; // of each multinomial row; 0 means 1
  bool begun;
  int32_t next_state; // while begun: the state that emits next
} tofro_hmm_sampler;

// Draws up to `capacity` rows of values and their states, and fewer if the end state is reached.
TOFRO_API tofro_status tofro_hmm_sample(const tofro_hmm *model, tofro_hmm_sampler *sampler,
                                        int64_t capacity, double *values, int32_t *states,
                                        int64_t *rows, tofro_error *error);

#ifdef __cplusplus
}
#endif
#endif
