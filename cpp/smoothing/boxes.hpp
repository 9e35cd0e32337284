// Points on a line, grouped into the occupied cells of a regular grid, one line per stratum.
//
// Input: finite positions in any order, a positive cell width, and stratum codes from 0 (or none).
// Boxes ascend by stratum and then by cell. A point's place in that order is its slot.
#pragma once

#include <vector>

#include "smoothing/slots.hpp"

namespace riskset::smoothing {

struct Box {
  double cell;
  std::int32_t stratum;
  std::int32_t begin, end;
};

struct Boxes {
  Boxes(Values positions, double width, Codes strata);

  Index size() const { return std::ssize(boxes); }
  const Box& operator[](Index box) const { return boxes[box]; }
  Index slots() const { return std::ssize(slot); }
  // Cells from box `from` to box `to`; infinite between strata.
  double gap(Index from, Index to) const;

  std::vector<Box> boxes;
  Buffer<std::int32_t> slot;  // of each point
  Slots offset;               // by slot: from the centre of the box, in [-1, 1]
  bool resolved;              // false if cells are so narrow that rounding blurs their edges
};

}  // namespace riskset::smoothing
