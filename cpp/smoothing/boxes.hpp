// Points on a line, grouped into the occupied cells of a regular grid, one line per stratum.
//
// Input: finite positions in any order, a positive cell width, and stratum codes from 0 (or none).
// Boxes ascend by stratum and then by cell. A point's place in that order is its slot.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "support/types.hpp"

namespace riskset::smoothing {

// Loops take this many slots at a time, and so may run past the end of a box.
inline constexpr Index lanes = 8;

// One number per slot, uninitialised, with room for a last block of lanes.
class Slots {
 public:
  explicit Slots(Index count) : values_(new double[count + lanes]) {
    std::fill_n(values_.get() + count, lanes, 0.0);
  }
  operator double*() const { return values_.get(); }

 private:
  std::unique_ptr<double[]> values_;
};

struct Box {
  double cell;
  std::int32_t stratum;
  std::int32_t begin, end;
};

struct Boxes {
  Boxes(Values positions, double width, Codes strata);

  Index size() const { return std::ssize(boxes); }
  const Box& operator[](Index box) const { return boxes[box]; }
  Index slots() const { return std::ssize(point); }
  // Cells from box `from` to box `to`; infinite between strata.
  double gap(Index from, Index to) const;

  std::vector<Box> boxes;
  std::vector<std::int32_t> point;  // by slot
  Slots offset;                     // from the centre of the box, in [-1, 1]
  bool resolved;                    // false if cells are so narrow that rounding blurs their edges
};

}  // namespace riskset::smoothing
