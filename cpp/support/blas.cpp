// Fortran reads a row-major matrix as its transpose, so every call flips the form and triangle.
#include "support/blas.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "support/interrupt.hpp"

namespace riskset::blas {
namespace {

constexpr double one = 1.0;
constexpr double zero = 0.0;
constexpr int unit = 1;

int narrow(Index size) {
  if (!std::in_range<int>(size)) throw std::length_error("a matrix side exceeds 2^31 - 1");
  return static_cast<int>(size);
}

}  // namespace

void multiply(Matrix a, Form form, Values v, Output out) {
  if (a.flat().empty()) return std::fill(out.begin(), out.end(), 0.0);
  allow_interrupt(a.rows * a.columns);
  const int rows = narrow(a.rows), columns = narrow(a.columns);
  routines.dgemv(form == Form::plain ? "T" : "N", &columns, &rows, &one, a.data, &columns, v.data(),
                 &unit, &zero, out.data(), &unit);
}

void multiply(Matrix a, Form a_form, Matrix b, Form b_form, OutputMatrix out) {
  if (a.flat().empty() || b.flat().empty()) {
    return std::fill(out.flat().begin(), out.flat().end(), 0.0);
  }
  const int rows = narrow(out.rows), columns = narrow(out.columns);
  const int inner = narrow(a_form == Form::plain ? a.columns : a.rows);
  const int a_stride = narrow(a.columns), b_stride = narrow(b.columns);
  routines.dgemm(b_form == Form::plain ? "N" : "T", a_form == Form::plain ? "N" : "T", &columns,
                 &rows, &inner, &one, b.data, &b_stride, a.data, &a_stride, &zero, out.data,
                 &columns);
}

void add_gram(Matrix a, Form form, double factor, OutputMatrix out) {
  if (a.flat().empty()) return;
  const int side = narrow(out.rows), stride = narrow(a.columns);
  const int inner = narrow(form == Form::plain ? a.columns : a.rows);
  allow_interrupt(out.rows * out.rows * inner);
  routines.dsyrk("U", form == Form::plain ? "T" : "N", &side, &inner, &factor, a.data, &stride,
                 &one, out.data, &side);
}

void symmetrise(OutputMatrix a) {
  for (Index i = 0; i < a.rows; ++i) {
    for (Index j = 0; j < i; ++j) a(j, i) = a(i, j);
  }
}

bool cholesky(OutputMatrix a) {
  if (a.rows == 0) return true;
  const int side = narrow(a.rows);
  int failed_pivot = 0;
  routines.dpotrf("U", &side, a.data, &side, &failed_pivot);
  return failed_pivot == 0;
}

}  // namespace riskset::blas
