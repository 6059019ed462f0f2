#include "progress_bar.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <string>
#include <utility>

#include <fmt/format.h>

#include "base/bytes.hpp"

namespace headroom::cli {
namespace {

constexpr std::chrono::milliseconds before_first{500};
constexpr std::chrono::milliseconds between_draws{100};

std::string format_duration(double seconds) {
  const auto whole = static_cast<long>(std::ceil(seconds));
  if (whole < 100) return fmt::format("{} s", whole);
  if (whole < 6000) return fmt::format("{} min {:02} s", whole / 60, whole % 60);
  return fmt::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
}

/// Generated values move no bytes.
std::string format_rate(const exec::Progress& progress, double seconds) {
  if (progress.bytes == 0) return fmt::format("{:.0f} M elements/s", progress.done / seconds / 1e6);
  const double bytes = static_cast<double>(progress.bytes) / seconds;
  return format_bytes(static_cast<std::uint64_t>(bytes)) + "/s";
}

std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

/// A line that wrapped could not be drawn over.
void draw(std::string line) {
  line.resize(std::min(line.size(), terminal_width() - 1));
  std::fputs(fmt::format("\r{}\x1b[K", line).c_str(), stderr);
}

}  // namespace

ProgressBar::ProgressBar() : is_on_terminal_(isatty(STDERR_FILENO) != 0) {}

void ProgressBar::update(const exec::Progress& progress) {
  const Clock::time_point now = Clock::now();
  if (progress.done >= progress.total) {
    if (std::exchange(is_drawn_, false)) draw("");
    start_ = last_drawn_ = now;
    return;
  }
  if (!is_on_terminal_ || now - last_drawn_ < (is_drawn_ ? between_draws : before_first)) return;
  constexpr int width = 24;
  const double share = progress.done / progress.total;
  const double seconds = std::chrono::duration<double>(now - start_).count();
  draw(fmt::format("[{:<{}}] {:3}%  {}  {} left", std::string(std::lround(share * width), '#'),
                   width, static_cast<int>(share * 100), format_rate(progress, seconds),
                   format_duration(seconds * (1 - share) / share)));
  is_drawn_ = true;
  last_drawn_ = now;
}

}  // namespace headroom::cli
