// The emissions of a CTC model, frames by classes, from npy or a table.
#ifndef TOFRO_CLI_READ_EMISSIONS_H
#define TOFRO_CLI_READ_EMISSIONS_H

#include "read/npy.h"
#include "read/table.h"

// Always of a floating type, and with neither NaN nor +inf. The headings are empty unless a table
// has some; their array is to free().
matrix read_emissions(const char *path, header_choice header, text_list *headings);

// If the headings are the vocabulary's tokens, puts the columns in its order.
void order_by_headings(const char *path, matrix *emissions, text_list headings,
                       const tofro_vocabulary *vocabulary);

// Whether every row is of values from 0 to 1 that sum to about 1.
bool look_like_probabilities(const matrix *emissions);

// Fails at the first negative value.
void check_probabilities(const char *path, const matrix *emissions);

#endif
