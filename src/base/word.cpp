#include "base/word.hpp"

#include <cmath>
#include <cstring>
#include <limits>

#include "base/fail.hpp"

namespace headroom {
namespace {

/// Rounds to odd, which leaves a second rounding, to float16, as good as a single one.
float narrowed_to_odd(double value) {
  const auto near = static_cast<float>(value);
  if (near == value || !std::isfinite(near)) return near;
  const auto toward_zero =
      std::bit_cast<std::uint32_t>(near) - (std::fabs(near) > std::fabs(value) ? 1 : 0);
  return std::bit_cast<float>(toward_zero | 1U);
}

Word wrapped(Word word, Dtype to) {
  const int spare = 64 - bit_width(to);
  if (is_unsigned_integer(to)) return word << spare >> spare;
  return to_word(static_cast<std::int64_t>(word << spare) >> spare);
}

Word saturated(double value, Dtype to) {
  if (std::isnan(value)) return 0;
  if (value <= to_scalar(lowest(to), to).as<double>()) return lowest(to);
  if (value >= to_scalar(highest(to), to).as<double>()) return highest(to);
  return value < 0 ? to_word(static_cast<std::int64_t>(value)) : static_cast<Word>(value);
}

bool is_negative(Scalar number) { return number.as<double>() < 0; }

}  // namespace

Scalar to_scalar(Word word, Dtype dtype) {
  if (dtype == bool_) return word != 0;
  return with_computed_type(dtype, [&]<class T>(T) { return Scalar(from_word<T>(word)); });
}

Word convert(Scalar number, Dtype to) {
  switch (to) {
    case bool_: return to_word(number.as<bool>());
    case float16: return to_word(Half::from(narrowed_to_odd(number.as<double>())));
    case float32: return to_word(number.as<float>());
    case float64: return to_word(number.as<double>());
    default:
      if (number.held_as() == float64) return saturated(number.as<double>(), to);
      return wrapped(number.as<Word>(), to);
  }
}

Word convert(Word word, Dtype from, Dtype to) { return convert(to_scalar(word, from), to); }

Word convert_checked(std::string_view operation, Scalar number, Dtype to) {
  const Word word = convert(number, to);
  if (is_integer(number.held_as()) && is_integer(to) &&
      (word != number.as<Word>() || is_negative(number) != is_negative(to_scalar(word, to)))) {
    fail("{}: the number {} does not fit in {}; convert to a type that holds it with astype",
         operation, to_string(number), to);
  }
  return word;
}

std::string to_string(Scalar number) {
  if (number.held_as() == bool_) return fmt::to_string(number.as<bool>());
  return with_computed_type(number.held_as(),
                            [&]<class T>(T) { return fmt::to_string(number.as<T>()); });
}

Word lowest(Dtype dtype) {
  if (is_float(dtype)) return convert(-std::numeric_limits<double>::infinity(), dtype);
  return is_signed_integer(dtype) ? ~highest(dtype) : 0;
}

Word highest(Dtype dtype) {
  if (is_float(dtype)) return convert(std::numeric_limits<double>::infinity(), dtype);
  if (dtype == bool_) return 1;
  return ~Word{0} >> (64 - bit_width(dtype) + (is_signed_integer(dtype) ? 1 : 0));
}

Word load_word(const std::byte* elements, std::size_t index, Dtype dtype) {
  return with_stored_type(dtype, [&]<class T>(T element) {
    std::memcpy(static_cast<void*>(&element), elements + index * sizeof(T), sizeof(T));
    return to_word(element);
  });
}

void store_word(std::byte* elements, std::size_t index, Dtype dtype, Word word) {
  with_stored_type(dtype, [&]<class T>(T) {
    const T element = from_word<T>(word);
    std::memcpy(elements + index * sizeof(T), &element, sizeof(T));
  });
}

}  // namespace headroom
