#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <span>

#include "backend/cpu/tile.hpp"
#include "base/shape.hpp"

namespace headroom::backend::cpu {

/// Fetches a later tile's memory a few lines at a time, between the steps of a body. The few steps
/// that touch memory would each wait for it, and leave it idle during the rest.
class Lookahead {
 public:
  static constexpr std::size_t most_streams = 8;
  /// In a shorter body, the routines' own prefetches are spread well enough.
  static constexpr std::size_t least_steps = 4;

  /// To be fetched during the next so many steps. Of the shifts of one array, only the foremost is.
  /// Returns false if there is no room for another stream.
  bool fetch(std::span<const std::byte> bytes, std::size_t steps) {
    constexpr std::intptr_t still_cached = 256 << 10;
    if (bytes.empty() || steps == 0) return true;
    const auto share =
        static_cast<std::ptrdiff_t>(ceil_div(bytes.size(), steps * line_bytes) * line_bytes);
    const Stream added{bytes.data(), std::ssize(bytes), share};
    for (Stream& stream : std::span(streams_).first(count_)) {
      const auto lead = reinterpret_cast<std::intptr_t>(added.start) -
                        reinterpret_cast<std::intptr_t>(stream.start);
      if (std::abs(lead) >= still_cached) continue;
      if (lead > 0) stream = added;
      return true;
    }
    if (count_ == most_streams) return false;
    streams_[count_++] = added;
    return true;
  }

  void step() {
    for (Stream& stream : std::span(streams_).first(count_)) {
      const std::ptrdiff_t stop = std::min(stream.size, stream.done + stream.share);
      for (; stream.done < stop; stream.done += line_bytes) prefetch(stream.start, stream.done);
    }
  }

  void clear() { count_ = 0; }

 private:
  struct Stream {
    const std::byte* start;
    std::ptrdiff_t size;
    /// For each step.
    std::ptrdiff_t share;
    std::ptrdiff_t done = 0;
  };

  std::array<Stream, most_streams> streams_{};
  std::size_t count_ = 0;
};

}  // namespace headroom::backend::cpu
