#pragma once

#include <vector>

#include "trace/numerics.hpp"
#include "trace/value.hpp"

// Additions that keep what their rounding loses.
namespace headroom::trace {

/// Knuth's two-sum: the rounded sum, and exactly what the rounding lost.
inline std::vector<Value> two_sum(Value a, Value b) {
  const Value sum = a + b;
  const Value b_taken = sum - a;
  return {sum, (a - (sum - b_taken)) + (b - b_taken)};
}

inline Value finite_or_zero(Value x) { return select(is_finite(x), x, 0); }

/// Adds `x` to a total and the digits below it.
inline std::vector<Value> add_compensated(Value total, Value low, Value x) {
  const std::vector<Value> sum = two_sum(total, x);
  // Once the total is infinite the lost part is NaN, and must not spread.
  const Value below = finite_or_zero(low + sum[1]);
  // Moving what fits into the total keeps the low part small, however long the run.
  const Value high = sum[0] + below;
  return {high, finite_or_zero(below - (high - sum[0]))};
}

}  // namespace headroom::trace
