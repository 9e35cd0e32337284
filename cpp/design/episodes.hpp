// Follow-up cut into episodes at given times.
#pragma once

#include <cmath>

#include "support/buffer.hpp"
#include "support/search.hpp"

namespace riskset::design {

// Row i is followed over (entry[i], stop[i]]. One with a missing time stays whole.
class Episodes {
 public:
  // `cuts` ascend.
  Episodes(Values entry, Values stop, Values cuts)
      : entry_(entry), stop_(stop), cuts_(cuts), first_(entry.size()), last_(entry.size()) {
    // A cut this close to either end of a row would leave an episode of no length.
    const auto margin = [](double time) { return 1.5e-8 * std::abs(time) + 1e-300; };
    Buffer<double> inside(entry.size());
    for (Index i = 0; i < std::ssize(entry); ++i) inside[i] = entry[i] + margin(entry[i]);
    locate(cuts, 0, std::ssize(cuts), inside, first_.data());
    for (Index i = 0; i < std::ssize(entry); ++i) inside[i] = stop[i] - margin(stop[i]);
    locate(cuts, 0, std::ssize(cuts), inside, last_.data());
    for (Index i = 0; i < std::ssize(entry); ++i) {
      last_[i] = std::isnan(entry[i]) ? first_[i] : std::max(first_[i], last_[i]);
      count_ += last_[i] - first_[i] + 1;
    }
  }

  Index count() const { return count_; }

  // visit(place, row, number of cuts passed, start, stop, whether it is the row's last).
  template <class Visit>
  void each(Visit visit) const {
    for (Index i = 0, place = 0; i < std::ssize(entry_); ++i) {
      double start = entry_[i];
      for (Index k = first_[i]; k < last_[i]; start = cuts_[k++]) {
        visit(place++, i, k, start, cuts_[k], false);
      }
      visit(place++, i, last_[i], start, stop_[i], true);
    }
  }

 private:
  Values entry_, stop_, cuts_;
  Buffer<Index> first_, last_;
  Index count_ = 0;
};

}  // namespace riskset::design
