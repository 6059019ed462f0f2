#pragma once

#include "ir/function.hpp"

namespace headroom::ir {

/// Folds constants, replaces variables by the values they are known to hold, shares repeated
/// instructions and drops unused ones; then fills in the digest and the weight.
/// Never changes a result, not even by a rounding.
Function simplify(const Function& function);

/// Leaves out the last cast of results to a narrow type, which storing them does anyway.
Function for_storing(Function function);

}  // namespace headroom::ir
