#include "hmm/normal/matrix.h"

#include <math.h>
#include <string.h>

bool tofro_matrix_cholesky(const double *matrix, int64_t n, double *root) {
  for (int64_t i = 0; i < n; i++) {
    for (int64_t j = 0; j <= i; j++) {
      double rest = matrix[i * n + j];
      for (int64_t k = 0; k < j; k++)
        rest -= root[i * n + k] * root[j * n + k];
      if (j == i && !(rest > 0 && rest < INFINITY))
        return false;
      root[i * n + j] = j == i ? sqrt(rest) : rest / root[j * n + j];
    }
    for (int64_t j = i + 1; j < n; j++)
      root[i * n + j] = 0;
  }
  return true;
}

void tofro_matrix_invert_lower(const double *lower, int64_t n, double *inverse) {
  memset(inverse, 0, (size_t)(n * n) * sizeof *inverse);
  for (int64_t i = 0; i < n; i++) {
    inverse[i * n + i] = 1;
    for (int64_t k = 0; k < i; k++)
      for (int64_t j = 0; j <= k; j++)
        inverse[i * n + j] -= lower[i * n + k] * inverse[k * n + j];
    for (int64_t j = 0; j <= i; j++)
      inverse[i * n + j] /= lower[i * n + i];
  }
}

static void rotate(double *a, double *b, int64_t n, int64_t stride, double cosine, double sine) {
  for (int64_t k = 0; k < n * stride; k += stride) {
    double first = a[k];
    a[k] = cosine * first - sine * b[k];
    b[k] = sine * first + cosine * b[k];
  }
}

// Jacobi's method: leaves the eigenvalues on the diagonal, and their vectors in rows.
static void diagonalise(double *matrix, int64_t n, double *vectors) {
  memset(vectors, 0, (size_t)(n * n) * sizeof *vectors);
  for (int64_t i = 0; i < n; i++)
    vectors[i * n + i] = 1;
  bool rotated = true;
  for (int sweep = 0; rotated && sweep < 50; sweep++) {
    rotated = false;
    for (int64_t p = 0; p < n; p++)
      for (int64_t q = 0; q < p; q++) {
        double off = matrix[p * n + q], pp = matrix[p * n + p], qq = matrix[q * n + q];
        if (fabs(off) <= 1e-16 * (sqrt(fabs(pp * qq)) + 1))
          continue;
        double ratio = (qq - pp) / (2 * off);
        double tangent = copysign(1, ratio) / (fabs(ratio) + hypot(ratio, 1));
        double cosine = 1 / hypot(tangent, 1), sine = tangent * cosine;
        rotate(matrix + p * n, matrix + q * n, n, 1, cosine, sine);
        rotate(matrix + p, matrix + q, n, n, cosine, sine);
        rotate(vectors + p * n, vectors + q * n, n, 1, cosine, sine);
        rotated = true;
      }
  }
}

void tofro_matrix_raise_eigenvalues(double *matrix, int64_t n, double *work) {
  double *values = work, *vectors = work + n * n, lowest = 1;
  memcpy(values, matrix, (size_t)(n * n) * sizeof *values);
  diagonalise(values, n, vectors);
  for (int64_t k = 0; k < n; k++)
    lowest = fmax(lowest, 1e-13 * values[k * n + k]);
  for (int64_t k = 0; k < n; k++) {
    double lift = lowest - values[k * n + k];
    for (int64_t i = 0; lift > 0 && i < n; i++)
      for (int64_t j = 0; j < n; j++)
        matrix[i * n + j] += lift * (vectors[k * n + i] * vectors[k * n + j]);
  }
}
