// tofro: the forward-backward algorithm for hidden Markov models and for CTC.
#ifndef TOFRO_TOFRO_H
#define TOFRO_TOFRO_H

#include <tofro/base.h>
#include <tofro/ctc.h>
#include <tofro/hmm.h>
#include <tofro/text.h>
#include <tofro/train.h>

#endif
