// Dense algebra on row-major matrices, through the BLAS and LAPACK that SciPy ships.
#pragma once

#include "support/types.hpp"

namespace riskset::blas {

// Fortran routines, filled in when the extension is imported.
struct Routines {
  void (*dgemv)(const char*, const int*, const int*, const double*, const double*, const int*,
                const double*, const int*, const double*, double*, const int*);
  void (*dgemm)(const char*, const char*, const int*, const int*, const int*, const double*,
                const double*, const int*, const double*, const int*, const double*, double*,
                const int*);
  void (*dsyrk)(const char*, const char*, const int*, const int*, const double*, const double*,
                const int*, const double*, double*, const int*);
  void (*dpotrf)(const char*, const int*, double*, const int*, int*);
};
inline Routines routines{};

enum class Form : bool { plain, transposed };

// out = A v, or Aᵀ v
void multiply(Matrix a, Form form, Values v, Output out);
// out = A B, with either transposed
void multiply(Matrix a, Form a_form, Matrix b, Form b_form, OutputMatrix out);
// Lower triangle of out += factor · AᵀA (transposed) or factor · A Aᵀ (plain).
void add_gram(Matrix a, Form form, double factor, OutputMatrix out);
// Copies the lower triangle onto the upper.
void symmetrise(OutputMatrix a);
// Lower triangle of A becomes L with A = L Lᵀ. False if A is not positive definite.
bool cholesky(OutputMatrix a);

}  // namespace riskset::blas
