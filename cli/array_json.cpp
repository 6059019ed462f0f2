#include "array_json.hpp"

#include <cmath>
#include <concepts>
#include <cstring>
#include <iterator>
#include <string>
#include <utility>

#include <fmt/ranges.h>

#include "array/transfer.hpp"
#include "base/bytes.hpp"
#include "base/fail.hpp"
#include "process.hpp"

namespace headroom::cli {
namespace {

/// Every float is written as the double that equals it, and so reads back exactly.
void append(std::string& text, double value) {
  if (std::isnan(value)) {
    text += R"("NaN")";
  } else if (std::isinf(value)) {
    text += value > 0 ? R"("Infinity")" : R"("-Infinity")";
  } else {
    const std::size_t start = text.size();
    fmt::format_to(std::back_inserter(text), "{}", value);
    // Readers would take "-0" for an integer, and lose its sign.
    if (text.find_first_of(".e", start) == std::string::npos) text += ".0";
  }
}

void append(std::string& text, std::integral auto value) {
  fmt::format_to(std::back_inserter(text), "{}", value);
}

/// Leaves the last of what it adds in `text`, unprinted.
template <class T>
void print_values(const Array& array, std::string& text) {
  const char* separator = "";
  read_in_pieces(array.astype(dtype_of<T>), [&](std::span<const std::byte> piece) {
    for (std::size_t at = 0; at < piece.size(); at += sizeof(T)) {
      T value{};
      std::memcpy(&value, &piece[at], sizeof(T));
      text += std::exchange(separator, ", ");
      append(text, value);
      if (text.size() >= 64 * kib) {
        print(text);
        text.clear();
      }
    }
  });
}

}  // namespace

void print_json(const Array& array) {
  // Held back until there are values, so that a failed evaluation prints nothing.
  std::string text = fmt::format(R"({{"shape": [{}], "dtype": "{}", "values": [)",
                                 fmt::join(array.shape(), ", "), array.dtype());
  switch (array.dtype()) {
    case bool_: print_values<bool>(array, text); break;
    case int8: print_values<std::int8_t>(array, text); break;
    case int16: print_values<std::int16_t>(array, text); break;
    case int32: print_values<std::int32_t>(array, text); break;
    case int64: print_values<std::int64_t>(array, text); break;
    case uint8: print_values<std::uint8_t>(array, text); break;
    case uint16: print_values<std::uint16_t>(array, text); break;
    case uint32: print_values<std::uint32_t>(array, text); break;
    case uint64: print_values<std::uint64_t>(array, text); break;
    case float16:
    case float32: print_values<float>(array, text); break;
    case float64: print_values<double>(array, text); break;
  }
  print(text + "]}\n");
}

}  // namespace headroom::cli
