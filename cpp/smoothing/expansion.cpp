#include "smoothing/expansion.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace riskset::smoothing {
namespace {

using Square = std::array<Polynomial, terms>;

double normal_density(double z) {
  return std::exp(-z * z / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
}

double chebyshev_angle(double index) { return std::numbers::pi * index / terms; }

// B A Bᵀ
Square change_basis(const Square& a, const Square& b) {
  Square half{}, whole{};
  for (Index i = 0; i < terms; ++i) {
    for (Index j = 0; j < terms; ++j) {
      for (Index k = 0; k < terms; ++k) half[i][k] += b[i][j] * a[j][k];
    }
    for (Index j = 0; j < terms; ++j) {
      for (Index k = 0; k < terms; ++k) whole[i][j] += half[i][k] * b[j][k];
    }
  }
  return whole;
}

Square nodes_to_chebyshev() {
  Square basis{};
  for (int k = 0; k < terms; ++k) {
    for (int j = 0; j < terms; ++j) {
      basis[k][j] = (k == 0 ? 1.0 : 2.0) / terms * std::cos(k * chebyshev_angle(j + 0.5));
    }
  }
  return basis;
}

Square chebyshev_to_powers() {
  Square basis{};
  basis[0][0] = basis[1][1] = 1;
  for (Index k = 2; k < terms; ++k) {
    for (Index power = 0; power <= k; ++power) {
      basis[power][k] = (power > 0 ? 2 * basis[power - 1][k - 1] : 0) - basis[power][k - 2];
    }
  }
  return basis;
}

// Interpolation errs most at the extrema of the first omitted Chebyshev polynomial.
double measure_error(const Square& coefficients, Kernel kernel, int gap, double width) {
  constexpr double margin = 4;
  double worst = 0;
  for (int i = 0; i <= terms; ++i) {
    const double s = std::cos(chebyshev_angle(i));
    Polynomial local{};
    for (Index l = terms - 1; l >= 0; --l) {
      for (Index k = 0; k < terms; ++k) local[k] = local[k] * s + coefficients[l][k];
    }
    for (int j = 0; j <= terms; ++j) {
      const double t = std::cos(chebyshev_angle(j)), z = (gap + (s - t) / 2) * width;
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
  // Two steps, because their product would amplify rounding errors.
  const Square to_chebyshev = nodes_to_chebyshev(), to_powers = chebyshev_to_powers();
  Polynomial nodes;
  for (int j = 0; j < terms; ++j) nodes[j] = std::cos(chebyshev_angle(j + 0.5));
  std::vector<Expansion> table;
  for (int gap = -resolution.reach; gap <= resolution.reach; ++gap) {
    // Where Φ is near 1, its complement is the one that rounds well.
    const bool near_one = kernel == Kernel::later ? gap > 0 : kernel == Kernel::earlier && gap < 0;
    Square values;
    for (Index i = 0; i < terms; ++i) {
      for (Index j = 0; j < terms; ++j) {
        const double z = (gap + (nodes[i] - nodes[j]) / 2) * resolution.width;
        values[i][j] = near_one ? -kernel_value(kernel, -z) : kernel_value(kernel, z);
      }
    }
    Square coefficients = change_basis(change_basis(values, to_chebyshev), to_powers);
    coefficients[0][0] += near_one;
    table.push_back({coefficients, measure_error(coefficients, kernel, gap, resolution.width)});
  }
  return table;
}

template <Kernel kernel>
const std::vector<Expansion>& stored(Resolution resolution) {
  if (resolution.reach == coarse.reach) {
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
