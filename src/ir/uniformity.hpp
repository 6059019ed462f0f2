#pragma once

#include <cstdint>
#include <vector>

#include "ir/function.hpp"

namespace headroom::ir {

/// How far a value differs, from least to most.
enum class Variation : std::uint8_t {
  invariant,  ///< The same throughout a launch.
  uniform,    ///< The same in all elements that run in lock step, such as a loop's counter.
  varying,
};

/// For each instruction; for an `assign`, that of its variable. `invariant_inputs` may be short.
std::vector<Variation> find_variation(const Function& function,
                                      const std::vector<bool>& invariant_inputs);

}  // namespace headroom::ir
