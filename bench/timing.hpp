#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <vector>

#include <headroom/headroom.hpp>

namespace bench {

/// The wall time to build an array with `expression()`, compute it and wait for the device.
inline double seconds_for(const auto& expression) {
  const auto start = std::chrono::steady_clock::now();
  const headroom::Array result = expression();
  headroom::eval(result);
  headroom::synchronize();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// The median of some runs after a warm-up, or of fewer if they take over a tenth of a second.
inline double median_seconds_for(const auto& expression, std::size_t runs = 15) {
  seconds_for(expression);
  std::vector<double> times;
  double total = 0;
  while (times.size() < runs && total < 0.1) total += times.emplace_back(seconds_for(expression));
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace bench
