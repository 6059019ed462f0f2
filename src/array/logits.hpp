#pragma once

#include <optional>

#include <headroom/array.hpp>

#include "base/shape.hpp"

namespace headroom {

/// The `x` of `exp(x - max(x, axes))`, if that is all lazy, and the maximum lines up with the other
/// axes as the `kept` shape does.
std::optional<Array> logits_behind(const Array& exponentials, AxisSet axes, const Shape& kept);

}  // namespace headroom
