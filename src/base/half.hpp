#pragma once

#include <bit>
#include <cstdint>

namespace headroom {

/// IEEE binary16, as it lies in memory. The conversions have no branches, so they vectorise.
struct Half {
  std::uint16_t bits = 0;

  /// Rounds to nearest, ties to even. A NaN keeps what fits of its payload, as in the hardware.
  static constexpr Half from(float value) {
    const auto all = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t magnitude = all & 0x7fff'ffffU;
    // Adding 0.5 lines the subnormal half up with the float's last bits, rounded by the hardware.
    const std::uint32_t subnormal =
        std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3f00'0000U;
    const std::uint32_t normal = (magnitude - rebias + 0xfffU + (magnitude >> 13 & 1U)) >> 13;
    std::uint32_t half = magnitude < 0x3880'0000U ? subnormal : normal;
    half = magnitude >= 0x4780'0000U ? 0x7c00U : half;
    half = magnitude > 0x7f80'0000U ? 0x7e00U | (magnitude >> 13 & 0x3ffU) : half;
    return {static_cast<std::uint16_t>(half | (all >> 16 & 0x8000U))};
  }

  [[nodiscard]] constexpr float value() const {
    const std::uint32_t magnitude = bits & 0x7fffU;
    const auto subnormal =
        std::bit_cast<std::uint32_t>(static_cast<float>(static_cast<int>(magnitude)) * 0x1p-24F);
    const std::uint32_t normal = (magnitude << 13) + (magnitude >= 0x7c00U ? 2 * rebias : rebias);
    return std::bit_cast<float>((magnitude < 0x400U ? subnormal : normal) | (bits & 0x8000U) << 16);
  }

  static constexpr std::uint32_t rebias = (127U - 15U) << 23;
};

}  // namespace headroom
