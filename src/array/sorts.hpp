#pragma once

#include <cstdint>
#include <string_view>

#include <headroom/array.hpp>

#include "exec/sorting.hpp"

// The ways to sort along the last axis. All are stable, and so give the same bits.
namespace headroom {

enum class Wanted : std::uint8_t { values, positions };

/// For rows of any length.
Array radix_sort(std::string_view operation, Array rows, Wanted wanted);

Array comparison_sort(std::string_view operation, Array rows, Wanted wanted);
/// Whether that can take these rows, and is the quicker.
bool suits_comparison_sort(const Array& rows, Wanted wanted);

/// The most memory that either sort takes for each element, besides its input.
std::uint64_t sort_working_bytes(Dtype keys, Dtype result);

/// Its bits, stored in one buffer.
exec::Column column_of(std::string_view operation, const Array& x);

}  // namespace headroom
