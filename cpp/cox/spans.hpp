// Risk-set sums for rows with delayed entry, each of which is at risk over a span of consecutive
// event times. They take linear time, and use additions alone, so that nothing cancels.
//
// The event times are divided into blocks of 32. A span within one block is summed directly. A
// longer span is split into four parts whose sums are tabulated: the tail of its first block, the
// head of its last block, and two runs of whole blocks in between. The two runs meet at the block
// whose number is divisible by the highest power of 2, so the table of runs needs only one row for
// each power. This structure is known as a disjoint sparse table.
#pragma once

#include "support/types.hpp"

namespace riskset::cox {

// A row, and the event times [first, last) at which it is at risk.
struct Span {
  std::int32_t row, first, last;
};

// out[k] = Σ factor[i]·x_i over the spans that hold k. `factor` may be empty, for 1.
void sum_at_event_times(std::span<const Span> spans, Matrix x, Values factor, OutputMatrix out);

// out[i] = Σ values[k] over the span of row i. Rows without a span are left alone.
void sum_over_spans(std::span<const Span> spans, Matrix values, OutputMatrix out);

}  // namespace riskset::cox
