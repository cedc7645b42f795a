// What the reader and the writer of model documents agree on.
#ifndef TOFRO_HMM_DOCUMENT_H
#define TOFRO_HMM_DOCUMENT_H

#include <tofro/hmm.h>

// Every later version must go on reading the files of every earlier one.
enum { FORMAT_VERSION = 1 };

static inline const char *covariance_name(tofro_covariance kind) {
  static const char *const names[] = {[TOFRO_DIAGONAL] = "diagonal",
                                      [TOFRO_SPHERICAL] = "spherical",
                                      [TOFRO_FULL] = "full",
                                      [TOFRO_TIED] = "tied"};
  return names[kind];
}

#endif
