// From a table's columns, in any memory layout, to the sorted and centred row-major design matrix.
#pragma once

#include <cstring>

#include "support/types.hpp"

namespace riskset::design {

struct Column {
  const char* bytes;
  Index stride;

  double operator[](Index i) const {
    double value;
    std::memcpy(&value, bytes + i * stride, sizeof value);
    return value;
  }
};

bool is_finite(Column column, Index rows);

// out(k, targets[j]) = columns[j][rows[k]], for distinct `rows` below the columns' `length`.
void scatter(std::span<const Column> columns, Index length, std::span<const Index> targets,
             std::span<const Index> rows, OutputMatrix out);

// Subtracts each column's weighted mean, which it writes to `centres`. As in R, a column that
// holds nothing but −1, 0 and 1 has the centre 0. `weights` may be empty.
void centre(OutputMatrix x, Values weights, Output centres);

}  // namespace riskset::design
