#pragma once

#include <cstdint>

namespace headroom {

/// Consecutive bytes of an array or a file.
struct Extent {
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
};

}  // namespace headroom
