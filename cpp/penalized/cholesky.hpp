// A Cholesky factor A = UᵀU that gains and loses variables in O(size²).
// Call its members from inside `vectorised`.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "support/blas.hpp"
#include "support/buffer.hpp"
#include "support/interrupt.hpp"
#include "support/vector_math.hpp"

namespace riskset::penalized {

// A square matrix whose entries stay in place as its side changes.
class GrowingSquare {
 public:
  void reserve(Index side) {
    if (side <= stride_) return;
    const Index stride = (side + side / 4) / 16 * 16 + 24;  // odd in cache lines, against conflicts
    Buffer<double> values(stride * stride);
    for (Index i = 0; i < stride_; ++i) std::copy_n(row(i), stride_, &values[i * stride]);
    values_.swap(values);
    stride_ = stride;
  }
  double* row(Index i) { return values_.data() + i * stride_; }
  const double* row(Index i) const { return values_.data() + i * stride_; }

 private:
  Buffer<double> values_;
  Index stride_ = 0;
};

class UpdatableCholesky {
 public:
  // Overwrites `a`. False if it is not positive definite.
  bool factorise(OutputMatrix a) {
    if (!blas::cholesky(a)) return false;
    size_ = a.rows;
    upper_.reserve(size_);
    inverse_pivots_.resize(size_);
    for (Index i = 0; i < size_; ++i) {
      for (Index j = i; j < size_; ++j) upper_.row(i)[j] = a(j, i);
      inverse_pivots_[i] = 1.0 / a(i, i);
    }
    return true;
  }

  // `column` holds the new variable's entries against the others, and is overwritten.
  void append(double* column, double diagonal, double smallest_pivot) {
    forward(column, size_);
    upper_.reserve(size_ + 1);
    for (Index i = 0; i < size_; ++i) upper_.row(i)[size_] = column[i];
    const double pivot = std::sqrt(std::max(diagonal - dot(column, column, size_), smallest_pivot));
    upper_.row(size_)[size_] = pivot;
    inverse_pivots_.push_back(1.0 / pivot);
    ++size_;
  }

  // Without that column U has one entry below each later pivot, which rotations clear.
  void remove(Index position) {
    allow_interrupt(size_ * size_);
    for (Index i = 0; i < size_; ++i) {
      const Index from = std::max(i, position + 1);
      std::copy(upper_.row(i) + from, upper_.row(i) + size_, upper_.row(i) + from - 1);
    }
    --size_;
    inverse_pivots_.pop_back();
    for (Index i = position; i < size_; ++i) {
      double *above = upper_.row(i), *below = upper_.row(i + 1);
      inverse_pivots_[i] = 1.0 / std::sqrt(above[i] * above[i] + below[i] * below[i]);
      const double cosine = above[i] * inverse_pivots_[i], sine = below[i] * inverse_pivots_[i];
#pragma omp simd
      for (Index j = i; j < size_; ++j) {
        const double first = above[j], second = below[j];
        above[j] = cosine * first + sine * second;
        below[j] = cosine * second - sine * first;
      }
    }
  }

  // v becomes U⁻ᵀ v, for the leading `count` variables.
  void forward(double* v, Index count) const {
    allow_interrupt(count * count);
    for (Index i = 0; i < count; ++i) {
      v[i] *= inverse_pivots_[i];
      add_scaled(v + i + 1, -v[i], upper_.row(i) + i + 1, count - i - 1);
    }
  }

  // v becomes A⁻¹ v.
  void solve(double* v) const {
    forward(v, size_);
    for (Index i = size_ - 1; i >= 0; --i) {
      v[i] = (v[i] - dot(upper_.row(i) + i + 1, v + i + 1, size_ - i - 1)) * inverse_pivots_[i];
    }
  }

 private:
  GrowingSquare upper_;
  std::vector<double> inverse_pivots_;
  Index size_ = 0;
};

}  // namespace riskset::penalized
