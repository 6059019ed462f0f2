#include "codegen/spelling.hpp"

#include <array>
#include <cmath>
#include <limits>

#include <fmt/format.h>

#include "base/dtype.hpp"

namespace headroom::codegen {
namespace {

template <class Float>
std::string float_literal(Float value, std::string_view suffix) {
  if (!std::isfinite(value)) {
    const Dtype type = dtype_of<Float>;
    return from_parameter(type, fmt::format("{:#x}ul", to_word(value)));
  }
  const std::string digits = fmt::to_string(value);
  const bool looks_integral = digits.find_first_of(".e") == std::string::npos;
  return fmt::format("{}{}{}", digits, looks_integral ? ".0" : "", suffix);
}

}  // namespace

std::string_view value_type(Dtype type) {
  return type == bool_ ? "bool" : stored_type(widened(type));
}

std::string_view stored_type(Dtype type) {
  constexpr std::array names{"u8",  "i8",  "i16", "i32", "i64", "u8",
                             "u16", "u32", "u64", "u16", "f32", "f64"};
  return names.at(static_cast<std::size_t>(type));
}

std::string converted(Dtype type, std::string_view value) {
  if (type == float16) return from_stored(type, to_stored(type, value));
  return fmt::format("({}){}", value_type(type), type == bool_ ? value : to_stored(type, value));
}

std::string from_stored(Dtype type, std::string_view stored) {
  if (type == bool_) return fmt::format("{} != 0", stored);
  return type == float16 ? fmt::format("half_to_f32({})", stored) : std::string(stored);
}

std::string to_stored(Dtype type, std::string_view value) {
  if (type == float16) return fmt::format("f32_to_half({})", value);
  return itemsize(type) < 4 ? fmt::format("({}){}", stored_type(type), value) : std::string(value);
}

std::string from_parameter(Dtype type, std::string_view word) {
  if (type == float64) return fmt::format("as_f64((u64){})", word);
  if (is_float(type)) return fmt::format("as_f32((u32){})", word);
  return converted(type, word);
}

std::vector<std::string> to_words(Dtype type, std::string_view value) {
  const std::string bits =
      is_float(type) ? fmt::format("bits_of_{}({})", value_type(type), value) : std::string(value);
  if (itemsize(type) < 8) return {"(u32)" + bits};
  return {"(u32)" + bits, fmt::format("(u32)((u64){} >> 32)", bits)};
}

std::string from_words(Dtype type, const std::vector<std::string>& words) {
  return from_parameter(
      type, words.size() == 1 ? words[0] : fmt::format("((u64){} << 32 | {})", words[1], words[0]));
}

std::string literal(Dtype type, Word word) {
  if (type == bool_) return word != 0 ? "true" : "false";
  if (type == float64) return float_literal(from_word<double>(word), "");
  if (is_float(type)) return float_literal(from_word<float>(word), "f");
  const auto value = from_word<std::int64_t>(word);
  const bool plain_int = value > std::numeric_limits<std::int32_t>::min() &&
                         value <= std::numeric_limits<std::int32_t>::max();
  return from_parameter(type, plain_int ? fmt::to_string(value) : fmt::format("{:#x}ul", word));
}

}  // namespace headroom::codegen
