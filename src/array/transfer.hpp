#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string_view>

#include <headroom/array.hpp>

#include "runtime/backing.hpp"

namespace headroom {

/// A row-major array whose elements are read from `source` when first needed.
Array from_file(std::string_view operation, runtime::BackingRef source, const Shape& shape,
                Dtype dtype, Device device);

/// Evaluates `array` into a sink, holding no more of it at a time than there is room for.
void deliver(const Array& array, runtime::Sink& sink);

/// Evaluates `array`, and hands its bytes to `take` in row-major order, a few MiB at a time.
/// The calls may come from other threads, one at a time.
void read_in_pieces(const Array& array,
                    const std::function<void(std::span<const std::byte>)>& take);

}  // namespace headroom
