#include "cox/jackknife.hpp"

namespace riskset::cox {
namespace {

// A sum that tracks its own rounding error, so that the small terms survive when a huge term is
// added and later subtracted.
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

// A unit's state at the last time that one of its rows entered or left the risk set.
struct Unit {
  double influence = 0.0;
  CompensatedSum exposure, compensator;
  std::int32_t next_time = 0, stratum = 0;
};

}  // namespace

// Let b_u be the total exposure of unit u's rows at risk. An event time with compensator c changes
// each A_u by −c·b_u, so it adds c²·Σb² − 2c·ΣAb to ΣA², and −c·Σb² to ΣAb. Only these totals need
// updating at each time. Exposures can differ by many orders of magnitude, and the rounding error
// left by the large ones would swamp the small in a running sum. So Σb² is summed over the spans in
// which each b is constant.
void jackknife_variance(const RiskSets& sets, Values own, Values exposure, Values compensator,
                        Codes units, Index unit_count, Output out) {
  const Index n_times = sets.event_times();
  Buffer<Unit> states(units.empty() ? sets.rows() : unit_count);
  Buffer<Span> spans;
  Buffer<double> squares, cross_changes(n_times + 1);
  spans.reserve(sets.rows());
  squares.reserve(sets.rows());
  std::vector<Index> bounds;
  std::int32_t next_time = 0;
  CompensatedSum running;

  // Brings row i's unit up to date, adds to its influence and exposure, and returns the change in
  // A².
  const auto change = [&](Index i, double added_influence, double added_exposure) {
    const auto stratum = static_cast<std::int32_t>(bounds.size());
    Unit& unit = states[units.empty() ? i : units[i]];
    if (unit.stratum != stratum) unit = {0.0, {}, running, next_time, stratum};
    const double b = unit.exposure.value(),
                 a = unit.influence - b * running.since(unit.compensator);
    if (unit.next_time < next_time) {
      spans.push_back({static_cast<std::int32_t>(spans.size()), unit.next_time, next_time});
      squares.push_back(b * b);
    }
    unit.exposure.add(added_exposure);
    unit = {a + added_influence, unit.exposure, running, next_time, stratum};
    cross_changes[next_time] += unit.influence * unit.exposure.value() - a * b;
    return added_influence * (2 * a + added_influence);
  };
  sets.walk(
      [&] {
        bounds.push_back(next_time);
        cross_changes[next_time] = 0.0;
        running = {};
      },
      [&](Index i) { change(i, 0.0, exposure[i]); },
      [&](Index k) {
        running.add(compensator[k]);
        out[k] = 0.0;
        ++next_time;
      },
      [&](Index i) { out[next_time - 1] += change(i, own[i], -exposure[i]); });
  bounds.push_back(n_times);

  states = Buffer<Unit>();  // its memory serves the sums below
  Buffer<double> square_sums(n_times);
  sum_at_event_times(spans, {squares.data(), std::ssize(squares), 1}, {},
                     {square_sums.data(), n_times, 1});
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
