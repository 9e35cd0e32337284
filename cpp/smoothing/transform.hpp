// The fast Gauss transform on a line, in time and memory linear in the number of points:
//   value_i = Σ_j strength_j · K((position_j − position_i) / bandwidth),   j in i's stratum,
// and its slope in position_i / bandwidth. Every array is by slot (see boxes.hpp).
#pragma once

#include "smoothing/boxes.hpp"
#include "smoothing/expansion.hpp"

namespace riskset::smoothing {

class GaussTransform {
 public:
  GaussTransform(Values positions, double bandwidth, Codes strata, Resolution resolution);

  void apply(Kernel kernel, const double* strength, double* value, double* slope);
  // For each box, a bound on the absolute error of the last `apply`, if no strength was negative.
  std::vector<double> error_bounds(Kernel kernel) const;

  const Boxes boxes;
  const Resolution resolution;

 private:
  struct Range {
    std::int32_t begin, end;
  };
  std::vector<Range> near_;  // the boxes within the cutoff of each box
  std::vector<Polynomial> moments_;
  std::vector<double> beyond_;

  void add_up_distant_boxes(Kernel kernel);
};

}  // namespace riskset::smoothing
