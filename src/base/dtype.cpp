#include "base/dtype.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <ostream>

#include "base/fail.hpp"

namespace headroom {
namespace {

struct Traits {
  std::string_view name;
  std::size_t bytes;
};

constexpr std::array<Traits, 12> traits{{{"bool", 1},
                                         {"int8", 1},
                                         {"int16", 2},
                                         {"int32", 4},
                                         {"int64", 8},
                                         {"uint8", 1},
                                         {"uint16", 2},
                                         {"uint32", 4},
                                         {"uint64", 8},
                                         {"float16", 2},
                                         {"float32", 4},
                                         {"float64", 8}}};

}  // namespace

std::string_view name(Dtype dtype) { return traits.at(static_cast<std::size_t>(dtype)).name; }

std::size_t itemsize(Dtype dtype) { return traits.at(static_cast<std::size_t>(dtype)).bytes; }

std::ostream& operator<<(std::ostream& out, Dtype dtype) { return out << name(dtype); }

Dtype integer_dtype(std::size_t bytes, bool is_signed) {
  return static_cast<Dtype>(static_cast<int>(is_signed ? int8 : uint8) + std::countr_zero(bytes));
}

Dtype promote_types(Dtype a, Dtype b) {
  if (kind_of(a) != kind_of(b)) return kind_of(a) > kind_of(b) ? a : b;
  if (is_signed_integer(a) == is_signed_integer(b)) return std::max(a, b);
  const auto [with_sign, without] = std::minmax(a, b);
  if (without == uint64) {
    fail("no integer type holds both {} and {}; convert one of them with astype", a, b);
  }
  return std::max(with_sign, integer_dtype(2 * itemsize(without), true));
}

}  // namespace headroom
