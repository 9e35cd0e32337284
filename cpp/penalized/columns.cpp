#include "penalized/columns.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "support/dispatch.hpp"
#include "support/interrupt.hpp"
#include "support/vector_math.hpp"

namespace riskset::penalized {
namespace {

constexpr Index tile = 16;

// Returns the standard deviation. Values are measured from those of a row with positive weight, so
// that a constant column gives exactly 0.
double standardise_column(Output x, const double* shares, Index counted_row) {
  const Index n = std::ssize(x);
  const double origin = x[counted_row];
  double mean = 0.0, variance = 0.0;
#pragma omp simd reduction(+ : mean)
  for (Index i = 0; i < n; ++i) mean += shares[i] * (x[i] - origin);
#pragma omp simd reduction(+ : variance)
  for (Index i = 0; i < n; ++i) {
    x[i] = (x[i] - origin) - mean;
    variance += shares[i] * x[i] * x[i];
  }
  const double scale = std::sqrt(variance), inverse = scale > 0 ? 1.0 / scale : 0.0;
#pragma omp simd
  for (Index i = 0; i < n; ++i) x[i] *= inverse;
  return scale;
}

}  // namespace

void standardise(Matrix x, Members chosen, Values weights, OutputMatrix columns, Output scales) {
  const double total = std::reduce(weights.begin(), weights.end());
  std::vector<double> shares(x.rows);
  for (Index i = 0; i < x.rows; ++i) shares[i] = weights[i] / total;
  const Index heaviest = std::ranges::max_element(weights) - weights.begin();
  vectorised([&] {
    for (Index first = 0; first < columns.rows; first += tile) {
      const Index last = std::min(first + tile, columns.rows);
      for (Index top = 0; top < x.rows; top += 4 * tile) {
        const Index bottom = std::min(top + 4 * tile, x.rows);
        for (Index j = first; j < last; ++j) {
          for (Index i = top; i < bottom; ++i) columns(j, i) = x(i, chosen[j]);
        }
      }
      for (Index j = first; j < last; ++j) {
        scales[j] = standardise_column(columns.row_span(j), shares.data(), heaviest);
      }
    }
  });
}

// Four columns at a time share each load of the vector.
void project(Matrix columns, Members members, Values v, double factor, Output out) {
  allow_interrupt(std::ssize(members) * columns.columns);
  vectorised([&] {
    const Index n = columns.columns, count = std::ssize(members);
    Index m = 0;
    for (; m + 4 <= count; m += 4) {
      const double *a = columns.row(members[m]), *b = columns.row(members[m + 1]);
      const double *c = columns.row(members[m + 2]), *d = columns.row(members[m + 3]);
      double sum_a = 0, sum_b = 0, sum_c = 0, sum_d = 0;
#pragma omp simd reduction(+ : sum_a, sum_b, sum_c, sum_d)
      for (Index i = 0; i < n; ++i) {
        sum_a += a[i] * v[i];
        sum_b += b[i] * v[i];
        sum_c += c[i] * v[i];
        sum_d += d[i] * v[i];
      }
      out[m] = factor * sum_a;
      out[m + 1] = factor * sum_b;
      out[m + 2] = factor * sum_c;
      out[m + 3] = factor * sum_d;
    }
    for (; m < count; ++m) out[m] = factor * dot(columns.row(members[m]), v.data(), n);
  });
}

void combine(Matrix columns, Members members, Values coef, Output out) {
  vectorised([&] {
    const Index n = columns.columns;
    const double* waiting[4];
    double factors[4];
    int held = 0;
    for (Index m = 0; m < std::ssize(members); ++m) {
      if (coef[m] == 0) continue;
      waiting[held] = columns.row(members[m]);
      factors[held] = coef[m];
      if (++held < 4) continue;
      const double *a = waiting[0], *b = waiting[1], *c = waiting[2], *d = waiting[3];
      const double fa = factors[0], fb = factors[1], fc = factors[2], fd = factors[3];
      double* sum = out.data();
#pragma omp simd
      for (Index i = 0; i < n; ++i) sum[i] += fa * a[i] + fb * b[i] + fc * c[i] + fd * d[i];
      held = 0;
    }
    for (int m = 0; m < held; ++m) add_scaled(out.data(), factors[m], waiting[m], n);
  });
}

void gather_rows(Matrix columns, Members members, OutputMatrix out) {
  for (Index top = 0; top < out.rows; top += tile) {
    const Index bottom = std::min(top + tile, out.rows);
    for (Index m = 0; m < out.columns; ++m) {
      const double* column = columns.row(members[m]);
      for (Index i = top; i < bottom; ++i) out(i, m) = column[i];
    }
  }
}

}  // namespace riskset::penalized
