// Working arrays with one number per point.
#pragma once

#include <algorithm>
#include <vector>

#include "support/buffer.hpp"
#include "support/types.hpp"

namespace riskset::smoothing {

// Loops take this many numbers at a time, and so may run past the end of an array.
inline constexpr Index lanes = 8;

// Starts with arbitrary contents. Each thread recycles the memory of all but huge arrays, because
// touching fresh pages would take as long as the sums themselves.
class Slots {
 public:
  explicit Slots(Index count) {
    if (count == 0) return;
    if (!spare().empty()) {
      values_ = std::move(spare().back());
      spare().pop_back();
    }
    if (std::ssize(values_) < count + lanes) values_ = Buffer<double>(count + lanes);
    std::fill_n(values_.data() + count, lanes, 0.0);
  }
  Slots(Slots&&) = default;
  ~Slots() {
    if (!values_.empty() && values_.size() <= 1 << 21) spare().push_back(std::move(values_));
  }
  operator double*() const { return values_.data(); }

 private:
  static std::vector<Buffer<double>>& spare() {
    thread_local std::vector<Buffer<double>> arrays;
    return arrays;
  }
  mutable Buffer<double> values_;
};

}  // namespace riskset::smoothing
