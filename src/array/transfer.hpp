#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include <headroom/array.hpp>

#include "runtime/file_source.hpp"

namespace headroom {

/// A row-major array whose elements are read from `source` when first needed.
Array from_file(std::string_view operation, std::shared_ptr<const runtime::FileSource> source,
                const Shape& shape, Dtype dtype, Device device);

/// Evaluates `array`, and hands its bytes to `take` in row-major order, a few MiB at a time.
void read_in_pieces(const Array& array,
                    const std::function<void(std::span<const std::byte>)>& take);

}  // namespace headroom
