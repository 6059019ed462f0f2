#pragma once

#include <cstdint>
#include <functional>

#include "array/element_kernel.hpp"

namespace headroom {

/// `trace::count_leading` among `count` numbers, in the form that suits a search for each of
/// `values`.
Var count_leading(ElementKernel& kernel, std::int64_t count, const Array& values,
                  const std::function<Var(const Var&)>& passes);

}  // namespace headroom
