#pragma once

#include <headroom/distribution.hpp>

// Distributions over counts, integers and booleans. Parameters have NumPy's order and meaning.
namespace headroom {}  // namespace headroom
