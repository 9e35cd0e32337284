// The infinitesimal-jackknife variance of a step function, at every step, in linear time.
//
// Row i moves the jump at its last knot by own[i], and each jump k at which it is at risk by
// −exposure[i]·compensator[k]. With A_u the sum of those moves for unit u, up to a knot and within
// its stratum, the variance there is Σ_u A_u².
#pragma once

#include "cox/risk_sets.hpp"

namespace riskset::cox {

// `units` are below `unit_count`; if empty, each row is a unit. `out` has a place for each knot.
//
// A_u = a − b·G, with G the running compensator, and (a, b) changes only where one of the unit's
// rows enters or leaves. So Σa², Σab and Σb² are running sums of changes.
inline void jackknife_variance(const RiskSets& sets, Values own, Values exposure,
                               Values compensator, Codes units, Index unit_count, Output out) {
  struct Unit {
    double a = 0.0, b = 0.0;
    Index stratum = 0;
  };
  Buffer<Unit> states(units.empty() ? sets.rows() : unit_count);
  Index stratum = 0, knot = 0;
  double running = 0.0, aa = 0.0, ab = 0.0, bb = 0.0;
  const auto change = [&](Index i, double a, double b) {
    Unit& unit = states[units.empty() ? i : units[i]];
    const Unit before = unit.stratum == stratum ? unit : Unit{};
    unit = {before.a + a, before.b + b, stratum};
    aa += unit.a * unit.a - before.a * before.a;
    ab += unit.a * unit.b - before.a * before.b;
    bb += unit.b * unit.b - before.b * before.b;
  };
  sets.walk(
      [&] {
        ++stratum;
        running = aa = ab = bb = 0.0;
      },
      [&](Index i) { change(i, exposure[i] * running, exposure[i]); },
      [&](Index k) { running += compensator[knot = k]; },
      [&](Index i) {
        change(i, own[i] - exposure[i] * running, -exposure[i]);
        out[knot] = std::max(aa - 2 * running * ab + running * running * bb, 0.0);
      });
}

}  // namespace riskset::cox
