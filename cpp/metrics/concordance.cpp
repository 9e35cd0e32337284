#include "metrics/concordance.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "metrics/sign_tree.hpp"
#include "support/dispatch.hpp"

namespace riskset::metrics {

namespace {

using Ranks = Buffer<std::int32_t>;

// Goes backwards in time, keeping the risks of the events seen so far in a tree. A row is the
// longer survivor in a pair with each event that occurs while it is at risk. So its count of such
// pairs is the tree's answer when it leaves the risk set, less the answer when it entered.
class Sweep {
 public:
  Sweep(const Outcomes& rows, const Ranks& ranks, PairCounts counts)
      : rows_(rows), ranks_(ranks), counts_(counts) {}

  // Rows begin … end − 1, of which only those before `events_end` count as events.
  void run(Index begin, Index events_end, Index end, Index rank_count, Sorted starts) {
    const Order by_start = starts.rows;
    tree_.reset(rank_count);
    Index waiting = std::ssize(by_start);
    for (Index i = events_end; i < end; ++i) tree_.add(ranks_[i], {rows_.weights[i], 0.0});
    for (Index last = events_end, first = last; last > begin; last = first) {
      const double now = rows_.time[last - 1];
      while (first > begin && rows_.time[first - 1] == now) --first;
      for (; waiting > 0 && starts.values[waiting - 1] >= now; --waiting) {
        prefetch_row(by_start[std::max<Index>(0, waiting - 24)]);
        tree_.prefetch(ranks_[by_start[std::max<Index>(0, waiting - 12)]]);
        step(by_start[waiting - 1], -1.0, 0.0);
      }
      if (last - first == 1) {
        tree_.prefetch(ranks_[std::max(begin, first - 24)]);
        step(first, 1.0, rows_.event[first]);
        continue;
      }
      for (Index i = first; i < last; ++i) {
        if (!rows_.event[i]) step(i, 1.0, 0.0);
      }
      for (Index i = first; i < last; ++i) {
        if (rows_.event[i]) step(i, 0.0, 1.0);
      }
      for (Index i = first; i < last; ++i) {
        if (rows_.event[i]) step(i, 1.0, 0.0);
      }
    }
    if (by_start.empty()) {
      for (Index i = begin; i < end; ++i) {
        tree_.prefetch(ranks_[std::min(end - 1, i + 24)]);
        leave_at_origin(i);
      }
    }
    for (Index k = 0; k < waiting; ++k) leave_at_origin(by_start[k]);
  }

 private:
  // Row i moves into the risk set (1), out of it (−1) or neither, and has its event (1) or not.
  void step(Index i, double direction, double dies) {
    const double weight = rows_.weights[i], time_weight = dies * rows_.time_weights[i];
    const double at_risk = tree_.total()[0];
    const auto [survivors, events] =
        tree_.add(ranks_[i], {direction * weight, time_weight * weight});
    counts_.pairs[i] += time_weight * at_risk - direction * tree_.total()[1];
    counts_.excess[i] += time_weight * survivors + direction * events;
  }

  void prefetch_row(Index i) const {
    prefetch(&ranks_[i]);
    for (const Values by_row :
         {rows_.weights, rows_.time_weights, Values(counts_.pairs), Values(counts_.excess)}) {
      prefetch(&by_row[i]);
    }
  }

  void leave_at_origin(Index i) {
    counts_.pairs[i] += tree_.total()[1];
    counts_.excess[i] -= tree_.below_less_above(ranks_[i])[1];
  }

  const Outcomes& rows_;
  const Ranks& ranks_;
  PairCounts counts_;
  SignTree tree_;  // of the rows at risk, and of the events
};

// Event i against every comparable row from `first`, the first row at its time.
void compare_directly(const Outcomes& rows, const double* survival, Index i, Index first,
                      PairCounts counts) {
  const Index n = std::ssize(rows.time);
  const double own = survival[i], own_weight = rows.time_weights[i] * rows.weights[i];
  const double* weights = rows.weights.data();
  double *all_pairs = counts.pairs.data(), *all_excess = counts.excess.data();
  double pairs = 0.0, excess = 0.0;
  const auto compare = [&](Index from, Index to) {
    double weight_sum = 0.0, signed_sum = 0.0;
#pragma omp simd reduction(+ : weight_sum, signed_sum)
    for (Index j = from; j < to; ++j) {
      const double sign = (survival[j] > own ? 1.0 : 0.0) - (survival[j] < own ? 1.0 : 0.0);
      weight_sum += weights[j];
      signed_sum += sign * weights[j];
      all_pairs[j] += own_weight;
      all_excess[j] += sign * own_weight;
    }
    pairs += weight_sum;
    excess += signed_sum;
  };
  for (; first < n && rows.time[first] == rows.time[i]; ++first) {
    if (!rows.event[first]) compare(first, first + 1);
  }
  compare(first, n);
  all_pairs[i] += rows.time_weights[i] * pairs;
  all_excess[i] += rows.time_weights[i] * excess;
}

// Ranks of rows begin … n − 1 by falling survival, only as fine as the comparisons with the events
// before `events_end` need: odd at an event's value, even between two. Returns how many there are.
Index rank_against_events(Flags event, Values survival, Index begin, Index events_end,
                          Ranks& ranks) {
  std::vector<double> levels;
  for (Index i = begin; i < events_end; ++i) {
    if (event[i]) levels.push_back(-survival[i]);
  }
  std::ranges::sort(levels);
  for (Index j = begin; j < std::ssize(survival); ++j) {
    const double risk = -survival[j];
    Index place = 0;
    for (Index width = std::ssize(levels); width > 1; width -= width / 2) {
      place += (levels[place + width / 2] <= risk) * (width / 2);
    }
    ranks[j] =
        static_cast<std::int32_t>(2 * place + (levels[place] <= risk) + (levels[place] < risk));
  }
  return 2 * std::ssize(levels) + 1;
}

}  // namespace

void count_pairs(const Outcomes& rows, Sorted risks, Sorted starts, double rounding,
                 PairCounts counts) {
  const Index n = std::ssize(rows.time);
  if (n == 0) return;
  double tolerance = 0.0;
  for (const double quartile : {risks.values[n / 4], risks.values[3 * n / 4]}) {
    if (std::isfinite(quartile)) tolerance = std::max(tolerance, rounding * std::abs(quartile));
  }
  // Each stratum's last rank and risk.
  std::vector<std::pair<std::int32_t, double>> reached(
      rows.strata.empty() ? 1 : rows.strata.back() + 1, {-1, 0.0});
  Ranks ranks(n);
  for (Index k = 0; k < n; ++k) {
    const Index i = risks.rows[k];
    auto& [rank, risk] = reached[rows.strata.empty() ? 0 : rows.strata[i]];
    ranks[i] = rank += (rank < 0) | (risks.values[k] - risk > tolerance);
    risk = risks.values[k];
  }
  Sweep sweep(rows, ranks, counts);
  vectorised([&] {
    for (Index begin = 0, end = 0; begin < n; begin = end) {
      while (end < n && (rows.strata.empty() || rows.strata[end] == rows.strata[begin])) ++end;
      const Index rank_count = reached[rows.strata.empty() ? 0 : rows.strata[begin]].first + 1;
      Sorted own;
      if (!starts.rows.empty()) {
        own = {starts.rows.subspan(begin, end - begin), starts.values.subspan(begin, end - begin)};
      }
      sweep.run(begin, end, end, rank_count, own);
    }
  });
}

void count_curve_pairs(const Outcomes& rows, Matrix survival, Order bounds, PairCounts counts) {
  constexpr Index most_compared_directly = 32;
  const Index n = std::ssize(rows.time);
  std::vector<double> column(n);
  Ranks ranks(n);
  Sweep sweep(rows, ranks, counts);
  vectorised([&] {
    for (Index k = 0; k < survival.columns; ++k) {
      const Index begin = bounds[k], end = bounds[k + 1];
      const Index events = std::count(rows.event.begin() + begin, rows.event.begin() + end, true);
      if (events == 0) continue;
      for (Index j = begin; j < n; ++j) column[j] = survival(j, k);
      if (events > most_compared_directly) {
        sweep.run(begin, end, n, rank_against_events(rows.event, column, begin, end, ranks), {});
        continue;
      }
      for (Index i = begin, first = begin; i < end; ++i) {
        if (rows.time[i] != rows.time[first]) first = i;
        if (rows.event[i]) compare_directly(rows, column.data(), i, first, counts);
      }
    }
  });
}

}  // namespace riskset::metrics
