// Near-ties among sorted times and starts.
#pragma once

#include <cmath>

#include "support/sort.hpp"

namespace riskset::design {

// Makes times that differ only by rounding equal to the smallest of them, and puts their rows back
// in input order. As in R, neighbours are tied if they differ by at most 1.5e-8 times the mean
// distinct time. That mean is capped at 100 times the larger quartile, so that one huge time cannot
// merge all the others.
inline void merge_ties(Sorted sorted) {
  const Output times = sorted.values;
  const Index n = std::ssize(times);
  if (n == 0) return;
  double total = std::abs(times[0]), distinct = 1;
#pragma omp simd reduction(+ : total, distinct)
  for (Index i = 1; i < n; ++i) {
    const double is_new = times[i] != times[i - 1] ? 1.0 : 0.0;
    total += is_new * std::abs(times[i]);
    distinct += is_new;
  }
  const double typical = std::max(std::abs(times[n / 4]), std::abs(times[3 * n / 4]));
  const double tolerance = 0x1p-26 * std::min(total / distinct, 100 * typical);
  for (Index i = 1; i < n; ++i) {
    const double gap = times[i] - times[i - 1];
    if (!((gap > 0) & (gap <= tolerance))) continue;
    Index begin = i - 1, end = i + 1;
    while (begin > 0 && times[begin - 1] == times[begin]) --begin;
    while (end < n && times[end] - times[end - 1] <= tolerance) ++end;
    std::fill(times.begin() + i, times.begin() + end, times[begin]);
    std::sort(sorted.rows.begin() + begin, sorted.rows.begin() + end);
    i = end;
  }
}

// `sorted` holds n times, as rows below n, and then their n starts. Leaves the times in its first
// half, and each row's start in `starts`.
inline void take_out_starts(Sorted sorted, Output starts) {
  const Index n = std::ssize(starts);
  for (Index i = 0, kept = 0; i < 2 * n; ++i) {
    const Index row = sorted.rows[i];
    const double value = sorted.values[i];
    double unused;
    *(row < n ? &unused : &starts[row - n]) = value;
    sorted.rows[kept] = row;
    sorted.values[kept] = value;
    kept += row < n;
  }
}

}  // namespace riskset::design
