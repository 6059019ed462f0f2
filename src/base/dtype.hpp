#pragma once

#include <cstdint>

#include <headroom/dtype.hpp>

namespace headroom {

/// Ordered: a value may be assigned to its own kind or a higher one.
enum class Kind : std::uint8_t { boolean, integer, floating };

constexpr bool is_float(Dtype dtype) { return dtype >= float16; }
constexpr bool is_signed_integer(Dtype dtype) { return dtype >= int8 && dtype <= int64; }
constexpr bool is_unsigned_integer(Dtype dtype) { return dtype >= uint8 && dtype <= uint64; }
constexpr bool is_integer(Dtype dtype) { return dtype >= int8 && dtype <= uint64; }

constexpr Kind kind_of(Dtype dtype) {
  if (is_float(dtype)) return Kind::floating;
  return dtype == bool_ ? Kind::boolean : Kind::integer;
}

/// The type that a host number of this kind takes when it meets nothing as high.
constexpr Dtype default_dtype(Kind kind) {
  if (kind == Kind::floating) return float32;
  return kind == Kind::boolean ? bool_ : int64;
}

/// The type of `exp(x)` and `mean(x)`.
constexpr Dtype floating(Dtype dtype) { return is_float(dtype) ? dtype : float32; }

/// The type that devices compute in: none has arithmetic narrower than 32 bits.
constexpr Dtype widened(Dtype dtype) {
  if (dtype == int8 || dtype == int16) return int32;
  if (dtype == uint8 || dtype == uint16) return uint32;
  return dtype == float16 ? float32 : dtype;
}

/// The same as a number, since booleans have no arithmetic.
constexpr Dtype wide_number(Dtype dtype) { return dtype == bool_ ? int32 : widened(dtype); }

inline int bit_width(Dtype dtype) { return static_cast<int>(itemsize(dtype)) * 8; }

/// The integer type of `bytes` bytes.
Dtype integer_dtype(std::size_t bytes, bool is_signed);

}  // namespace headroom
