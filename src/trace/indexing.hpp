#pragma once

#include <cstddef>

#include "ir/function.hpp"

// Functions for the views that strides alone cannot express.
namespace headroom::trace {

/// (flat index, offset, then a length and a stride for each axis, last first) -> the flat index
/// that a view takes that element from. All are int64.
const ir::FunctionRef& reindex_function(std::size_t rank);

/// (buffer, index) -> element
const ir::FunctionRef& gather_function(Dtype type);

}  // namespace headroom::trace
