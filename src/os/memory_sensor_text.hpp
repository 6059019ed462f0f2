#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

// The text formats of proc/ and sys/. Whatever does not parse reads as absent.
namespace headroom::os {

/// The pieces of `text` between separators, empty ones left out.
std::vector<std::string_view> split(std::string_view text, char separator);

/// A file, or the rest of a line, that holds one size: "4096\n", or "4 kB".
std::optional<std::uint64_t> parse_size(std::string_view text);

/// The size on the line "key 4096" (memory.stat) or "key: 4 kB" (meminfo, status).
std::optional<std::uint64_t> find_size(std::string_view text, std::string_view key);

/// From a pressure file: the share of the last ten seconds, in whole percent, in which some task
/// was waiting for memory.
std::optional<unsigned> stalled_percent(std::string_view pressure);

constexpr std::uint64_t saturating_sub(std::uint64_t a, std::uint64_t b) {
  return a > b ? a - b : 0;
}

}  // namespace headroom::os
