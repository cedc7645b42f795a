// The emissions of a CTC model, frames by classes, from npy or a table.
#ifndef TOFRO_CLI_READ_EMISSIONS_H
#define TOFRO_CLI_READ_EMISSIONS_H

#include "read/npy.h"

// Always of a floating type, and with neither NaN nor +inf.
matrix read_emissions(const char *path);

// Whether every row is of values from 0 to 1 that sum to about 1.
bool look_like_probabilities(const matrix *emissions);

// Fails at the first negative value.
void check_probabilities(const char *path, const matrix *emissions);

#endif
