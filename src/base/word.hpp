#pragma once

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

#include <headroom/scalar.hpp>

#include "base/dtype.hpp"
#include "base/half.hpp"

namespace headroom {

/// One value of any type, as kernels and their parameters hold it: integers extended to 64 bits,
/// float32 in the low half, and float16 as the float32 of the same value.
using Word = std::uint64_t;

template <class T>
constexpr Word to_word(T value) {
  if constexpr (std::same_as<T, Half>) {
    return to_word(value.value());
  } else if constexpr (std::same_as<T, float>) {
    return std::bit_cast<std::uint32_t>(value);
  } else if constexpr (std::same_as<T, double>) {
    return std::bit_cast<Word>(value);
  } else {
    return static_cast<Word>(+value);
  }
}

template <class T>
constexpr T from_word(Word word) {
  if constexpr (std::same_as<T, Half>) {
    return Half::from(from_word<float>(word));
  } else if constexpr (std::same_as<T, float>) {
    return std::bit_cast<float>(static_cast<std::uint32_t>(word));
  } else if constexpr (std::same_as<T, double>) {
    return std::bit_cast<double>(word);
  } else {
    return static_cast<T>(word);
  }
}

/// Calls `visit(T{})` with the type that devices compute `dtype` in. Booleans are int32, 0 or 1.
template <class Visitor>
decltype(auto) with_computed_type(Dtype dtype, Visitor visit) {
  switch (widened(dtype)) {
    case uint32: return visit(std::uint32_t{});
    case int64: return visit(std::int64_t{});
    case uint64: return visit(std::uint64_t{});
    case float32: return visit(float{});
    case float64: return visit(double{});
    default: return visit(std::int32_t{});
  }
}

/// Calls `visit(T{})` with the type that `dtype` has in memory.
template <class Visitor>
decltype(auto) with_stored_type(Dtype dtype, Visitor visit) {
  switch (dtype) {
    case bool_:
    case uint8: return visit(std::uint8_t{});
    case int8: return visit(std::int8_t{});
    case int16: return visit(std::int16_t{});
    case uint16: return visit(std::uint16_t{});
    case float16: return visit(Half{});
    default: return with_computed_type(dtype, visit);
  }
}

/// As `astype` does: integers wrap, floats round once, and saturate into integers with NaN as 0.
Word convert(Word word, Dtype from, Dtype to);
Word convert(Scalar number, Dtype to);

/// The same, but throws for an integer that the integer type `to` cannot hold.
Word convert_checked(std::string_view operation, Scalar number, Dtype to);

Scalar to_scalar(Word word, Dtype dtype);
std::string to_string(Scalar number);

/// The extreme values of a type. For floats, the infinities.
Word lowest(Dtype dtype);
Word highest(Dtype dtype);

/// Element `index` of packed elements.
Word load_word(const std::byte* elements, std::size_t index, Dtype dtype);
void store_word(std::byte* elements, std::size_t index, Dtype dtype, Word word);

}  // namespace headroom
