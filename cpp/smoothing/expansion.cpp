#include "smoothing/expansion.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "support/vector_math.hpp"

namespace riskset::smoothing {
namespace {

using Square = std::array<Polynomial, terms>;

double normal_density(double z) {
  return std::exp(-z * z / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
}

// Taylor terms that are folded into the `terms` kept.
constexpr Index series_terms = 28;

// Row m interpolates x^m at the Chebyshev nodes: it is x^m modulo the polynomial with those roots.
std::array<Polynomial, series_terms> interpolated_powers() {
  std::array<double, terms + 1> previous{1}, chebyshev{0, 1};
  for (Index degree = 2; degree <= terms; ++degree) {
    for (Index k = 0; k <= degree; ++k) previous[k] = (k ? 2 * chebyshev[k - 1] : 0) - previous[k];
    std::swap(previous, chebyshev);
  }
  std::array<Polynomial, series_terms> powers{};
  powers[0][0] = 1;
  for (Index m = 1; m < series_terms; ++m) {
    const double overflow = powers[m - 1][terms - 1] / chebyshev[terms];
    for (Index k = 0; k < terms; ++k) {
      powers[m][k] = (k ? powers[m - 1][k - 1] : 0) - overflow * chebyshev[k];
    }
  }
  return powers;
}

// From the Taylor series, since rounding in sampled values would spoil the slopes.
Square interpolate(Kernel kernel, int gap, double width) {
  static const std::array<Polynomial, series_terms> powers = interpolated_powers();
  const double z = gap * width;
  std::array<double, 2 * series_terms> derivative{kernel_value(kernel, z), kernel_slope(kernel, z)};
  const Index lag = kernel == Kernel::density ? 1 : 2;  // Hermite's recurrence
  for (Index m = 2; m < std::ssize(derivative); ++m) {
    derivative[m] = -z * derivative[m - 1] - static_cast<double>(m - lag) * derivative[m - 2];
  }
  std::array<double, series_terms> step{1};
  for (int m = 1; m < series_terms; ++m) step[m] = step[m - 1] * width / 2 / m;

  Square coefficients{};
  for (Index source = 0; source < series_terms; ++source) {
    Polynomial in_target{};
    for (Index target = 0; target < series_terms; ++target) {
      const double term = derivative[source + target] * step[source] * step[target];
      add_scaled(in_target.data(), target % 2 ? -term : term, powers[target].data(), terms);
    }
    for (Index l = 0; l < terms; ++l) {
      add_scaled(coefficients[l].data(), powers[source][l], in_target.data(), terms);
    }
  }
  return coefficients;
}

// Interpolation errs most at the extrema of the first omitted Chebyshev polynomial.
double measure_error(const Square& coefficients, Kernel kernel, int gap, double width) {
  constexpr double margin = 4;
  std::array<double, terms + 1> extrema;
  for (int i = 0; i <= terms; ++i) extrema[i] = std::cos(std::numbers::pi * i / terms);
  double worst = 0;
  for (const double s : extrema) {
    Polynomial local{};
    for (Index l = terms - 1; l >= 0; --l) {
      for (Index k = 0; k < terms; ++k) local[k] = local[k] * s + coefficients[l][k];
    }
    for (const double t : extrema) {
      const double z = (gap + (s - t) / 2) * width;
      double value = 0, slope = 0;
      for (Index k = terms - 1; k >= 0; --k) {
        slope = slope * t + value;
        value = value * t + local[k];
      }
      worst = std::max({worst, std::abs(value - kernel_value(kernel, z)),
                        std::abs(slope * 2 / width + kernel_slope(kernel, z))});
    }
  }
  return margin * worst;
}

std::vector<Expansion> tabulate(Kernel kernel, Resolution resolution) {
  std::vector<Expansion> table;
  for (int gap = -resolution.cutoff; gap <= resolution.cutoff; ++gap) {
    const Square coefficients = interpolate(kernel, gap, resolution.width);
    table.push_back({coefficients, measure_error(coefficients, kernel, gap, resolution.width)});
  }
  return table;
}

template <Kernel kernel>
const std::vector<Expansion>& stored(Resolution resolution) {
  if (resolution.cutoff == coarse.cutoff) {
    static const std::vector<Expansion> table = tabulate(kernel, coarse);
    return table;
  }
  static const std::vector<Expansion> table = tabulate(kernel, fine);
  return table;
}

}  // namespace

double kernel_value(Kernel kernel, double z) {
  if (kernel == Kernel::density) return normal_density(z);
  return std::erfc((kernel == Kernel::later ? -z : z) / std::numbers::sqrt2) / 2;
}

double kernel_slope(Kernel kernel, double z) {
  return normal_density(z) * (kernel == Kernel::density ? -z : kernel == Kernel::later ? 1 : -1);
}

Kernel transpose(Kernel kernel) {
  if (kernel == Kernel::density) return kernel;
  return kernel == Kernel::later ? Kernel::earlier : Kernel::later;
}

const std::vector<Expansion>& expansions(Kernel kernel, Resolution resolution) {
  if (kernel == Kernel::density) return stored<Kernel::density>(resolution);
  if (kernel == Kernel::later) return stored<Kernel::later>(resolution);
  return stored<Kernel::earlier>(resolution);
}

}  // namespace riskset::smoothing
