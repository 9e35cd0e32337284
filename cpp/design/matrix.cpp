#include "design/matrix.hpp"

#include <algorithm>
#include <vector>

#include "support/buffer.hpp"
#include "support/dispatch.hpp"

namespace riskset::design {

bool is_finite(Column column, Index rows) {
  const auto sum_of_zeros = [rows](Column values) {
    double sum = 0.0;
#pragma omp simd reduction(+ : sum)
    for (Index i = 0; i < rows; ++i) sum += values[i] * 0.0;
    return sum;
  };
  if (column.stride != sizeof(double)) return sum_of_zeros(column) == 0;
  return vectorised([&] { return sum_of_zeros({column.bytes, sizeof(double)}); }) == 0;
}

// Tiles keep both the columns being read and the rows being written in cache.
void scatter(std::span<const Column> columns, Index length, std::span<const Index> targets,
             std::span<const Index> rows, OutputMatrix out) {
  constexpr Index tile_columns = 32;
  const Index width = std::ssize(columns);
  Buffer<Index> places(length, -1);
  for (Index k = 0; k < std::ssize(rows); ++k) places[rows[k]] = k;
  for (Index first = 0; first < width; first += tile_columns) {
    const Index last = std::min(first + tile_columns, width);
    for (Index i = 0; i < length; ++i) {
      if (places[i] < 0) continue;
      double* row = out.row(places[i]);
      for (Index j = first; j < last; ++j) row[targets[j]] = columns[j][i];
    }
  }
}

void centre(OutputMatrix x, Values weights, Output centres) {
  std::vector<double> others(x.columns);
  std::fill(centres.begin(), centres.end(), 0.0);
  vectorised([&] {
    const Index width = x.columns;
    double total = 0.0, *sums = centres.data(), *other = others.data();
    for (Index i = 0; i < x.rows; ++i) {
      const double weight = weights.empty() ? 1.0 : weights[i], *row = x.row(i);
      total += weight;
#pragma omp simd
      for (Index j = 0; j < width; ++j) {
        sums[j] += weight * row[j];
        other[j] += ((row[j] != 0) & (row[j] * row[j] != 1)) ? 1.0 : 0.0;
      }
    }
    for (Index j = 0; j < width; ++j) sums[j] = other[j] > 0 ? sums[j] / total : 0.0;
    for (Index i = 0; i < x.rows; ++i) {
      double* row = x.row(i);
#pragma omp simd
      for (Index j = 0; j < width; ++j) row[j] -= sums[j];
    }
  });
}

}  // namespace riskset::design
