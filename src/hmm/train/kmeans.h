// k-means, to seed a model's states.
#ifndef TOFRO_HMM_TRAIN_KMEANS_H
#define TOFRO_HMM_TRAIN_KMEANS_H

#include "base/pool.h"

// Points by column, so that loops over them vectorise.
typedef struct {
  double *values; // column c starts at values + c * count
  int64_t count, columns;
} point_set;

typedef struct {
  int64_t count;
  double *centres;  // count x columns
  int32_t *nearest; // per point
} clustering;

// Seeds by k-means++. `thorough` keeps the best of several seedings, each refined until it settles;
// otherwise one seeding is barely refined, which makes restarts differ. There must be a point.
clustering tofro_kmeans(point_set points, int64_t clusters, bool thorough, uint64_t *random,
                        pool *memory);

#endif
