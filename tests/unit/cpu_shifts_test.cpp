// Rolled, padded and taken arrays, which the CPU loads a box or a row at a time.

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include "backend/cpu/ramps.hpp"
#include "ir/evaluate.hpp"
#include "unit/cpu_layouts.hpp"

namespace headroom::test {
namespace {

using ir::Op;
using ir::ValueId;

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

std::int64_t unpadded(std::int64_t at, std::int64_t length, PadMode mode) {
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

  /// A whole array, a row or a column of them, or a single one. It may be a reversed view.
  Both any_partner(Dtype dtype, Lengths shape) {
    for (std::int64_t& length : shape) length = dice_.one_in(4) ? 1 : length;
    const Tensor y = dice_.tensor(dtype, shape);
    Both result{upload(y), y};
    if (dice_.one_in(3)) flip_along(result, dice_.between(0, std::ssize(shape) - 1));
    return result;
  }

  static void flip_along(Both& x, std::size_t axis) {
    const std::int64_t length = x.expected.shape[axis];
    x = {flip(x.actual, static_cast<int>(axis)),
         rearranged(x.expected, axis, length, [&](std::int64_t i) { return length - 1 - i; })};
  }

  /// With a partner, in a way that can leave narrow elements narrow.
  void combine(Both& x) {
    const Dtype dtype = x.expected.dtype;
    const Both y = any_partner(dtype, x.expected.shape);
    const Both mask = any_partner(dice_.pick({bool_, dtype}), x.expected.shape);
    const Tensor holds = oracle::astype(mask.expected, bool_);
    switch (dice_.between(0, 3)) {
      case 0:
        x = {where(mask.actual.astype(bool_), x.actual, y.actual),
             oracle::elementwise("where", {holds, x.expected, y.expected})};
        break;
      case 1:
        x = {x.actual * mask.actual, oracle::elementwise("multiply", {x.expected, mask.expected})};
        break;
      default: x = {x.actual + y.actual, oracle::elementwise("add", {x.expected, y.expected})};
    }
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

TEST_F(CpuShifts, MoveEveryTypeInAnyWay) {
  for (int trial = 0; trial < 200 * scale(); ++trial) {
    Both x = any_array(dice_.pick(dtypes()));
    for (std::int64_t left = dice_.between(1, 3); left > 0; --left) disturb(x);
    ASSERT_TRUE(matches(x.actual, x.expected)) << trial << ": " << describe(x.expected);
  }
}

// Such a tile has up to four times the elements.
TEST_F(CpuShifts, LeaveNarrowElementsNarrow) {
  for (int trial = 0; trial < 200 * scale(); ++trial) {
    Both x = any_array(dice_.pick({bool_, int8, uint8, int16, float16}), 13'000);
    for (std::int64_t left = dice_.between(1, 2); left > 0; --left) {
      disturb(x);
      combine(x);
    }
    ASSERT_TRUE(matches(x.actual, x.expected)) << trial << ": " << describe(x.expected);
  }
}

TEST_F(CpuShifts, MirrorPixelsOfAnySize) {
  for (const Dtype dtype : {uint8, float16}) {
    for (std::int64_t channels = 2; channels <= 17; ++channels) {
      const Tensor images = dice_.tensor(dtype, {3, dice_.between(130, 700), channels});
      for (const Lengths& axes : {Lengths{1}, {2}, {1, 2}, {0, 2}}) {
        Both x{upload(images), images};
        for (const std::int64_t axis : axes) flip_along(x, axis);
        combine(x);
        ASSERT_TRUE(matches(x.actual, x.expected))
            << fmt::format("{} along {}", describe(images), axes);
      }
    }
  }
}

TEST_F(CpuShifts, PadNarrowElementsWithAnyValue) {
  for (const Dtype dtype : {int8, uint16, float16}) {
    const Tensor x = dice_.tensor(dtype, {150, dice_.between(70, 300)});
    const std::int64_t columns = x.shape[1];
    Tensor expected = rearranged(
        x, 1, columns + 5, [&](std::int64_t i) { return unpadded(i - 2, columns, PadMode::edge); });
    for (std::int64_t i = 0; i < std::ssize(expected.values); ++i) {
      if (unpadded(i % (columns + 5) - 2, columns, PadMode::constant) < 0)
        expected.values[i] = oracle::convert(99, dtype);
    }
    EXPECT_TRUE(matches(pad(upload(x), {{0, 0}, {2, 3}}, PadMode::constant, 99), expected))
        << describe(x);
  }
}

TEST_F(CpuShifts, FeedReductions) {
  for (int trial = 0; trial < 200 * scale(); ++trial) {
    Both x = any_array(dice_.pick({int8, int32, int64}));
    for (std::int64_t left = dice_.between(1, 2); left > 0; --left) disturb(x);
    // With only the one column to walk, the tables decide the order.
    const Lengths column{x.expected.shape.end()[-2], 1};
    const Tensor y = dice_.tensor(x.expected.dtype, dice_.pick({x.expected.shape, column}));
    const Array product = x.actual * upload(y);
    const Tensor expected = oracle::elementwise("multiply", {x.expected, y});
    Lengths axes = dice_.permutation(x.expected.shape.size());
    axes.resize(dice_.between(1, product.ndim()));
    std::ranges::sort(axes);
    const bool searches = dice_.one_in(2);
    ASSERT_TRUE(matches(searches ? argmax(product, axes) : sum(product, axes),
                        oracle::reduce(searches ? "argmax" : "sum", expected, axes, false)))
        << trial << ": " << describe(expected);
  }
}

TEST_F(CpuShifts, JoinWhatIsShifted) {
  for (int trial = 0; trial < 40 * scale(); ++trial) {
    Both x = any_array(dice_.pick(dtypes()));
    disturb(x);
    const auto axis = static_cast<std::size_t>(dice_.between(0, x.actual.ndim() - 1));
    const std::int64_t length = x.expected.shape[axis];
    ASSERT_TRUE(matches(
        concatenate({x.actual, x.actual}, static_cast<int>(axis)),
        rearranged(x.expected, axis, 2 * length, [&](std::int64_t i) { return i % length; })))
        << trial << ": " << describe(x.expected);
  }
}

// The table is large enough to be fetched ahead, and the longest rows are fetched as they are read.
TEST_F(CpuShifts, TakeRowsOfALargeTable) {
  for (const std::int64_t columns : {2, 3, 9, 32, 100, 1024, 20'000}) {
    const Tensor table = dice_.tensor(int32, {140'000 / columns, columns});
    Both x{upload(table), table};
    take_along(x, 0);
    EXPECT_TRUE(matches(x.actual, x.expected)) << columns;
  }
}

TEST_F(CpuShifts, TakeNoRowFromOutsideTheTable) {
  const Array table = zeros({3000, 100});
  eval(table);
  EXPECT_ERROR(take(table, arange(2001) * 1'000'000, 0).to_vector<float>(), "take", "out of range");
}

// A hash wraps round at nearly every element, so the plain body takes over after a tile.
TEST_F(CpuShifts, GiveWayWhereBoxesAreTiny) {
  constexpr std::uint32_t n = 9000;
  constexpr std::uint32_t factor = 2654435761;
  std::vector<std::int64_t> expected(n, -1);
  for (std::uint32_t i = 0; i < n; ++i) {
    if (i * factor < 1 << 30) expected[i] = (i + n - 1) % n;
  }
  const Array chosen = where(arange(n, uint32) * factor < 1 << 30, roll(arange(n), 1), -1);
  EXPECT_EQ(sum(chosen).item<std::int64_t>(), std::reduce(expected.begin(), expected.end()));
  EXPECT_EQ(chosen.to_vector<std::int64_t>(), expected);
}

/// Of two inputs of one type.
ir::Function any_function(Dice& dice, Dtype type, const auto& any_word) {
  ir::Function function;
  std::vector<ValueId> values{function.add_input(type), function.add_input(type)};
  for (int i = 0; i < 6; ++i) {
    values.push_back(function.append(Op::constant, type, {}, convert(any_word(), int64, type)));
    const ValueId a = dice.pick(values);
    const ValueId b = dice.pick(values);
    const Op op = dice.pick({Op::add, Op::subtract, Op::multiply, Op::bit_xor, Op::less,
                             Op::less_equal, Op::equal, Op::not_equal});
    values.push_back(is_comparison(op) ? function.append(Op::select, type,
                                                         {function.append(op, bool_, {a, b}),
                                                          dice.pick(values), dice.pick(values)})
                                       : function.append(op, type, {a, b}));
  }
  function.outputs = {function.append(Op::cast, dice.pick({int64, uint32}), {values.back()})};
  return function;
}

TEST(Ramps, HoldThroughoutTheirBoxEvenWhereIntegersWrap) {
  Dice dice(1);
  const auto any_word = [&] {
    const Word near = dice.pick<Word>({0, 0, 0, Word{1} << 31, Word{1} << 32, Word{1} << 63});
    return near + static_cast<Word>(dice.between(-6, 6));
  };
  std::int64_t covered = 0;
  const auto trials = static_cast<int>(3000 * scale());
  for (int trial = 0; trial < trials; ++trial) {
    const Dtype type = dice.pick({int32, uint32, int64, uint64});
    const ir::Function function = any_function(dice, type, any_word);
    std::array<backend::cpu::Ramp, 2> inputs;
    for (backend::cpu::Ramp& input : inputs) input = {any_word(), {any_word(), any_word()}};
    backend::cpu::BoxSize box{7, 5};
    const backend::cpu::Ramp result = backend::cpu::RampEvaluator(function).evaluate(inputs, box);
    for (std::int64_t i = 0; i < box[0] * box[1]; ++i, ++covered) {
      const auto at = [&](const backend::cpu::Ramp& ramp) {
        return ramp.corner + i % box[0] * ramp.slope[0] + i / box[0] * ramp.slope[1];
      };
      const std::array words{convert(at(inputs[0]), int64, type),
                             convert(at(inputs[1]), int64, type)};
      ASSERT_EQ(at(result), ir::evaluate(function, words).front()) << trial;
    }
  }
  EXPECT_GT(covered, 3 * trials);
}

}  // namespace
}  // namespace headroom::test
