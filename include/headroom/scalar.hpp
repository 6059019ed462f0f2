#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <type_traits>

#include <headroom/dtype.hpp>

namespace headroom {

/// A host number at full precision. It takes the type of the value it meets.
class Scalar {
 public:
  template <Number T>
  constexpr Scalar(T value) {
    if constexpr (std::floating_point<T>) {
      held_as_ = float64;
      bits_ = std::bit_cast<std::uint64_t>(static_cast<double>(value));
    } else {
      held_as_ = std::same_as<T, bool> ? bool_ : std::is_signed_v<T> ? int64 : uint64;
      bits_ = static_cast<std::uint64_t>(+value);
    }
  }

  /// bool, int64, uint64 or float64.
  [[nodiscard]] constexpr Dtype held_as() const { return held_as_; }

  /// The value, converted as by `static_cast`.
  template <Number T>
  [[nodiscard]] constexpr T as() const {
    if (held_as_ == float64) return static_cast<T>(std::bit_cast<double>(bits_));
    if (held_as_ == int64) return static_cast<T>(static_cast<std::int64_t>(bits_));
    return static_cast<T>(bits_);
  }

 private:
  Dtype held_as_{};
  std::uint64_t bits_ = 0;
};

}  // namespace headroom
