#pragma once

#include <cstdint>

#include "ir/kernel.hpp"

namespace headroom::test {

/// All that a back end needs to know of a kernel whose source is written by hand.
inline ir::Kernel with_groups_of(int threads) {
  ir::Kernel kernel;
  kernel.skeleton.group_size = static_cast<std::uint16_t>(threads);
  return kernel;
}

}  // namespace headroom::test
