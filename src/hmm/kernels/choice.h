// The best of several ways into a vector of nodes, for Viterbi.
#ifndef TOFRO_HMM_KERNELS_CHOICE_H
#define TOFRO_HMM_KERNELS_CHOICE_H

#include "hmm/kernels/terms.h"

typedef struct {
  vec score;
  ivec source;
} choice;

// On a tie, `first`.
INLINE choice better(choice first, choice second) {
  vmask wins = vec_less(first.score, second.score);
  return (choice){vec_max(first.score, second.score),
                  (ivec)vec_select(wins, (vec)second.source, (vec)first.source)};
}

// On a tie, the one with the lower source.
INLINE choice better_or_lower(choice a, choice b) {
  ivec b_is_lower = b.source < a.source;
  return (choice){vec_max(a.score, b.score),
                  (better(b, a).source & b_is_lower) | (better(a, b).source & ~b_is_lower)};
}

INLINE choice no_choice(void) { return (choice){vec_splat(-INFINITY), {0}}; }

// The first best of a power of two of ways, by a tournament that uses them up.
INLINE choice best_of(choice *ways, int count) {
  UNROLL
  for (int left = count / 2; left > 0; left /= 2) {
    UNROLL
    for (int i = 0; i < left; i++)
      ways[i] = better(ways[2 * i], ways[2 * i + 1]);
  }
  return ways[0];
}

INLINE void store_pointers(void *row, int64_t bytes, int64_t node, ivec sources) {
  typedef int32_t broad __attribute__((vector_size(4 * LANES)));
  if (bytes == 1) {
    ivec_store_bytes((uint8_t *)row + node, sources);
  } else {
    broad pointers = __builtin_convertvector(sources, broad);
    memcpy((int32_t *)row + node, &pointers, sizeof pointers);
  }
}

#endif
