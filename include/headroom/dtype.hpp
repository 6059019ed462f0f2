#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string_view>
#include <type_traits>

namespace headroom {

/// The type of an array's elements.
enum class Dtype : std::uint8_t {
  bool_,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
  float32,
  float64,
};
using enum Dtype;

/// NumPy's name for the type, such as "float32".
std::string_view name(Dtype dtype);

/// The bytes that one element takes.
std::size_t itemsize(Dtype dtype);

/// The type in which `a` and `b` meet. Throws for uint64 with a signed type.
Dtype promote_types(Dtype a, Dtype b);

std::ostream& operator<<(std::ostream& out, Dtype dtype);

/// A C++ type that has a `Dtype`.
template <class T>
concept Number = (std::integral<T> && sizeof(T) <= 8) || std::same_as<std::remove_cv_t<T>, float> ||
                 std::same_as<std::remove_cv_t<T>, double>;

template <Number T>
inline constexpr Dtype dtype_of = [] {
  if constexpr (std::same_as<std::remove_cv_t<T>, bool>) {
    return bool_;
  } else if constexpr (std::floating_point<T>) {
    return sizeof(T) == 4 ? float32 : float64;
  } else if constexpr (sizeof(T) <= 2) {
    constexpr bool byte = sizeof(T) == 1;
    return std::is_signed_v<T> ? (byte ? int8 : int16) : (byte ? uint8 : uint16);
  } else {
    constexpr bool word = sizeof(T) == 4;
    return std::is_signed_v<T> ? (word ? int32 : int64) : (word ? uint32 : uint64);
  }
}();

}  // namespace headroom
