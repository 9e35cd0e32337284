// Weights placed at ranks 0 … size − 1, with Σ weight · sign(rank − its rank) in O(log size).
//
// Each node of this 8-way tree fills one cache line and holds, for each child, the weight to its
// left less the weight to its right. So an update is one vector addition a level and a query one
// load a level, with no branch that depends on the data.
#pragma once

#include <array>

#include "support/buffer.hpp"
#include "support/types.hpp"

namespace riskset::metrics {

class SignTree {
 public:
  void reset(Index size) {
    levels_ = 0;
    Index nodes = 0;
    do {
      size = (size + 7) / 8;
      level_start_[levels_++] = nodes;
      nodes += size;
    } while (size > 1);
    nodes_.assign(nodes, Node{});
    total_ = 0.0;
  }

  void add(Index rank, double weight) {
    static constexpr double signs[15] = {-1, -1, -1, -1, -1, -1, -1, 0, 1, 1, 1, 1, 1, 1, 1};
    total_ += weight;
    for (int level = 0; level < levels_; ++level, rank >>= 3) {
      double* children = nodes_[level_start_[level] + (rank >> 3)].children;
      const double* sign = signs + 7 - (rank & 7);
#pragma omp simd
      for (int child = 0; child < 8; ++child) children[child] += weight * sign[child];
    }
  }

  double below_less_above(Index rank) const {
    double sum = 0.0;
    for (int level = 0; level < levels_; ++level, rank >>= 3) {
      sum += nodes_[level_start_[level] + (rank >> 3)].children[rank & 7];
    }
    return sum;
  }

  // Only the two lowest levels outgrow the cache.
  void prefetch(Index rank) const {
    riskset::prefetch(&nodes_[rank >> 3]);
    if (levels_ > 1) riskset::prefetch(&nodes_[level_start_[1] + (rank >> 6)]);
  }

  double total() const { return total_; }

 private:
  struct alignas(64) Node {
    double children[8];
  };
  Buffer<Node> nodes_;
  std::array<Index, 22> level_start_{};
  int levels_ = 0;
  double total_ = 0.0;
};

}  // namespace riskset::metrics
