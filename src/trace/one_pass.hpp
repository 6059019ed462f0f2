#pragma once

#include "ir/reduction.hpp"

// Reductions of floats that would otherwise need another first, and so a second pass. Each lasts as
// long as the program.
namespace headroom::trace {

/// The sum of the squared deviations from the mean.
const ir::Reduction& squared_deviations(Dtype type);

const ir::Reduction& log_sum_exp(Dtype type);

/// The sum of `exp(x - max(x))`, by which a softmax divides.
const ir::Reduction& softmax_divisor(Dtype type);

}  // namespace headroom::trace
