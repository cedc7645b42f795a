#include "base/isa.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

static const char *const names[ISA_COUNT] = {"baseline", "neon", "avx2", "avx512"};

static bool processor_has(isa_level isa) {
#if defined(__x86_64__)
  if (isa == ISA_AVX512)
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
  if (isa == ISA_AVX2)
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#elif defined(__aarch64__)
  if (isa == ISA_NEON)
    return true;
#endif
  return isa == ISA_BASELINE;
}

tofro_status tofro_isa_choose(const tofro_options *options, isa_level *isa, tofro_error *error) {
  const char *cap = options && options->isa ? options->isa : getenv("TOFRO_ISA");
  int level = ISA_COUNT - 1;
  while (cap && *cap && strcmp(cap, names[level]) != 0)
    if (--level < 0)
      return FAIL_INVALID(
          error, "unknown instruction set '%s': TOFRO_ISA takes avx512, avx2, neon or baseline",
          cap);
  while (!processor_has((isa_level)level))
    level--;
  *isa = (isa_level)level;
  return TOFRO_OK;
}

const char *tofro_isa_name(const tofro_options *options) {
  isa_level isa;
  return tofro_isa_choose(options, &isa, NULL) == TOFRO_OK ? names[isa] : NULL;
}
