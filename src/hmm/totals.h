// Counts as kernels gather them, in one array, and their translation into a model's statistics.
#ifndef TOFRO_HMM_TOTALS_H
#define TOFRO_HMM_TOTALS_H

#include "hmm/call.h"

// In doubles; a multiple of SLICE.
int64_t tofro_totals_size(const hmm_call *call);
hmm_totals tofro_totals_open(const tofro_hmm *model, double *totals);
void tofro_totals_export(const hmm_call *call, double *totals, double *statistics);

#endif
