#pragma once

#include "ir/reduction.hpp"

// Reductions of floats that would otherwise need another first, and so a second pass. Each lasts as
// long as the program.
namespace headroom::trace {

struct OnePass {
  /// From a float to the values of one element.
  ir::FunctionRef element;
  ir::Reduction reduction;
};

/// The sum of the squared deviations from the mean.
const OnePass& squared_deviations(Dtype type);

const OnePass& log_sum_exp(Dtype type);

/// The sum of `exp(x - max(x))`, by which a softmax divides.
const OnePass& softmax_divisor(Dtype type);

}  // namespace headroom::trace
