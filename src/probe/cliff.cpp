#include "probe/cliff.hpp"

#include <algorithm>

#include "base/bytes.hpp"
#include "base/shape.hpp"

namespace headroom::probing {
namespace {

/// The bus to a card, and swap, are ten or more times slower than the memory that they stand in
/// for.
constexpr double cliff = 4;

/// Generous allowances for what takes time however little is read.
constexpr double seconds_to_wait = 1e-3;
constexpr double seconds_to_launch = 1e-4;

bool is_slow(const Timing& timing, double usual_pace) {
  const double overhead =
      seconds_to_wait + seconds_to_launch * static_cast<double>(timing.reading.launches);
  return timing.reading.seconds - overhead > cliff * usual_pace * static_cast<double>(timing.bytes);
}

/// Not the very best, which on a busy machine is mere luck.
double ranked_pace(std::vector<Timing> timings, std::size_t rank) {
  std::ranges::sort(timings, {}, &Timing::pace);
  return timings[rank].pace();
}

}  // namespace

std::vector<Range> windows_of(std::uint64_t bytes) {
  const std::uint64_t count = ceil_div(bytes, std::clamp(bytes / 64, 64 * mib, gib));
  const auto edge = [&](std::uint64_t i) { return bytes / mib * i / count * mib; };
  std::vector<Range> windows;
  windows.reserve(count);
  for (std::uint64_t i = 0; i < count; ++i) windows.push_back({edge(i), edge(i + 1)});
  return windows;
}

Timing Pass::whole() const {
  Timing sum{0, {.launches = 0}};
  for (const auto& [bytes, reading] : windows) {
    sum.bytes += bytes;
    sum.reading.seconds += reading.seconds;
    sum.reading.wrong_words += reading.wrong_words;
    sum.reading.launches += reading.launches;
  }
  return sum;
}

double Pass::usual_pace() const {
  return std::min(ranked_pace(repeats, repeats.size() / 2),
                  ranked_pace(windows, windows.size() / 2));
}

bool share_a_cliff(std::span<const Pass> passes) {
  const auto is_always_slow = [&](const auto& part_of) {
    return std::ranges::all_of(
        passes, [&](const Pass& pass) { return is_slow(part_of(pass), pass.usual_pace()); });
  };
  for (std::size_t i = 0; i < passes.front().windows.size(); ++i) {
    if (is_always_slow([i](const Pass& pass) { return pass.windows[i]; })) return true;
  }
  return is_always_slow([](const Pass& pass) { return pass.whole(); });
}

void FillWatch::note(const Timing& fill) {
  const bool slow = !first_.empty() && is_slow(fill, ranked_pace(first_, first_.size() / 2));
  slow_in_a_row_ = slow ? slow_in_a_row_ + 1 : 0;
  if (!slow && first_.size() < 9) first_.push_back(fill);
}

}  // namespace headroom::probing
