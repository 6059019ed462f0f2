#include "schedule/liveness.hpp"

#include <algorithm>
#include <iterator>
#include <map>

namespace headroom::schedule {

SharedBuffers share_buffers(std::span<const Lifetime> lifetimes) {
  SharedBuffers shared;
  std::multimap<std::size_t, std::size_t> busy_until;
  std::multimap<std::uint64_t, std::size_t> free_by_size;
  for (const Lifetime& need : lifetimes) {
    while (!busy_until.empty() && busy_until.begin()->first < need.first_step) {
      const std::size_t buffer = busy_until.extract(busy_until.begin()).mapped();
      free_by_size.emplace(shared.sizes[buffer], buffer);
    }
    // The smallest that is large enough, or else the largest, which grows. A small need does not
    // take a much larger buffer, since the next large one would then want another.
    auto fit = free_by_size.lower_bound(need.bytes);
    if (fit == free_by_size.end() || fit->first / 4 > need.bytes)
      fit = fit == free_by_size.begin() ? free_by_size.end() : std::prev(fit);
    std::size_t buffer = shared.sizes.size();
    if (fit == free_by_size.end()) {
      shared.sizes.push_back(0);
    } else {
      buffer = free_by_size.extract(fit).mapped();
    }
    shared.sizes[buffer] = std::max(shared.sizes[buffer], need.bytes);
    shared.chosen.push_back(buffer);
    busy_until.emplace(need.last_step, buffer);
  }
  return shared;
}

}  // namespace headroom::schedule
