// Branch-free maths that the compiler can vectorise. Call it from loops inside `vectorised`.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <numbers>

#include "support/types.hpp"

namespace riskset {

// e^x within 2 ulp. Gives 0 below -708 and infinity above 709; NaN stays NaN.
inline double fast_exp(double x) {
  constexpr double rounder = 0x1.8p52;  // adding it leaves the nearest integer in the low bits
  constexpr double ln2_high = 0x1.62e42feep-1;
  constexpr double ln2_low = 0x1.a39ef35793c76p-33;
  const double shifted = x * std::numbers::log2e + rounder;
  const double twos = shifted - rounder;
  const double r = (x - twos * ln2_high) - twos * ln2_low;
  double series = 1.0 / 6227020800.0;
  series = series * r + 1.0 / 479001600.0;
  series = series * r + 1.0 / 39916800.0;
  series = series * r + 1.0 / 3628800.0;
  series = series * r + 1.0 / 362880.0;
  series = series * r + 1.0 / 40320.0;
  series = series * r + 1.0 / 5040.0;
  series = series * r + 1.0 / 720.0;
  series = series * r + 1.0 / 120.0;
  series = series * r + 1.0 / 24.0;
  series = series * r + 1.0 / 6.0;
  series = series * r + 0.5;
  series = series * r + 1.0;
  series = series * r + 1.0;
  const double power = std::bit_cast<double>((std::bit_cast<std::uint64_t>(shifted) + 1023) << 52);
  const double value = x < -708.0 ? 0.0 : series * power;
  return x > 709.0 ? std::numeric_limits<double>::infinity() : value;
}

// log x within 2 ulp, for finite x of at least 2.3e-308 only.
inline double fast_log(double x) {
  constexpr std::uint64_t one = std::bit_cast<std::uint64_t>(1.0);
  constexpr std::uint64_t root_half = std::bit_cast<std::uint64_t>(std::numbers::sqrt2 / 2);
  const std::uint64_t bits = std::bit_cast<std::uint64_t>(x) + (one - root_half);
  const double twos =
      std::bit_cast<double>((bits >> 52) | std::bit_cast<std::uint64_t>(0x1p52)) - (0x1p52 + 1023);
  const double mantissa = std::bit_cast<double>((bits & ((1ULL << 52) - 1)) + root_half);
  const double s = (mantissa - 1.0) / (mantissa + 1.0);
  const double z = s * s;
  double series = 2.0 / 19;  // 2 artanh(s)
  series = series * z + 2.0 / 17;
  series = series * z + 2.0 / 15;
  series = series * z + 2.0 / 13;
  series = series * z + 2.0 / 11;
  series = series * z + 2.0 / 9;
  series = series * z + 2.0 / 7;
  series = series * z + 2.0 / 5;
  series = series * z + 2.0 / 3;
  return twos * std::numbers::ln2 + (series * z + 2.0) * s;
}

inline double dot(const double* a, const double* b, Index count) {
  double sum = 0.0;
#pragma omp simd reduction(+ : sum)
  for (Index i = 0; i < count; ++i) sum += a[i] * b[i];
  return sum;
}

// target += factor * source
inline void add_scaled(double* target, double factor, const double* source, Index count) {
#pragma omp simd
  for (Index i = 0; i < count; ++i) target[i] += factor * source[i];
}

}  // namespace riskset
