#pragma once

#include <array>
#include <cstdint>

// Philox4x32-10, from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3".
namespace headroom::ir {

inline constexpr int philox_rounds = 10;
inline constexpr std::array<std::uint32_t, 2> philox_multipliers{0xd251'1f53, 0xcd9e'8d57};
inline constexpr std::array<std::uint32_t, 2> philox_key_steps{0x9e37'79b9, 0xbb67'ae85};

/// The immediate of a `philox` whose counter is the same for elements 4n to 4n + 3.
inline constexpr std::uint64_t shared_by_neighbours = 1;

}  // namespace headroom::ir
