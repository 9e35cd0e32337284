// Two sets of weights placed at ranks 0 … size − 1, with Σ weight · sign(rank − its rank) of each
// in O(log size).
//
// A node of this 8-way tree holds, for each set and child, the weight to the child's left less the
// weight to its right. So an update is one vector addition a level and a query one load a level,
// with no branch that depends on the data.
#pragma once

#include <algorithm>
#include <array>

#include "support/buffer.hpp"
#include "support/types.hpp"

namespace riskset::metrics {

class SignTree {
 public:
  using Pair = std::array<double, 2>;

  void reset(Index size) {
    levels_ = 0;
    Index nodes = 0;
    do {
      size = (size + 7) / 8;
      level_start_[levels_++] = nodes;
      nodes += size;
    } while (size > 1);
    nodes_.assign(nodes, Node{});
    total_ = {};
  }

  // Adds `weights` at `rank`, and returns what lay below it less what lay above.
  Pair add(Index rank, Pair weights) {
    static constexpr double signs[15] = {-1, -1, -1, -1, -1, -1, -1, 0, 1, 1, 1, 1, 1, 1, 1};
    const double first = weights[0], second = weights[1];
    total_[0] += first;
    total_[1] += second;
    Pair sums{};
    for (int level = 0, levels = levels_; level < levels; ++level, rank >>= 3) {
      Node& node = nodes_[level_start_[level] + (rank >> 3)];
      const double* sign = signs + 7 - (rank & 7);
      sums[0] += node.first[rank & 7];
      sums[1] += node.second[rank & 7];
#pragma omp simd
      for (int child = 0; child < 8; ++child) {
        node.first[child] += first * sign[child];
        node.second[child] += second * sign[child];
      }
    }
    return sums;
  }

  Pair below_less_above(Index rank) const {
    Pair sums{};
    for (int level = 0; level < levels_; ++level, rank >>= 3) {
      const Node& node = nodes_[level_start_[level] + (rank >> 3)];
      sums[0] += node.first[rank & 7];
      sums[1] += node.second[rank & 7];
    }
    return sums;
  }

  // Only the two lowest levels outgrow the cache.
  void prefetch(Index rank) const {
    for (int level = 0; level < std::min(levels_, 2); ++level) {
      const Node& node = nodes_[level_start_[level] + (rank >>= 3)];
      riskset::prefetch(node.first);
      riskset::prefetch(node.second);
    }
  }

  Pair total() const { return total_; }

 private:
  struct alignas(128) Node {
    double first[8], second[8];
  };
  Buffer<Node> nodes_;
  std::array<Index, 22> level_start_{};
  int levels_ = 0;
  Pair total_{};
};

}  // namespace riskset::metrics
