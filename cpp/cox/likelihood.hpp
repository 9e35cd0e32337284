// The Cox log partial likelihood (not divided by n) as a function of the linear predictor eta:
//
//   Σ_i w_i δ_i eta_i − Σ_k (W_k / d_k) Σ_{j < d_k} log(S_k − t_j E_k)
//
// At event time k, d_k events of positive weight have total weight W_k; S_k and E_k sum w·e^eta
// over the risk set and over those events; t_j is j / d_k for Efron and 0 for Breslow. A row of
// weight 0 is absent. Right-censored data take any finite eta; with late entry, a risk set more
// than e^690 below its stratum's largest risk gives −infinity.
//
// Call order: set_weights (optional), evaluate, differentiate, then any of the rest.
// An object holds its own working memory, so each thread needs its own.
#pragma once

#include <vector>

#include "cox/risk_sets.hpp"

namespace riskset::cox {

enum class Ties { efron, breslow };

class PartialLikelihood {
 public:
  PartialLikelihood(const RiskSets& risk_sets, Ties ties);

  // Empty weights are all 1. `time_weights` (>= 0) multiply each event time's whole term.
  void set_weights(Values weights, Values time_weights = {});
  double evaluate(Values eta);
  void differentiate();

  const RiskSets& risk_sets() const { return sets_; }
  double total_event_weight() const { return total_event_weight_; }
  // d/d eta: the weighted martingale residuals.
  Values gradient() const { return gradient_; }
  // Weighted expected numbers of events, an upper bound on the diagonal of −d²/d eta².
  Values expected() const { return expected_; }

  // out = −d²/dβ² for eta = x β, both triangles. `second_moments`, if given, receives
  // diag(xᵀ diag(expected) x): the scale of out's rounding error.
  void information(Matrix x, OutputMatrix out, Output second_moments = {}) const;
  // out = (−d²/d eta²) v, so that uᵀ out is the information between columns u and v.
  void curvature(Values v, Output out) const;

  // The baseline hazard's jump at each event time, for eta = 0. Needs only `evaluate`.
  void hazard(Output out) const;
  // The same jumps for use in curves, where a jump's square and its product with a risk must stay
  // finite. If every eta in a risk set is below −largest_log, the jump is computed as if the
  // largest of them were at that level.
  void capped_hazard(Output out, double largest_log = 300) const;
  // −d hazard_k / d S_k, which is also the jump's model-based variance.
  void hazard_variance(Output out) const;
  // Row k: −d hazard_k / dβ.
  void hazard_slopes(Matrix x, OutputMatrix out) const;
  // What each row's own event adds to the jump at its time: w_i · d hazard_k / d w_i, apart from
  // its part in S_k.
  void event_influence(Output out) const;
  // Row k: the mean of x that an event at event time k is compared with.
  void event_means(Matrix x, OutputMatrix out) const;
  // Row i: w_i times the score residual, so that the rows sum to the score.
  void score_residuals(Matrix x, OutputMatrix out) const;

 private:
  // For Efron's method, the means over j < d of products of t_j and u_j = S / (S − t_j E). For
  // example `tuu` is the mean of t_j·u_j². The defaults are the values for Breslow's method.
  struct EfronMeans {
    double u = 1, tu = 0, uu = 1, tuu = 0, ttuu = 0;
  };
  struct TiedEvents {
    RiskSets::Tie rows;
    int count;
    EfronMeans means;
  };

  void rescale_by_row(Values eta);
  double evaluate_ties();
  double shift_at(Index event_time) const;
  Values carry() const { return row_shifts_.empty() ? sets_.carry() : Values(shifted_carry_); }
  // Calls visit(k, A, B, means) for each event time, from the last to the first. A is the sum of
  // w·e^eta·x over the risk set, and B is that over its tied events.
  template <class Visit>
  void visit_moments(Matrix x, Visit visit) const;

  const RiskSets& sets_;
  Ties ties_;
  Buffer<double> weights_, event_weights_, event_totals_;
  double total_event_weight_ = 0.0;
  std::vector<TiedEvents> tied_;

  // Risks are w·e^(eta − shift): one shift for all rows unless their range would overflow.
  double shift_ = 0.0;
  std::vector<double> row_shifts_, shifted_carry_;
  Buffer<double> risk_, inverse_sums_, hazard_, expected_, gradient_;
};

template <class Visit>
void PartialLikelihood::visit_moments(Matrix x, Visit visit) const {
  std::vector<double> event_sum(x.columns), none(x.columns);
  auto tie = tied_.rbegin();
  sets_.visit_sums_at_risk(x, risk_, carry(), [&](Index k, const double* risk_sum) {
    if (tie == tied_.rend() || tie->rows.event_time != k) {
      return visit(k, risk_sum, none.data(), EfronMeans{});
    }
    std::fill(event_sum.begin(), event_sum.end(), 0.0);
    for (Index i = tie->rows.begin; i < tie->rows.end; ++i) {
      if (sets_.events()[i]) add_scaled(event_sum.data(), risk_[i], x.row(i), x.columns);
    }
    visit(k, risk_sum, event_sum.data(), (tie++)->means);
  });
}

}  // namespace riskset::cox
