#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "probe/subject.hpp"

// Tells paging from noise, by how long the device takes.
namespace headroom::probing {

struct Timing {
  std::uint64_t bytes = 0;
  Reading reading;

  /// Seconds for each byte.
  [[nodiscard]] double pace() const { return reading.seconds / static_cast<double>(bytes); }
};

/// Equal parts of the first `bytes`, each long enough to time and too large for a cache.
std::vector<Range> windows_of(std::uint64_t bytes);

/// One reading of all that is held.
struct Pass {
  /// The first window, read several times running, so that it is certainly not paged out.
  std::vector<Timing> repeats;
  std::vector<Timing> windows;

  [[nodiscard]] Timing whole() const;
  /// The pace of memory that is not paged.
  [[nodiscard]] double usual_pace() const;
};

/// Whether one window, or the whole, was several times slower than usual in every pass.
bool share_a_cliff(std::span<const Pass> passes);

/// Watches new memory being filled, which slows down when other memory must make way for it.
class FillWatch {
 public:
  void note(const Timing& fill);
  [[nodiscard]] bool has_slowed() const { return slow_in_a_row_ >= 3; }

 private:
  std::vector<Timing> first_;
  int slow_in_a_row_ = 0;
};

}  // namespace headroom::probing
