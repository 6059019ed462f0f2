#pragma once

#include <cstdint>

#include <headroom/array.hpp>
#include <headroom/scalar.hpp>

// Ascending order as NumPy has it: NaN comes last, and the two zeros are equal.
namespace headroom {

/// Sorts along one axis. A long row needs room for two more copies of itself.
Array sort(const Array& x, int axis = -1);

/// The int64 positions that would sort each row. Stable: equal elements keep their order.
Array argsort(const Array& x, int axis = -1);

/// Whether a value goes before or after the elements that equal it.
enum class Side : std::uint8_t { left, right };

/// The int64 position at which each value would be inserted to keep a 1-D array sorted. Lazy, and
/// fuses with the work on the values and on the result.
Array searchsorted(const Array& sorted, const Array& values, Side side = Side::left);
Array searchsorted(const Array& sorted, Scalar value, Side side = Side::left);

}  // namespace headroom
