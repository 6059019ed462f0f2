#pragma once

#include "random/stream.hpp"

namespace headroom::random {

inline constexpr double max_poisson_rate = 0x1p62;

/// An int64. `rate` is a float32 or float64, from 0 to `max_poisson_rate`.
Var poisson(Stream& stream, const Var& rate);

}  // namespace headroom::random
