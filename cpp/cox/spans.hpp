// Sums over spans of knots, in both directions, in linear time and by additions alone.
//
// Knots lie in blocks. A span that leaves its first block is that block's tail, its last block's
// head, and two runs of whole blocks that meet at the roundest block number between them. Each
// level of roundness has a row in a table of such runs. Other spans are summed knot by knot.
#pragma once

#include "support/types.hpp"

namespace riskset::cox {

// The knots [first, last) of a row.
struct Span {
  std::int32_t row, first, last;
};

// out[k] = Σ factor[i]·x_i over the spans that hold k. `factor` may be empty, for 1.
void sum_at_knots(std::span<const Span> spans, Matrix x, Values factor, OutputMatrix out);

// out[i] = Σ values[k] over the span of row i. Rows without a span are left alone.
void sum_over_spans(std::span<const Span> spans, Matrix values, OutputMatrix out);

}  // namespace riskset::cox
