// Anderson's extrapolation of a fixed-point iteration, which makes up for an inexact Hessian.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "support/dispatch.hpp"
#include "support/vector_math.hpp"

namespace riskset::penalized {

class Anderson {
 public:
  void clear() { seen_ = 0; }

  // The iteration took `point` to `image`. Writes a better guess at its fixed point, and returns
  // whether that differs from `image`.
  bool extrapolate(Values point, Values image, std::vector<double>& guess) {
    const Index k = std::ssize(point);
    guess.assign(image.begin(), image.end());
    step_.resize(k);
    for (Index m = 0; m < k; ++m) step_[m] = image[m] - point[m];
    if (seen_ > memory) seen_ = 1;
    if (seen_ > 0) vectorised([&] { correct(image, guess); });
    last_step_ = step_;
    last_image_.assign(image.begin(), image.end());
    return seen_++ > 0;
  }

 private:
  static constexpr int memory = 10;

  // Keeps the changes in the step orthonormal, and the changes in the image in line with them.
  void correct(Values image, std::vector<double>& guess) {
    const Index k = std::ssize(image);
    std::vector<double>&steps = step_changes_[seen_ - 1], &images = image_changes_[seen_ - 1];
    steps = step_;
    images.assign(image.begin(), image.end());
    add_scaled(steps.data(), -1, last_step_.data(), k);
    add_scaled(images.data(), -1, last_image_.data(), k);
    const double whole = dot(steps.data(), steps.data(), k);
    for (int h = 0; h < seen_ - 1; ++h) {
      const double overlap = dot(steps.data(), step_changes_[h].data(), k);
      add_scaled(steps.data(), -overlap, step_changes_[h].data(), k);
      add_scaled(images.data(), -overlap, image_changes_[h].data(), k);
    }
    const double left = dot(steps.data(), steps.data(), k);
    const double scale = left > 1e-10 * whole ? 1 / std::sqrt(left) : 0.0;
    for (Index m = 0; m < k; ++m) {
      steps[m] *= scale;
      images[m] *= scale;
    }
    for (int h = 0; h < seen_; ++h) {
      const double share = dot(step_.data(), step_changes_[h].data(), k);
      add_scaled(guess.data(), -share, image_changes_[h].data(), k);
    }
    // A guess that changed a coefficient's sign would cross the point where the lasso penalty has
    // no derivative, and the extrapolation would not hold there.
    for (Index m = 0; m < k; ++m) guess[m] = guess[m] * image[m] > 0 ? guess[m] : image[m];
  }

  int seen_ = 0;
  std::vector<double> step_, last_step_, last_image_;
  std::array<std::vector<double>, memory> step_changes_, image_changes_;
};

}  // namespace riskset::penalized
