#pragma once

#include "ir/function.hpp"

namespace headroom::ir {

/// What is certain about an integer's lowest byte, which every integer cast keeps.
struct KnownBits {
  std::uint8_t zeros = 0;
  std::uint8_t ones = 0;

  [[nodiscard]] bool covers(Word mask) const { return (mask & ~(Word{zeros} | ones)) == 0; }
};

/// Looks only a few instructions back.
KnownBits known_bits(const Function& function, ValueId value, int depth = 6);

}  // namespace headroom::ir
