#pragma once

#include <headroom/distribution.hpp>

// Distributions over the real numbers. Parameters have NumPy's order and meaning.
namespace headroom {

struct Normal : Distribution {
  explicit Normal(Parameter mean = 0, Parameter sd = 1,
                  SourceLocation where = SourceLocation::here());
};

}  // namespace headroom
