#include "cox/transitions.hpp"

#include <functional>
#include <numeric>

#include "support/interrupt.hpp"

namespace riskset::cox {
namespace {

// A subject or cluster is described by a vector (U, b): its influence on each of the S
// probabilities, and its exposure in each state. While none of its rows enters or leaves, event
// time k turns that into (U T_k − b C_k, b), where C_k is the compensator. This map is linear, so
// the maps of a run of event times can be multiplied once and then applied to many units.
class TransitionProducts {
 public:
  TransitionProducts(Matrix transitions, Matrix compensators, Index states)
      : states_(states), maps_(2 * transitions.flat().size()), ends_(transitions.rows) {
    std::iota(ends_.begin(), ends_.end(), 1);
    for (Index k = 0; k < transitions.rows; ++k) {
      std::ranges::copy(transitions.row_span(k), map(k));
      std::ranges::transform(compensators.row_span(k), map(k) + states * states, std::negate{});
    }
  }

  // Applies the map of the run that begins at event time k. Until `skip` has joined it to later
  // ones, that run is event time k alone.
  void apply(Index k, double* vector) {
    combine_rows(k, vector, 2 * states_);
    std::ranges::copy(sum_, vector);
  }

  // Takes the vector through the event times from `k` up to `end`, which must never fall between
  // calls. Runs are joined in pairs on the way, as in a union-find's path halving, to shorten later
  // trips.
  void skip(Index k, Index end, double* vector) {
    for (; k < end; k = ends_[k]) {
      if (ends_[k] < end) join(k, ends_[k]);
      apply(k, vector);
    }
  }

 private:
  // 2S × S: the rows that multiply U, above those that multiply b.
  double* map(Index k) { return maps_.data() + 2 * k * states_ * states_; }

  void combine_rows(Index k, const double* shares, Index count) {
    sum_.assign(states_, 0.0);
    for (Index i = 0; i < count; ++i) {
      add_scaled(sum_.data(), shares[i], map(k) + i * states_, states_);
    }
  }

  void join(Index first, Index second) {
    for (Index i = 0; i < 2 * states_; ++i) {
      double* row = map(first) + i * states_;
      combine_rows(second, row, states_);
      if (i >= states_) add_scaled(sum_.data(), 1.0, map(second) + i * states_, states_);
      std::ranges::copy(sum_, row);
    }
    ends_[first] = ends_[second];
  }

  Index states_;
  Buffer<double> maps_;
  std::vector<Index> ends_;
  std::vector<double> sum_;
};

}  // namespace

void propagate(Matrix transitions, Index states, Codes bounds, OutputMatrix values) {
  const Index width = values.columns / states;
  for (Index s = 0; s + 1 < std::ssize(bounds); ++s) {
    for (Index k = bounds[s] + 1; k < bounds[s + 1]; ++k) {
      for (Index i = 0; i < states; ++i) {
        for (Index j = 0; j < states; ++j) {
          add_scaled(values.row(k) + j * width, transitions(k, i * states + j),
                     values.row(k - 1) + i * width, width);
        }
      }
    }
  }
}

// `squares` is the sum of the outer products of the units' vectors. Each event time's linear map
// can be applied to that sum directly, so a unit's own vector is needed only when one of its rows
// enters or leaves.
void occupancy_variance(const RiskSets& sets, Matrix transitions, Matrix compensators, Index states,
                        const Moves& moves, Codes units, Index unit_count, Index state,
                        Output out) {
  const Index side = 2 * states;
  TransitionProducts products(transitions, compensators, states);
  std::vector<double> vectors(unit_count * side), squares(side * side);
  std::vector<Index> next_time_of(unit_count, -1);  // the first that each unit has yet to pass
  Index next_time = 0;
  std::vector<Index> members;  // of the current stratum

  const auto add = [&](double* vector, Index place, double amount) {
    for (Index j = 0; j < side; ++j) squares[place * side + j] += amount * vector[j];
    vector[place] += amount;
    for (Index j = 0; j < side; ++j) squares[j * side + place] += amount * vector[j];
  };
  const auto current_vector = [&](Index i) {
    double* vector = &vectors[units[i] * side];
    const Index since = std::exchange(next_time_of[units[i]], next_time);
    if (since < 0) members.push_back(units[i]);
    if (since >= 0) products.skip(since, next_time, vector);
    return vector;
  };
  sets.walk(
      [&] {
        for (const Index unit : std::exchange(members, {})) {
          next_time_of[unit] = -1;
          std::fill_n(&vectors[unit * side], side, 0.0);
        }
        std::ranges::fill(squares, 0.0);
      },
      [&](Index i) { add(current_vector(i), states + moves.from[i], moves.exposure[i]); },
      [&](Index k) {
        allow_interrupt(side * side * side);
        for (Index i = 0; i < side; ++i) products.apply(k, &squares[i * side]);
        for (Index i = 0; i < side; ++i) {
          for (Index j = 0; j < i; ++j) std::swap(squares[i * side + j], squares[j * side + i]);
        }
        for (Index i = 0; i < side; ++i) products.apply(k, &squares[i * side]);
        ++next_time;
      },
      [&](Index i) {
        double* vector = current_vector(i);
        add(vector, states + moves.from[i], -moves.exposure[i]);
        add(vector, moves.from[i], -moves.own[i]);
        add(vector, moves.to[i], moves.own[i]);
        out[next_time - 1] = std::max(squares[state * side + state], 0.0);
      });
}

}  // namespace riskset::cox
