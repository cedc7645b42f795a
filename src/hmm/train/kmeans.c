#include "hmm/train/kmeans.h"

#include "base/random.h"

#include <string.h>

typedef struct {
  point_set points;
  clustering clusters;
  double *nearest_distance, *distance; // squared, per point
  double *sizes;
} kmeans;

static void measure_from(const kmeans *work, const double *centre) {
  double *restrict distance = work->distance;
  int64_t count = work->points.count;
  memset(distance, 0, (size_t)count * sizeof *distance);
  for (int64_t c = 0; c < work->points.columns; c++) {
    const double *values = work->points.values + c * count, at = centre[c];
    for (int64_t i = 0; i < count; i++)
      distance[i] += (values[i] - at) * (values[i] - at);
  }
}

// Lets a centre take the points that it is nearest to so far. Returns the new sum of squares.
static double claim_points(const kmeans *work, int32_t cluster) {
  measure_from(work, work->clusters.centres + cluster * work->points.columns);
  double sum = 0;
  for (int64_t i = 0; i < work->points.count; i++) {
    bool nearer = cluster == 0 || work->distance[i] < work->nearest_distance[i];
    work->clusters.nearest[i] = nearer ? cluster : work->clusters.nearest[i];
    work->nearest_distance[i] = nearer ? work->distance[i] : work->nearest_distance[i];
    sum += work->nearest_distance[i];
  }
  return sum;
}

static void place_centre(const kmeans *work, double *centre, int64_t point) {
  for (int64_t c = 0; c < work->points.columns; c++)
    centre[c] = work->points.values[c * work->points.count + point];
}

// Each centre is the best of `candidates` points drawn by their squared distance from the others.
static double seed_centres(const kmeans *work, int candidates, uint64_t *random) {
  int64_t count = work->points.count;
  double sum = 0;
  for (int32_t cluster = 0; cluster < work->clusters.count; cluster++) {
    double *centre = work->clusters.centres + cluster * work->points.columns, best_sum = INFINITY;
    int64_t best = random_below(random, count);
    for (int i = 0; sum > 0 && i < candidates; i++) {
      int64_t point = random_choice(random, work->nearest_distance, count, sum);
      place_centre(work, centre, point);
      measure_from(work, centre);
      double new_sum = 0;
      for (int64_t p = 0; p < count; p++)
        new_sum += work->distance[p] < work->nearest_distance[p] ? work->distance[p]
                                                                 : work->nearest_distance[p];
      best = new_sum < best_sum ? point : best;
      best_sum = fmin(new_sum, best_sum);
    }
    place_centre(work, centre, best);
    sum = claim_points(work, cluster);
  }
  return sum;
}

// One of Lloyd's steps. A centre with no points stays where it is.
static double refine(const kmeans *work) {
  int64_t columns = work->points.columns, count = work->points.count;
  const int32_t *nearest = work->clusters.nearest;
  double *centres = work->clusters.centres, sum = 0;
  memset(work->sizes, 0, (size_t)work->clusters.count * sizeof *work->sizes);
  for (int64_t i = 0; i < count; i++)
    if (work->sizes[nearest[i]]++ == 0)
      memset(centres + nearest[i] * columns, 0, (size_t)columns * sizeof *centres);
  for (int64_t i = 0; i < count; i++)
    for (int64_t c = 0; c < columns; c++)
      centres[nearest[i] * columns + c] += work->points.values[c * count + i];
  for (int32_t cluster = 0; cluster < work->clusters.count; cluster++) {
    for (int64_t c = 0; work->sizes[cluster] > 0 && c < columns; c++)
      centres[cluster * columns + c] /= work->sizes[cluster];
    sum = claim_points(work, cluster);
  }
  return sum;
}

static clustering take_clustering(point_set points, int64_t clusters, pool *memory) {
  clustering made = {.count = clusters};
  made.centres = POOL_ZEROS(memory, double, clusters *points.columns);
  made.nearest = POOL_ZEROS(memory, int32_t, points.count);
  return made;
}

clustering tofro_kmeans(point_set points, int64_t clusters, bool thorough, uint64_t *random,
                        pool *memory) {
  enum { SEEDINGS = 3, CANDIDATES = 4, MOST_STEPS = 20 };
  clustering best = take_clustering(points, clusters, memory);
  kmeans work = {points, take_clustering(points, clusters, memory), NULL, NULL, NULL};
  work.nearest_distance = POOL_ZEROS(memory, double, points.count);
  work.distance = POOL_ARRAY(memory, double, points.count);
  work.sizes = POOL_ARRAY(memory, double, clusters);
  double best_sum = INFINITY;
  for (int seeding = 0; !memory->failed && seeding < (thorough ? SEEDINGS : 1); seeding++) {
    double sum = seed_centres(&work, thorough ? CANDIDATES : 1, random), before = INFINITY;
    for (int step = 0; step < (thorough ? MOST_STEPS : 1) && sum < 0.998 * before; step++) {
      before = sum;
      sum = refine(&work);
    }
    if (sum < best_sum) {
      clustering spare = best;
      best = work.clusters;
      work.clusters = spare;
      best_sum = sum;
    }
  }
  return best;
}
