// Small symmetric matrices, n x n and row by row. Only lower triangles are read.
#ifndef TOFRO_HMM_NORMAL_MATRIX_H
#define TOFRO_HMM_NORMAL_MATRIX_H

#include <tofro/base.h>

// The lower triangular `root` with root root' = matrix; they may be the same. Returns false unless
// the matrix is positive definite.
bool tofro_matrix_cholesky(const double *matrix, int64_t n, double *root);

// The inverse of a lower triangular matrix.
void tofro_matrix_invert_lower(const double *lower, int64_t n, double *inverse);

// Raises the eigenvalues of a whole symmetric matrix to at least 1, and far enough above the
// largest one's rounding error. `work` holds 2 n^2.
void tofro_matrix_raise_eigenvalues(double *matrix, int64_t n, double *work);

#endif
