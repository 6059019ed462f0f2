#pragma once

#include <cstdint>
#include <string_view>

#include <headroom/array.hpp>

namespace headroom {

/// Adds up `values` into `bins` rows, by the integer `indices`. The shape of `values` is that of
/// `indices`, then that of a row. Values whose index is no row are left out.
///
/// Floats give float32 or float64, and anything else wraps as a uint64. The result is lazy, but the
/// pass over the operands, which fuse and stream, is not.
Array bin_sums(std::string_view operation, std::int64_t bins, const Array& indices,
               const Array& values);

/// The same for a value of 1 at each index, as int64.
Array bin_counts(std::string_view operation, std::int64_t bins, const Array& indices);

/// Lazy signed indices that fail, in the name of `operation`, unless they are from 0 to `bins - 1`.
/// They may be stored before they are used, and one that has failed then holds anything.
Array checked_bins(std::string_view operation, const Array& indices, std::int64_t bins);

}  // namespace headroom
