#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace headroom::schedule {

/// A need for a buffer, from the start of one step to the end of another.
struct Lifetime {
  std::uint64_t bytes = 0;
  std::size_t first_step = 0;
  std::size_t last_step = 0;
};

struct SharedBuffers {
  std::vector<std::uint64_t> sizes;
  /// For each lifetime, its place in `sizes`.
  std::vector<std::size_t> chosen;
};

/// Lets lifetimes that do not overlap share buffers. They are in the order of their first steps.
SharedBuffers share_buffers(std::span<const Lifetime> lifetimes);

}  // namespace headroom::schedule
