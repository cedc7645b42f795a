// The instruction sets that kernels are compiled for, and the choice among them.
#ifndef TOFRO_BASE_ISA_H
#define TOFRO_BASE_ISA_H

#include <tofro/base.h>

typedef enum { ISA_BASELINE, ISA_NEON, ISA_AVX2, ISA_AVX512, ISA_COUNT } isa_level;

// DECLARE_PER_ISA(type, name) declares the copies of a kernel table, name_avx2 and so on, and
// PER_ISA(name) is an initialiser of pointers to them, indexed by isa_level.
#if defined(__x86_64__)
#define DECLARE_PER_ISA(type, name) extern const type name##_baseline, name##_avx2, name##_avx512
#define PER_ISA(name)                                                                              \
  { [ISA_BASELINE] = &name##_baseline, [ISA_AVX2] = &name##_avx2, [ISA_AVX512] = &name##_avx512 }
#elif defined(__aarch64__)
#define DECLARE_PER_ISA(type, name) extern const type name##_baseline, name##_neon
#define PER_ISA(name)                                                                              \
  { [ISA_BASELINE] = &name##_baseline, [ISA_NEON] = &name##_neon }
#else
#define DECLARE_PER_ISA(type, name) extern const type name##_baseline
#define PER_ISA(name)                                                                              \
  { [ISA_BASELINE] = &name##_baseline }
#endif

tofro_status tofro_isa_choose(const tofro_options *options, isa_level *isa, tofro_error *error);

#endif
