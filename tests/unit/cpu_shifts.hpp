#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "unit/cpu_layouts.hpp"

// Rolls, pads, flips and takes, of an array and of its oracle alike.
namespace headroom::test {

/// Along one axis, each element comes from the place that `source` gives, or is zero if that is -1.
Tensor rearranged(const Tensor& x, std::size_t axis, std::int64_t length, const auto& source) {
  Tensor result{x.dtype, x.shape, {}};
  result.shape[axis] = length;
  const std::int64_t inner = oracle::size_of(Lengths(x.shape.begin() + axis + 1, x.shape.end()));
  for (std::int64_t i = 0; i < oracle::size_of(result.shape); ++i) {
    const std::int64_t from = source(i / inner % length);
    const std::int64_t outer = i / inner / length;
    result.values.push_back(
        from < 0 ? oracle::Value{} : x.values[(outer * x.shape[axis] + from) * inner + i % inner]);
  }
  return result;
}

inline std::int64_t unpadded(std::int64_t at, std::int64_t length, PadMode mode) {
  while (at < 0 || at >= length) {
    if (mode == PadMode::constant) return -1;
    if (mode == PadMode::edge || length == 1) return at < 0 ? 0 : length - 1;
    if (mode == PadMode::wrap) {
      at += at < 0 ? length : -length;
    } else {
      const std::int64_t repeated = mode == PadMode::symmetric ? 1 : 0;
      at = at < 0 ? -at - repeated : 2 * length - 2 + repeated - at;
    }
  }
  return at;
}

class CpuShifts : public CpuLayouts {
 protected:
  struct Both {
    Array actual;
    Tensor expected;
  };

  Both any_array(Dtype dtype, std::int64_t least = 4500) {
    const std::int64_t columns = dice_.pick(row_lengths);
    Lengths shape{least / columns + dice_.between(1, 4), columns};
    if (dice_.one_in(3)) shape.insert(shape.begin(), dice_.between(2, 3));
    const Tensor x = dice_.tensor(dtype, shape);
    return {upload(x), x};
  }

  /// Rolls, pads, flips or transposes it, or takes from it.
  void disturb(Both& x) {
    const auto axis = static_cast<std::size_t>(dice_.between(0, x.actual.ndim() - 1));
    const std::int64_t length = x.expected.shape[axis];
    const std::int64_t way = dice_.between(0, 10);
    if (way < 3) {
      const std::int64_t shift =
          dice_.pick({std::int64_t{1}, length - 1, dice_.between(0, length)});
      x = {roll(x.actual, shift, static_cast<int>(axis)),
           rearranged(x.expected, axis, length,
                      [&](std::int64_t i) { return (i + length - shift) % length; })};
    } else if (way < 6) {
      pad_along(x, axis);
    } else if (way == 6) {
      flip_along(x, axis);
    } else if (way > 7) {
      take_along(x, axis);
    } else {
      const Lengths order = dice_.permutation(x.expected.shape.size());
      x = {transpose(x.actual, order), oracle::transpose(x.expected, order)};
    }
  }

  static void flip_along(Both& x, std::size_t axis) {
    const std::int64_t length = x.expected.shape[axis];
    x = {flip(x.actual, static_cast<int>(axis)),
         rearranged(x.expected, axis, length, [&](std::int64_t i) { return length - 1 - i; })};
  }

  void take_along(Both& x, std::size_t axis) {
    const std::int64_t length = x.expected.shape[axis];
    std::vector<std::int64_t> indices(length + dice_.between(0, 3));
    for (std::int64_t& index : indices) index = dice_.between(-length, length - 1);
    x = {take(x.actual, array(indices), static_cast<int>(axis)),
         rearranged(x.expected, axis, std::ssize(indices),
                    [&](std::int64_t i) { return (indices[i] + length) % length; })};
  }

 private:
  void pad_along(Both& x, std::size_t axis) {
    const std::int64_t length = x.expected.shape[axis];
    const PadMode mode = dice_.pick(
        {PadMode::constant, PadMode::edge, PadMode::wrap, PadMode::reflect, PadMode::symmetric});
    const std::int64_t most = dice_.pick({std::int64_t{2}, length});
    const std::int64_t before = dice_.between(0, most);
    const std::int64_t after = dice_.between(0, most);
    PadWidths widths(0);
    widths.pairs.assign(x.expected.shape.size(), {0, 0});
    widths.pairs[axis] = {before, after};
    x = {pad(x.actual, widths, mode),
         rearranged(x.expected, axis, before + length + after,
                    [&](std::int64_t i) { return unpadded(i - before, length, mode); })};
  }
};

}  // namespace headroom::test
