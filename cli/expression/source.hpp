#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include <headroom/error.hpp>

#include "base/fail.hpp"

namespace headroom::cli {

/// A range of bytes in an expression's text.
struct Span {
  std::size_t begin = 0;
  std::size_t end = 0;
};

/// An error that has a place in the expression.
class Fault : public Error {
 public:
  Fault(Span span, const std::string& message) : Error(message), span_(span) {}

  [[nodiscard]] Span span() const { return span_; }

 private:
  Span span_;
};

template <class... Args>
[[noreturn]] void fail_at(Span span, fmt::format_string<Args...> message, Args&&... args) {
  throw Fault(span, fmt::format(message, std::forward<Args>(args)...));
}

struct Character {
  char32_t code;
  std::size_t bytes;
};

/// Stands for a byte that is not UTF-8.
inline constexpr char32_t invalid_character = 0xfffd;

/// The first character of a text that is not empty.
Character first_character(std::string_view text);

constexpr bool is_control(char32_t code) { return code < 0x20 || (code >= 0x7f && code < 0xa0); }

/// The fault's message, then the text around it with a caret underneath.
std::string describe(const Fault& fault, std::string_view source);

}  // namespace headroom::cli
