#pragma once

#include <vector>

#include "ir/function.hpp"

namespace headroom::ir {

/// Marks `by_shared_divisor` where a divisor depends only on these inputs, and the dividend does
/// not.
void mark_shared_divisors(Function& function, const std::vector<bool>& shared_inputs);

}  // namespace headroom::ir
