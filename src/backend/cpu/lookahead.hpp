#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <span>

#include "backend/cpu/bytecode.hpp"
#include "backend/cpu/tile.hpp"
#include "base/shape.hpp"

namespace headroom::backend::cpu {

/// A stream that is less than this behind another finds its lines in the cache.
inline constexpr std::int64_t still_cached_bytes = 256 << 10;

/// Fetches a later tile's memory while a body runs. The few steps that touch memory would each wait
/// for it, and leave it idle during the rest. Each long step fetches one stream as it goes, and
/// other streams come a few lines at a time between the steps.
class Lookahead {
 public:
  static constexpr std::size_t most_streams = 8;

  explicit Lookahead(std::span<const Step> steps) : steps_(steps.size()) {
    for (const Step& step : steps) {
      if (step.fetches == 0) continue;
      ++long_steps_;
      most_for_long_step_ = std::min(most_for_long_step_, std::size_t{step.fetches} * tile_lanes);
    }
  }

  /// Whether it could do better than the routines' own prefetches.
  [[nodiscard]] bool is_of_use() const { return has_gaps() || (steps_ > 1 && long_steps_ > 0); }
  /// The same, for one more stream.
  [[nodiscard]] bool is_of_use(std::size_t bytes) const {
    return has_gaps() || suits_long_step(bytes);
  }

  /// To be fetched during the next run. Of the shifts of one array, only the foremost is. Returns
  /// false if there is no room for another stream.
  bool fetch(std::span<const std::byte> bytes) {
    if (bytes.empty() || steps_ == 0) return true;
    const auto share =
        static_cast<std::ptrdiff_t>(ceil_div(bytes.size(), steps_ * line_bytes) * line_bytes);
    const Stream added{bytes.data(), std::ssize(bytes), share};
    for (Stream& stream : std::span(streams_).first(count_)) {
      const auto lead = reinterpret_cast<std::intptr_t>(added.start) -
                        reinterpret_cast<std::intptr_t>(stream.start);
      if (std::abs(lead) >= still_cached_bytes) continue;
      if (lead > 0) stream = added;
      return true;
    }
    if (count_ == most_streams) return false;
    if (suits_long_step(bytes.size())) ++for_long_steps_;
    streams_[count_++] = added;
    return true;
  }

  /// Before each step. Returns what the step is to fetch itself, or null.
  const std::byte* advance(const Step& step) {
    for (Stream& stream : std::span(streams_).first(count_).subspan(for_long_steps_)) {
      const std::ptrdiff_t stop = std::min(stream.size, stream.done + stream.share);
      for (; stream.done < stop; stream.done += line_bytes) prefetch(stream.start, stream.done);
    }
    if (step.fetches == 0 || handed_out_ == for_long_steps_) return nullptr;
    return streams_[handed_out_++].start;
  }

  void clear() { count_ = for_long_steps_ = handed_out_ = 0; }

 private:
  struct Stream {
    const std::byte* start;
    std::ptrdiff_t size;
    /// For each step.
    std::ptrdiff_t share;
    std::ptrdiff_t done = 0;
  };

  /// Whether there are enough steps to spread a stream between.
  [[nodiscard]] bool has_gaps() const { return steps_ >= 4; }
  [[nodiscard]] bool suits_long_step(std::size_t bytes) const {
    return count_ == for_long_steps_ && count_ < long_steps_ && bytes <= most_for_long_step_;
  }

  std::size_t steps_;
  std::size_t long_steps_ = 0;
  /// The bytes that any of those can fetch.
  std::size_t most_for_long_step_ = sizeof(Lanes);
  /// Those for the long steps come first.
  std::array<Stream, most_streams> streams_{};
  std::size_t count_ = 0;
  std::size_t for_long_steps_ = 0;
  std::size_t handed_out_ = 0;
};

}  // namespace headroom::backend::cpu
