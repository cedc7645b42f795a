// Seeded random numbers (SplitMix64). The state is one integer, which the caller keeps.
#ifndef TOFRO_BASE_RANDOM_H
#define TOFRO_BASE_RANDOM_H

#include <math.h>
#include <stdint.h>

#define TWO_PI 6.283185307179586476925

static inline uint64_t random_bits(uint64_t *state) {
  uint64_t bits = *state += 0x9e3779b97f4a7c15U;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31);
}

// The state of an independent stream, one for each index.
static inline uint64_t random_branch(uint64_t seed, uint64_t index) {
  uint64_t state = random_bits(&seed) + index;
  return random_bits(&state);
}

// Strictly between 0 and 1.
static inline double random_uniform(uint64_t *state) {
  return ((double)(random_bits(state) >> 12) + 0.5) * 0x1p-52;
}

static inline int64_t random_below(uint64_t *state, int64_t limit) {
  return (int64_t)(random_uniform(state) * (double)limit);
}

static inline double random_normal(uint64_t *state) {
  for (;;) { // Marsaglia's polar method
    double x = 2 * random_uniform(state) - 1, y = 2 * random_uniform(state) - 1;
    double square = x * x + y * y;
    if (square < 1)
      return x * sqrt(-2 * log(square) / square);
  }
}

// An index drawn in proportion to the weights, whose sum is `total`. Never one of weight 0, unless
// all are.
static inline int64_t random_choice(uint64_t *state, const double *weights, int64_t count,
                                    double total) {
  double target = random_uniform(state) * total, sum = 0;
  int64_t chosen = 0;
  for (int64_t i = 0; i < count - 1; i++) { // no branch on the draw, which none could predict
    sum += weights[i];
    chosen += sum < target;
  }
  while (chosen > 0 && weights[chosen] == 0)
    chosen--;
  return chosen;
}

#endif
