#include "expression/source.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <clocale>
#include <cstdint>
#include <cwchar>

#ifdef __APPLE__
#include <xlocale.h>
#endif

namespace headroom::cli {
namespace {

/// How much of a long expression is shown on each side of the fault's start, in bytes.
constexpr std::size_t context = 70;

/// While it lives, `wcwidth` knows Unicode, whatever the user's locale.
class UnicodeLocale {
 public:
  UnicodeLocale() : locale_(newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr)) {
    if (locale_ == nullptr) locale_ = newlocale(LC_CTYPE_MASK, "en_US.UTF-8", nullptr);
    previous_ = uselocale(locale_);
  }
  UnicodeLocale(const UnicodeLocale&) = delete;
  UnicodeLocale& operator=(const UnicodeLocale&) = delete;
  ~UnicodeLocale() {
    uselocale(previous_);
    if (locale_ != nullptr) freelocale(locale_);
  }

 private:
  locale_t locale_;
  locale_t previous_{};
};

std::size_t columns_of(char32_t code) {
  const int columns = wcwidth(static_cast<wchar_t>(code));
  return columns < 0 || is_control(code) ? 1 : columns;
}

}  // namespace

Character first_character(std::string_view text) {
  constexpr Character invalid{invalid_character, 1};
  constexpr std::array<char32_t, 5> least_code{0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<std::uint8_t>(text.front());
  const std::size_t bytes = std::countl_one(lead);
  if (bytes == 0) return {lead, 1};
  if (bytes == 1 || bytes > 4 || bytes > text.size()) return invalid;
  char32_t code = lead & (0x7fU >> bytes);
  for (const char c : text.substr(1, bytes - 1)) {
    const auto next = static_cast<std::uint8_t>(c);
    if (std::countl_one(next) != 1) return invalid;
    code = code << 6U | (next & 0x3fU);
  }
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  if (code < least_code.at(bytes) || code > 0x10ffff || surrogate) return invalid;
  return {code, bytes};
}

std::string describe(const Fault& fault, std::string_view source) {
  const UnicodeLocale unicode;
  const Span span = fault.span();
  std::string line = span.begin > context ? "..." : "";
  std::size_t indent = line.size();
  std::size_t underlined = 0;
  std::size_t at = 0;
  while (at < std::min(source.size(), span.begin + context)) {
    const auto [code, bytes] = first_character(source.substr(at));
    if (at + context >= span.begin) {
      if (is_control(code)) {
        line += ' ';
      } else {
        line += code == invalid_character ? "\xef\xbf\xbd" : source.substr(at, bytes);
      }
      if (at < span.end) (at < span.begin ? indent : underlined) += columns_of(code);
    }
    at += bytes;
  }
  if (at < source.size()) line += "...";
  return fmt::format("{}\n  {}\n  {:{}}{:~<{}}", fault.what(), line, "", indent, '^', underlined);
}

}  // namespace headroom::cli
