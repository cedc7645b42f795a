// The primitives that an instruction set may replace, in plain C. Each is documented here.
// Part of vec.h.

#ifndef VEC_HAS_MASKS
// One truth value per lane. Masks combine with &, | and ~.
typedef ivec vmask;
INLINE vmask vec_less(vec a, vec b) { return (vmask)(a < b); }
INLINE vmask vec_equal(vec a, vec b) { return (vmask)(a == b); }
// True also where either is NaN.
INLINE vmask vec_not_less(vec a, vec b) { return ~vec_less(a, b); }
#endif

#ifndef VEC_HAS_SELECT
INLINE vec vec_select(vmask mask, vec yes, vec no) {
  return (vec)((mask & (ivec)yes) | (~mask & (ivec)no));
}
#endif

#ifndef VEC_HAS_MASK_BITS
// Bit i is lane i.
INLINE unsigned mask_bits(vmask mask) {
  unsigned bits = 0;
  for (int i = 0; i < LANES; i++)
    bits |= (unsigned)(mask[i] & 1) << i;
  return bits;
}
#endif

INLINE int mask_count(vmask mask) {
  // Up to four lanes, a table in a constant spares processors that have no instruction for this.
  return LANES > 4 ? __builtin_popcount(mask_bits(mask))
                   : (int)(0x4332322132212110U >> (4 * (mask_bits(mask) & 15)) & 15);
}

#ifndef VEC_HAS_MAX
// The result is unspecified where either is NaN.
INLINE vec vec_max(vec a, vec b) { return vec_select(vec_less(b, a), a, b); }
INLINE vec vec_min(vec a, vec b) { return vec_select(vec_less(a, b), a, b); }
#endif

#ifndef VEC_HAS_PARTIAL
// These touch only the first `count` elements, 0 to LANES. The other lanes load as `fill`.
INLINE vec vec_load_first(const real *from, int64_t count, vec fill) {
  UNROLL
  for (int i = 0; i < LANES; i++)
    if (i < count)
      fill[i] = from[i];
  return fill;
}
#endif

#ifndef VEC_HAS_PARTIAL_STORE
INLINE void vec_store_first(real *to, int64_t count, vec value) {
  UNROLL
  for (int i = 0; i < LANES; i++)
    if (i < count)
      to[i] = value[i];
}
#endif

#ifndef VEC_HAS_STORE_BYTES
// Stores the low byte of each lane.
INLINE void ivec_store_bytes(uint8_t *to, ivec values) {
  typedef int32_t words __attribute__((vector_size(4 * LANES)));
  typedef uint8_t bytes __attribute__((vector_size(LANES)));
  bytes low = __builtin_convertvector(__builtin_convertvector(values, words), bytes);
  memcpy(to, &low, sizeof low);
}
#endif

#ifndef VEC_HAS_SPARE_ADD
// a + b, on the multipliers if they can do it. For loops whose adders are busy with maxima.
INLINE vec vec_add_aside(vec a, vec b) { return a + b; }
#endif

#ifndef VEC_HAS_EXPONENTS
// value * 2^power for an integer power <= 0 (or a little above). Powers below the type's range
// may give 0 whatever the value.
INLINE vec vec_scale_down(vec value, vec power) {
  vec biased = vec_max(power, vec_splat(-EXPONENT_BIAS)) + (ROUNDING_SHIFT + EXPONENT_BIAS);
  return value * (vec)((uvec)biased << FRACTION_BITS);
}

// The same for any integer power. Powers above the type's range give infinity.
INLINE vec vec_scale(vec value, vec power) {
  return vec_scale_down(value, vec_min(power, vec_splat(EXPONENT_BIAS + 1)));
}

// Splits x <= 0 into the nearest integer and the rest. If 2^x underflows, so does 2^integer.
INLINE vec vec_split_integer(vec x, vec *integer) {
  x = vec_max(x, vec_splat(-EXPONENT_BIAS));
  *integer = (x + ROUNDING_SHIFT) - ROUNDING_SHIFT;
  return x - *integer;
}

// For a positive normal value: floor(log2(value)), and the value divided by 2 to that power.
INLINE vec vec_exponent(vec value) {
  uvec biased = (uvec)value >> FRACTION_BITS;
  return (vec)(biased | (uvec)vec_splat(ROUNDING_SHIFT)) - (ROUNDING_SHIFT + EXPONENT_BIAS);
}

INLINE vec vec_mantissa(vec value) {
  return (vec)(((uvec)value & (((lane_bits)1 << FRACTION_BITS) - 1)) | (uvec)vec_splat(1));
}
#endif

// Lane i is table[index[i]].
INLINE vec vec_gather(const real *table, const lane_int *index) {
#define LANE_GATHERED(i) table[index[i]]
  return (vec){EACH_LANE(LANE_GATHERED)};
#undef LANE_GATHERED
}

#ifndef VEC_HAS_GATHER_PAIRS
// Lane i of `first` and of `second` are pairs[2 * index[i]] and the value after it.
INLINE void vec_gather_pairs(const real *pairs, const lane_int *index, vec *first, vec *second) {
#define LANE_FIRST(i) pairs[2 * index[i]]
#define LANE_SECOND(i) pairs[2 * index[i] + 1]
  *first = (vec){EACH_LANE(LANE_FIRST)};
  *second = (vec){EACH_LANE(LANE_SECOND)};
}
#endif

#ifndef VEC_HAS_PERMUTE
// The same from a table of at most LOOKUP_VECTORS whole vectors, by permutes where there are any.
#define LOOKUP_VECTORS 0
INLINE vec vec_lookup(const vec *table, int64_t vectors, const lane_int *index) {
  (void)vectors;
  return vec_gather((const real *)table, index);
}
#endif
