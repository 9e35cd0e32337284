// The design as the solver reads it: a (p × n) matrix with one covariate in each row, so that any
// subset of covariates is used without a copy.
#pragma once

#include "support/types.hpp"

namespace riskset::penalized {

using Members = std::span<const Index>;

// Row j of `columns` becomes column chosen[j] of x with weighted mean 0 and variance 1, and
// scales[j] its standard deviation. A constant column gives zeros and scale 0.
void standardise(Matrix x, Members chosen, Values weights, OutputMatrix columns, Output scales);

// out[m] = factor · columns[members[m]] · v
void project(Matrix columns, Members members, Values v, double factor, Output out);
// out += Σ coef[m] · columns[members[m]]
void combine(Matrix columns, Members members, Values coef, Output out);
// out(i, m) = columns(members[m], i)
void gather_rows(Matrix columns, Members members, OutputMatrix out);

}  // namespace riskset::penalized
