#pragma once

#include "random/precise.hpp"

namespace headroom::random {

/// An int64, as is `n`.
Var binomial(Stream& stream, const Var& n, const Chance& chance);

}  // namespace headroom::random
