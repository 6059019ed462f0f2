// Rolled, padded and taken arrays, which the CPU loads a box or a row at a time.

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include "backend/cpu/ramps.hpp"
#include "ir/evaluate.hpp"
#include "unit/cpu_shifts.hpp"

namespace headroom::test {
namespace {

using ir::Op;
using ir::ValueId;

TEST_F(CpuShifts, MoveEveryTypeInAnyWay) {
  for (int trial = 0; trial < 200 * scale(); ++trial) {
    Both x = any_array(dice_.pick(dtypes()));
    for (std::int64_t left = dice_.between(1, 3); left > 0; --left) disturb(x);
    ASSERT_TRUE(matches(x.actual, x.expected)) << trial << ": " << describe(x.expected);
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
