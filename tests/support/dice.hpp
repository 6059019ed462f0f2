#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <random>

#include "support/oracle.hpp"

namespace headroom::test {

/// Seeded choices that favour awkward cases. The standard's distributions are avoided, as their
/// streams differ between platforms.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  /// Both ends are included.
  std::int64_t between(std::int64_t low, std::int64_t high);
  bool one_in(std::int64_t n) { return between(1, n) == 1; }

  template <class Range>
  auto pick(const Range& choices) {
    return std::begin(choices)[between(0, std::ssize(choices) - 1)];
  }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return pick<std::initializer_list<T>>(choices);
  }

  /// 0 to `n - 1` in any order.
  oracle::Lengths permutation(std::size_t n);
  /// Up to four axes, with lengths of 0 and 1 and around the sizes of vectors, groups and tiles.
  oracle::Lengths shape(std::int64_t max_size);
  /// Any shape with `size` elements.
  oracle::Lengths shape_of_size(std::int64_t size);
  /// Small values with many ties, or else values from the whole of the type and its edges.
  oracle::Tensor tensor(Dtype dtype, const oracle::Lengths& shape);

 private:
  oracle::Value tame_value(Dtype dtype);
  oracle::Value wild_value(Dtype dtype);

  std::mt19937_64 engine_;
};

}  // namespace headroom::test
