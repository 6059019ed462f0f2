#include "base/bytes.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <optional>

#include "base/fail.hpp"

namespace headroom {
namespace {

std::optional<double> unit_size(std::string_view unit, std::uint64_t whole) {
  if (unit.empty() || unit == "b") return 1;
  if (unit == "%") return static_cast<double>(whole) / 100;
  const std::size_t power = std::string_view("kmgt").find(unit.front());
  unit.remove_prefix(1);
  const bool known_suffix = unit.empty() || unit == "b" || unit == "i" || unit == "ib";
  if (power == std::string_view::npos || !known_suffix) return std::nullopt;
  return std::ldexp(1.0, 10 * static_cast<int>(power + 1));
}

/// Digits with at most one point. By hand, since strtod follows the locale.
std::optional<double> decimal(std::string_view text) {
  if (text.empty() || text == "." || std::ranges::count(text, '.') > 1) return std::nullopt;
  double digits = 0;
  double scale = 1;
  bool in_fraction = false;
  for (const char c : text) {
    if (c == '.') {
      in_fraction = true;
    } else {
      digits = digits * 10 + (c - '0');
      if (in_fraction) scale *= 10;
    }
  }
  return digits / scale;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

}  // namespace

std::string format_bytes(std::uint64_t bytes) {
  if (bytes < kib) return fmt::format("{} B", bytes);
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double size = static_cast<double>(bytes) / kib;
  std::size_t unit = 0;
  for (; size >= kib; ++unit) size /= kib;
  return fmt::format("{:.{}f} {}", size, size < 10 ? 2 : 1, units.at(unit));
}

std::uint64_t parse_bytes(std::string_view setting, std::string_view text, std::uint64_t whole) {
  std::string lower(trimmed(text));
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  const std::string_view all = lower;
  const std::size_t split = std::min(all.find_first_not_of("0123456789."), all.size());
  const std::string_view unit_name = trimmed(all.substr(split));
  const auto count = decimal(all.substr(0, split));
  const auto unit = unit_size(unit_name, whole);
  const double bytes = count && unit ? *count * *unit : 0;
  const bool in_range = bytes >= 1 && bytes < 0x1p63;
  if (!in_range || (unit_name == "%" && count > 100)) {
    fail("{}: cannot read '{}' as a size above zero; write it like 2GiB, 512M, 1.5 gb or 50%",
         setting, text);
  }
  return static_cast<std::uint64_t>(bytes);
}

}  // namespace headroom
