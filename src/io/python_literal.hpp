#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace headroom::io {

/// A value in the part of Python's syntax that `.npy` headers are written in.
struct Literal {
  /// A word is a number or a name, such as `-3`, `2.5` or `True`.
  enum class Kind : std::uint8_t { word, string, sequence, dict };

  Kind kind = Kind::word;
  std::string_view text;       ///< As written; a string's without its quotes.
  std::vector<Literal> items;  ///< A dict's are key, value, key, value.
};

/// The result points into `text`. Errors begin with `subject`.
Literal parse_literal(std::string_view subject, std::string_view text);

/// The start of a file's text, made safe to put in a message.
std::string excerpt(std::string_view text);

}  // namespace headroom::io
