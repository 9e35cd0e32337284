// Views that every kernel takes. Matrices are row-major.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace riskset {

using Index = std::ptrdiff_t;
using Values = std::span<const double>;
using Output = std::span<double>;
using Flags = std::span<const bool>;
using Codes = std::span<const std::int32_t>;

template <class T>
struct MatrixOf {
  T* data = nullptr;
  Index rows = 0;
  Index columns = 0;

  T* row(Index i) const { return data + i * columns; }
  T& operator()(Index i, Index j) const { return data[i * columns + j]; }
  std::span<T> row_span(Index i) const { return {row(i), static_cast<std::size_t>(columns)}; }
  std::span<T> flat() const { return {data, static_cast<std::size_t>(rows * columns)}; }
  MatrixOf top(Index count) const { return {data, count, columns}; }
  operator MatrixOf<const double>() const { return {data, rows, columns}; }
};

using Matrix = MatrixOf<const double>;
using OutputMatrix = MatrixOf<double>;

}  // namespace riskset
