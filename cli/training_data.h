// All the inputs of a training run as one set of data, and the shape of a new model for them.
#ifndef TOFRO_CLI_TRAINING_DATA_H
#define TOFRO_CLI_TRAINING_DATA_H

#include "commands.h"

// With a starting model, `shape` is NULL. Otherwise it has its states, and gets its emissions and
// the names of its states from the data and the command line.
tofro_hmm_data read_training_data(const command_line *line, const tofro_hmm *start,
                                  tofro_hmm_spec *shape);

#endif
