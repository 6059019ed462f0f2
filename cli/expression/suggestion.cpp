#include "expression/suggestion.hpp"

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "expression/source.hpp"

namespace headroom::cli {
namespace {

constexpr std::size_t most_edits = 3;

/// With ASCII in lower case, so that a mistake of case costs nothing.
std::u32string characters_of(std::string_view text) {
  std::u32string characters;
  while (!text.empty()) {
    const auto [code, bytes] = first_character(text);
    characters += code >= 'A' && code <= 'Z' ? code - 'A' + 'a' : code;
    text.remove_prefix(bytes);
  }
  return characters;
}

/// Insertions, deletions, replacements and swaps of neighbours.
std::size_t edit_distance(std::u32string_view a, std::u32string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<std::size_t> above;
  for (std::size_t i = 1; i <= a.size(); ++i) {
    const std::vector<std::size_t> two_above = std::exchange(above, row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replaced = above[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, replaced});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::optional<std::string_view> nearest(std::string_view name,
                                        std::span<const std::string_view> candidates) {
  constexpr std::size_t longest_name = 100;
  if (name.size() > longest_name) return std::nullopt;
  const std::u32string written = characters_of(name);
  std::optional<std::string_view> best;
  // A third of the name may be wrong, so a single letter is near only to its other case.
  std::size_t to_beat = std::min((written.size() + 1) / 3, most_edits) + 1;
  for (const std::string_view candidate : candidates) {
    const std::size_t distance = edit_distance(written, characters_of(candidate));
    if (distance < to_beat) {
      to_beat = distance;
      best = candidate;
    }
  }
  return best;
}

}  // namespace headroom::cli
