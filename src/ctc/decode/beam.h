// Prefix beam search over one item's frames.
//
// Prefixes are the nodes of a tree, which drops a branch once no prefix in the beam is on it.
// Probabilities are plain doubles, relative to the beam's best. Extensions are tried in falling
// order of their class's probability, and only while they could still enter the beam.
#ifndef TOFRO_CTC_DECODE_BEAM_H
#define TOFRO_CTC_DECODE_BEAM_H

#include "ctc/frames.h"

typedef struct beam_search beam_search;

// NULL if memory runs out. `settings` has its defaults filled in, and must outlive the search.
beam_search *tofro_beam_create(const tofro_ctc_decoding *settings, const ctc_frames_kernel *kernel,
                               int64_t classes, int64_t blank);
void tofro_beam_free(beam_search *search);

// Takes a frame: each class's probability over the best one's, and the log of that one's. Returns
// false if memory runs out.
bool tofro_beam_step(beam_search *search, const double *relative, const frame_summary *frame);

// Writes the best results, with `stride` labels to each. Returns how many there are.
int64_t tofro_beam_finish(beam_search *search, double *scores, int64_t *lengths, int32_t *labels,
                          int64_t stride);

#endif
