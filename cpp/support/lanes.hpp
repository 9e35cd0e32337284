// A few adjacent columns of a row, of a width that the compiler knows, so that a running sum stays
// in a register. Use them inside `vectorised`.
#pragma once

#include <algorithm>

#include "support/types.hpp"

namespace riskset {

template <Index Width>
struct alignas(Width * sizeof(double)) Lanes {
  double values[Width] = {};

  static Lanes load(const double* source) {
    Lanes lanes;
    for (Index j = 0; j < Width; ++j) lanes.values[j] = source[j];
    return lanes;
  }
  void store(double* target) const {
    for (Index j = 0; j < Width; ++j) target[j] = values[j];
  }
  Lanes& operator+=(const Lanes& other) {
    for (Index j = 0; j < Width; ++j) values[j] += other.values[j];
    return *this;
  }
  Lanes operator*(double factor) const {
    Lanes product;
    for (Index j = 0; j < Width; ++j) product.values[j] = factor * values[j];
    return product;
  }

  // visit(from) for groups that cover the columns. The last may overlap the one before it.
  template <class Visit>
  static void each_group(Index columns, Visit visit) {
    for (Index from = 0; from < columns; from += Width) visit(std::min(from, columns - Width));
  }
};

// body(zeros), with the widest Lanes that fit in `columns`.
template <class Body>
void with_lanes(Index columns, Body body) {
  if (columns >= 8) return body(Lanes<8>{});
  if (columns >= 4) return body(Lanes<4>{});
  if (columns >= 2) return body(Lanes<2>{});
  body(Lanes<1>{});
}

}  // namespace riskset
