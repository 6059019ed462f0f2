#include "os/memory_sensor_text.hpp"

#include <algorithm>
#include <charconv>

#include "base/bytes.hpp"

namespace headroom::os {
namespace {

/// No memory is this large. cgroup v1 writes "no limit" as 2^63 less a page; and refusing such
/// figures means that a few sizes can be added without overflow.
constexpr std::uint64_t absurd_size = std::uint64_t{1} << 60;

/// Removes the text up to the next separator from `text`, and returns it.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view piece = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(piece.size() + 1, text.size()));
  return piece;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

/// Removes a leading decimal number from `text`, and returns it.
template <class T>
std::optional<T> take_number(std::string_view& text) {
  T value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc()) return std::nullopt;
  text.remove_prefix(end - text.data());
  return value;
}

}  // namespace

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const std::string_view piece = take_until(text, separator);
    if (!piece.empty()) pieces.push_back(piece);
  }
  return pieces;
}

std::optional<std::uint64_t> parse_size(std::string_view text) {
  text = trimmed(text);
  const auto count = take_number<std::uint64_t>(text);
  const std::string_view unit = trimmed(text);
  if (!count || (!unit.empty() && unit != "kB")) return std::nullopt;
  const std::uint64_t scale = unit.empty() ? 1 : kib;
  if (*count >= absurd_size / scale) return std::nullopt;
  return *count * scale;
}

std::optional<std::uint64_t> find_size(std::string_view text, std::string_view key) {
  while (!text.empty()) {
    const std::string_view line = take_until(text, '\n');
    if (!line.starts_with(key)) continue;
    const std::string_view rest = line.substr(key.size());
    if (rest.starts_with(':') || rest.starts_with(' ')) return parse_size(rest.substr(1));
  }
  return std::nullopt;
}

std::optional<unsigned> stalled_percent(std::string_view pressure) {
  constexpr std::string_view lead = "some avg10=";
  if (!pressure.starts_with(lead)) return std::nullopt;
  pressure.remove_prefix(lead.size());
  return take_number<unsigned>(pressure);
}

}  // namespace headroom::os
