// The list of families, and the rules that they share.
#include "hmm/family.h"

// The build writes FAMILY(name) for each file in families/.
#define FAMILY(name)                                                                               \
  DECLARE_PER_ISA(hmm_family, tofro_family_##name);                                                \
  static const hmm_family *const name##_per_isa[ISA_COUNT] = PER_ISA(tofro_family_##name);
#include "family_list.inc"
#undef FAMILY

static const hmm_family *const *const families[] = {
#define FAMILY(name) name##_per_isa,
#include "family_list.inc"
#undef FAMILY
};

tofro_status tofro_family_find(const char *name, const hmm_family *const **family,
                               tofro_error *error) {
  const size_t count = sizeof families / sizeof *families;
  for (size_t i = 0; name && i < count; i++)
    if (strcmp(name, families[i][ISA_BASELINE]->name) == 0) {
      *family = families[i];
      return TOFRO_OK;
    }
  tofro_error_write(error, "%s", families[count - 1][ISA_BASELINE]->name);
  for (size_t i = count - 1; i-- > 0;)
    tofro_error_prefix(error, "%s, ", families[i][ISA_BASELINE]->name);
  tofro_error_prefix(error, "unknown family '%.100s'; the families are ", name ? name : "");
  return TOFRO_INVALID;
}

tofro_status tofro_distribution_divisor(double sum, const char *what, double *divisor,
                                        tofro_error *error) {
  if (!(fabs(sum - 1) <= 0.02 + 1e-9))
    return FAIL_INVALID(error, "the %s sum to %.10g, not 1", what, sum);
  *divisor = fabs(sum - 1) <= 1e-9 ? 1 : sum;
  return TOFRO_OK;
}

tofro_status tofro_distribution_check(double *probabilities, int64_t count, const char *what,
                                      const char *const *names, tofro_error *error) {
  double sum = 0, divisor;
  for (int64_t i = 0; i < count; i++) {
    if (!(probabilities[i] >= 0) && names)
      return FAIL_INVALID(error, "the %s hold %g for '%s'", what, probabilities[i], names[i]);
    if (!(probabilities[i] >= 0))
      return FAIL_INVALID(error, "the %s hold %g at index %" PRId64, what, probabilities[i], i);
    sum += probabilities[i];
  }
  TRY(tofro_distribution_divisor(sum, what, &divisor, error));
  for (int64_t i = 0; divisor != 1 && i < count; i++)
    probabilities[i] /= divisor;
  return TOFRO_OK;
}

double tofro_distribution_update(double *probabilities, const double *counts, int64_t count,
                                 const double *prior, double pseudocount) {
  double total = 0, log_prior = 0;
  for (int64_t i = 0; i < count; i++) {
    double extra = pseudocount + prior_at(prior, i);
    log_prior += prior_term(extra, probabilities[i]);
    total += counts && counts[i] + extra > 0 ? counts[i] + extra : 0;
  }
  for (int64_t i = 0; counts && total > 0x1p-1000 && i < count; i++) {
    double weight = counts[i] + (pseudocount + prior_at(prior, i));
    probabilities[i] = weight > 0 ? weight / total : 0;
  }
  return log_prior;
}

double tofro_variance_scale(double variance, double mean, double mean_square) {
  if (variance > 1e-13 * mean_square + 1e-30 * mean * mean && variance > 1e-280)
    return variance;
  return fabs(mean) > 1e-100 ? 1e-6 * mean * mean : 1;
}
