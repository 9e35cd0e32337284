#include "cox/jackknife.hpp"

namespace riskset::cox {
namespace {

// A sum that keeps what rounding takes, so that a huge term can leave it again.
struct CompensatedSum {
  double high = 0.0, low = 0.0;

  void add(double term) {
    const double sum = high + term, taken = sum - high;
    low += (high - (sum - taken)) + (term - taken);
    high = sum;
  }
  double value() const { return high + low; }
  double since(CompensatedSum before) const { return (high - before.high) + (low - before.low); }
};

// As it stood when one of its rows last entered or left.
struct Unit {
  double influence = 0.0;
  CompensatedSum exposure, compensator;
  std::int32_t next_knot = 0, stratum = 0;
};

}  // namespace

// With b_u a unit's exposure, a knot's compensator c adds c²·Σb² − 2c·ΣAb to ΣA², and −c·Σb² to
// ΣAb. Exposures can differ by many orders of magnitude, so Σb² is summed over the spans in which
// each b holds: what a running sum kept of the large ones would swamp the small.
void jackknife_variance(const RiskSets& sets, Values own, Values exposure, Values compensator,
                        Codes units, Index unit_count, Output out) {
  const Index knots = sets.knots();
  Buffer<Unit> states(units.empty() ? sets.rows() : unit_count);
  Buffer<Span> spans;
  Buffer<double> squares, cross_changes(knots + 1);
  spans.reserve(sets.rows());
  squares.reserve(sets.rows());
  std::vector<Index> bounds;
  std::int32_t next_knot = 0;
  CompensatedSum running;

  // Returns the change in A².
  const auto change = [&](Index i, double added_influence, double added_exposure) {
    const auto stratum = static_cast<std::int32_t>(bounds.size());
    Unit& unit = states[units.empty() ? i : units[i]];
    if (unit.stratum != stratum) unit = {0.0, {}, running, next_knot, stratum};
    const double b = unit.exposure.value(),
                 a = unit.influence - b * running.since(unit.compensator);
    if (unit.next_knot < next_knot) {
      spans.push_back({static_cast<std::int32_t>(spans.size()), unit.next_knot, next_knot});
      squares.push_back(b * b);
    }
    unit.exposure.add(added_exposure);
    unit = {a + added_influence, unit.exposure, running, next_knot, stratum};
    cross_changes[next_knot] += unit.influence * unit.exposure.value() - a * b;
    return added_influence * (2 * a + added_influence);
  };
  sets.walk(
      [&] {
        bounds.push_back(next_knot);
        cross_changes[next_knot] = 0.0;
        running = {};
      },
      [&](Index i) { change(i, 0.0, exposure[i]); },
      [&](Index k) {
        running.add(compensator[k]);
        out[k] = 0.0;
        ++next_knot;
      },
      [&](Index i) { out[next_knot - 1] += change(i, own[i], -exposure[i]); });
  bounds.push_back(knots);

  states = Buffer<Unit>();  // its memory serves the sums below
  Buffer<double> square_sums(knots);
  sum_at_knots(spans, {squares.data(), std::ssize(squares), 1}, {}, {square_sums.data(), knots, 1});
  for (Index s = 0; s + 1 < std::ssize(bounds); ++s) {
    double variance = 0.0, cross = 0.0;
    for (Index k = bounds[s]; k < bounds[s + 1]; ++k) {
      const double c = compensator[k], fall = c * square_sums[k];
      cross += cross_changes[k];
      variance += out[k] + c * (fall - 2 * cross);
      cross -= fall;
      out[k] = std::max(variance, 0.0);
    }
  }
}

}  // namespace riskset::cox
