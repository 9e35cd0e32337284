#include "cox/spans.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "support/buffer.hpp"
#include "support/dispatch.hpp"
#include "support/lanes.hpp"

namespace riskset::cox {
namespace {

constexpr Index block = 32;
constexpr Index lookahead = 24;

// The tables of tails, heads and runs (see spans.hpp). A Cell holds a few adjacent columns.
template <class Cell>
class Parts {
 public:
  explicit Parts(Index n_times)
      : n_times_(n_times),
        blocks_((n_times + block - 1) / block),
        levels_(std::bit_width(std::size_t(blocks_))),
        heads_(n_times),
        tails_(n_times),
        wholes_(blocks_),
        runs_(blocks_ * levels_) {}

  // Computes `sum_at_event_times` for the columns that begin at `from`. The tables must hold zeros,
  // and are left so for the next columns.
  void distribute(std::span<const Span> spans, Matrix x, Values factor, Index from,
                  OutputMatrix out) {
    const auto value = [&](Span span) {
      return Cell::load(x.row(span.row) + from) * (factor.empty() ? 1.0 : factor[span.row]);
    };
    each_span(spans, [&](Span span) {
      if (is_short(span)) return;
      const Cell added = value(span);
      for (Cell* part : parts(span)) *part += added;
    });
    each_run([&](Cell* runs, Index near, Index far, Index step) {
      Cell sum;
      for (Index b = far; b != near - step; b -= step) {
        wholes_[b] += sum;
        sum += take(runs[b]);
      }
    });
    for (Index b = 0; b < blocks_; ++b) {
      const Index begin = b * block, end = std::min(begin + block, n_times_);
      Cell forwards = take(wholes_[b]), backwards;
      for (Index k = begin; k < end; ++k) tails_[k] = forwards += tails_[k];
      for (Index k = end - 1; k >= begin; --k) {
        backwards += take(heads_[k]);
        (take(tails_[k]) += backwards).store(out.row(k) + from);
      }
    }
    for (const Span span : spans) {
      if (!is_short(span)) continue;
      for (Index k = span.first; k < span.last; ++k) {
        (Cell::load(out.row(k) + from) += value(span)).store(out.row(k) + from);
      }
    }
  }

  // Computes `sum_over_spans` for the columns that begin at `from`.
  void collect(std::span<const Span> spans, Matrix values, Index from, OutputMatrix out) {
    const auto value = [&](Index k) { return Cell::load(values.row(k) + from); };
    for (Index b = 0; b < blocks_; ++b) {
      const Index begin = b * block, end = std::min(begin + block, n_times_);
      Cell forwards, backwards;
      for (Index k = begin; k < end; ++k) heads_[k] = forwards += value(k);
      for (Index k = end - 1; k >= begin; --k) tails_[k] = backwards += value(k);
      wholes_[b] = forwards;
    }
    each_run([&](Cell* runs, Index near, Index far, Index step) {
      Cell sum;
      for (Index b = near; b != far + step; b += step) {
        runs[b] = sum;
        sum += wholes_[b];
      }
    });
    each_span(spans, [&](Span span) {
      Cell sum;
      if (is_short(span)) {
        for (Index k = span.first; k < span.last; ++k) sum += value(k);
      } else {
        for (const Cell* part : parts(span)) sum += *part;
      }
      sum.store(out.row(span.row) + from);
    });
  }

 private:
  static Cell take(Cell& cell) { return std::exchange(cell, {}); }

  static bool is_short(Span span) { return span.last <= (span.first / block + 1) * block; }

  std::array<Cell*, 4> parts(Span span) {
    const std::size_t low = span.first / block, high = (span.last - 1) / block;
    Cell* runs = &runs_[(std::bit_width(low ^ high) - 1) * blocks_];
    return {&tails_[span.first], runs + low, runs + high, &heads_[span.last - 1]};
  }

  // The spans are sorted by their ends, so their starts are scattered in memory and are prefetched.
  template <class Visit>
  void each_span(std::span<const Span> spans, Visit visit) {
    for (Index i = 0; i < std::ssize(spans); ++i) {
      prefetch(tails_.data() + spans[std::min(i + lookahead, std::ssize(spans) - 1)].first);
      visit(spans[i]);
    }
  }

  // visit(runs, near, far, step) for the blocks near, near + step … far, which lead away from one
  // meeting point. runs[b] stands for the blocks between that point and block b.
  template <class Visit>
  void each_run(Visit visit) {
    for (Index level = 0, size = 1; level < levels_; ++level, size *= 2) {
      Cell* runs = &runs_[level * blocks_];
      for (Index meeting = size; meeting < blocks_; meeting += 2 * size) {
        visit(runs, meeting - 1, meeting - size, -1);
        visit(runs, meeting, std::min(meeting + size, blocks_) - 1, 1);
      }
    }
  }

  Index n_times_, blocks_, levels_;
  Buffer<Cell> heads_, tails_, wholes_, runs_;
};

// work(parts, from) for each group of columns.
template <class Work>
void by_columns(Index n_times, Index columns, Work work) {
  with_lanes(columns, [&]<class Cell>(const Cell&) {
    Parts<Cell> parts(n_times);
    vectorised([&] { Cell::each_group(columns, [&](Index from) { work(parts, from); }); });
  });
}

}  // namespace

void sum_at_event_times(std::span<const Span> spans, Matrix x, Values factor, OutputMatrix out) {
  by_columns(out.rows, x.columns,
             [&](auto& parts, Index from) { parts.distribute(spans, x, factor, from, out); });
}

void sum_over_spans(std::span<const Span> spans, Matrix values, OutputMatrix out) {
  by_columns(values.rows, values.columns,
             [&](auto& parts, Index from) { parts.collect(spans, values, from, out); });
}

}  // namespace riskset::cox
