#include "io/python_literal.hpp"

#include <cstddef>

#include "base/fail.hpp"

namespace headroom::io {
namespace {

constexpr int deepest_nesting = 32;
constexpr std::string_view blanks = " \t\r\n\f";
constexpr std::string_view word_ends = " \t\r\n\f,:(){}[]'\"";

class Parser {
 public:
  Parser(std::string_view subject, std::string_view text) : subject_(subject), rest_(text) {}

  Literal whole() {
    Literal literal = value(0);
    skip_blanks();
    if (!rest_.empty()) expected("nothing more");
    return literal;
  }

 private:
  Literal value(int depth) {
    if (depth > deepest_nesting) {
      fail("{} has a damaged header: it nests over {} deep", subject_, deepest_nesting);
    }
    skip_blanks();
    if (rest_.starts_with('{')) return container(Literal::Kind::dict, '}', depth);
    if (rest_.starts_with('(')) return container(Literal::Kind::sequence, ')', depth);
    if (rest_.starts_with('[')) return container(Literal::Kind::sequence, ']', depth);
    // Python 2 marked its Unicode strings.
    if (rest_.starts_with("u'") || rest_.starts_with("u\"")) rest_.remove_prefix(1);
    if (rest_.starts_with('\'') || rest_.starts_with('"')) return string();
    const std::string_view word = take(rest_.find_first_of(word_ends));
    if (word.empty()) expected("a value");
    return {Literal::Kind::word, word, {}};
  }

  Literal container(Literal::Kind kind, char closer, int depth) {
    Literal literal{kind, rest_, {}};
    take(1);
    while (!accept(closer)) {
      literal.items.push_back(value(depth + 1));
      if (kind == Literal::Kind::dict) {
        if (!accept(':')) expected("':'");
        literal.items.push_back(value(depth + 1));
      }
      if (!accept(',') && !rest_.starts_with(closer)) expected(fmt::format("',' or '{}'", closer));
    }
    literal.text.remove_suffix(rest_.size());
    return literal;
  }

  Literal string() {
    const char quote = take(1).front();
    std::size_t length = 0;
    while (length < rest_.size() && rest_[length] != quote) length += rest_[length] == '\\' ? 2 : 1;
    const std::string_view text = take(length);
    if (!accept(quote)) expected("a closing quote");
    return {Literal::Kind::string, text, {}};
  }

  std::string_view take(std::size_t length) {
    const std::string_view taken = rest_.substr(0, length);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  void skip_blanks() { take(rest_.find_first_not_of(blanks)); }

  bool accept(char c) {
    skip_blanks();
    return rest_.starts_with(c) && !take(1).empty();
  }

  [[noreturn]] void expected(std::string_view what) const {
    fail("{} has a damaged header: expected {} at {}", subject_, what,
         rest_.empty() ? "its end" : fmt::format("\"{}\"", excerpt(rest_)));
  }

  std::string_view subject_;
  std::string_view rest_;
};

}  // namespace

Literal parse_literal(std::string_view subject, std::string_view text) {
  return Parser(subject, text).whole();
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t longest = 48;
  std::string shown;
  for (const char c : text.substr(0, longest)) {
    const bool printable = c >= ' ' && c <= '~';
    shown += printable ? std::string(1, c) : fmt::format("\\x{:02x}", static_cast<std::uint8_t>(c));
  }
  return text.size() > longest ? shown + "..." : shown;
}

}  // namespace headroom::io
