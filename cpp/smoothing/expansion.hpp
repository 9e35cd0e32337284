// Polynomial stand-ins for a Gaussian kernel between two boxes.
//
// For a source at offset s in a box `gap` cells after that of a target at offset t,
//   K((source − target) / bandwidth) ≈ Σ_l Σ_k s^l · coefficients[l][k] · t^k,
// by interpolation at Chebyshev nodes. `error` bounds the error of K and of its slope.
#pragma once

#include <array>
#include <vector>

#include "support/types.hpp"

namespace riskset::smoothing {

enum class Kernel {
  density,  // φ(z)
  later,    // Φ(z): sources after the target, the smoothed risk set
  earlier,  // Φ(−z): the transpose of `later`
};

double kernel_value(Kernel kernel, double z);
double kernel_slope(Kernel kernel, double z);
Kernel transpose(Kernel kernel);

struct Resolution {
  double width;  // of a cell, in bandwidths
  int cutoff;    // in cells; beyond it the kernel counts as 0 or 1
};
inline constexpr Resolution coarse{1.0, 8};
// Keeps its relative accuracy deep in the tails, for weights that span up to about e^±45.
inline constexpr Resolution fine{0.25, 64};

inline constexpr Index terms = 16;
struct alignas(64) Polynomial : std::array<double, terms> {};

struct Expansion {
  std::array<Polynomial, terms> coefficients;
  double error;
};

// Indexed by gap + cutoff. Built on first use.
const std::vector<Expansion>& expansions(Kernel kernel, Resolution resolution);

}  // namespace riskset::smoothing
