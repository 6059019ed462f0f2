#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "expression/source.hpp"

namespace headroom::cli {

struct Token {
  enum class Kind : std::uint8_t { number, name, string, symbol, end };

  Kind kind;
  std::string_view text;  ///< A string's includes its quotes.
  Span span;
};

/// The last token is `end`. Throws `Fault`.
std::vector<Token> tokenize(std::string_view source);

/// Whether all of `text` would be read as one name.
bool is_name(std::string_view text);

}  // namespace headroom::cli
