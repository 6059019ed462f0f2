// Reductions on the CPU, along and across its lanes.

#include <limits>
#include <utility>

#include "unit/cpu_layouts.hpp"

namespace headroom::test {
namespace {

void expect_reductions(Dice& dice, Dtype dtype, const Lengths& shape, const Lengths& axes) {
  const Tensor x = dice.tensor(dtype, shape);
  SCOPED_TRACE(fmt::format("{} over {}", describe(x), axes));
  const Array a = upload(x);
  EXPECT_TRUE(matches(argmax(a, axes), oracle::reduce("argmax", x, axes, false)));
  EXPECT_TRUE(matches(argmin(a, axes), oracle::reduce("argmin", x, axes, false)));
  const Tensor y = signs(dice, dtype == float16 ? float32 : dtype, shape);
  const Array b = upload(y);
  EXPECT_TRUE(matches(max(b, axes), oracle::reduce("max", y, axes, false)));
  EXPECT_TRUE(matches(prod(b, axes), product(y, axes, false)));
  const Array total = sum(b, axes);
  const Array least = min(b, axes);
  if (dice.one_in(2)) eval(total, least);
  EXPECT_TRUE(matches(total, oracle::reduce("sum", y, axes, false)));
  EXPECT_TRUE(matches(least, oracle::reduce("min", y, axes, false)));
}

/// In one kernel: of an array as it is, and of that beside values of another width.
void expect_joint_reductions(Dice& dice, Dtype dtype, const Lengths& shape, const Lengths& axes) {
  Tensor x = dice.tensor(dtype, shape);
  // An extreme may be either of two zeros.
  for (oracle::Value& value : x.values) value.real += 0.0;
  const Tensor y = signs(dice, float64, shape);
  SCOPED_TRACE(fmt::format("{} over {}", describe(x), axes));
  const Array a = upload(x);
  const Array b = upload(y);
  const std::vector extremes{min(a, axes), max(a, axes)};
  eval(extremes);
  EXPECT_TRUE(matches(extremes[0], oracle::reduce("min", x, axes, false)));
  EXPECT_TRUE(matches(extremes[1], oracle::reduce("max", x, axes, false)));
  // A search joins them only if its values are costly.
  const Array costly = where(sin(cos(sin(b))) > 0, b, -1);
  const std::vector mixed{sum(b, axes), max(a, axes), argmin(costly, axes), prod(costly, axes)};
  eval(mixed);
  EXPECT_TRUE(matches(mixed[0], oracle::reduce("sum", y, axes, false)));
  EXPECT_TRUE(matches(mixed[1], oracle::reduce("max", x, axes, false)));
  EXPECT_TRUE(matches(mixed[2], oracle::reduce("argmin", y, axes, false)));
  EXPECT_TRUE(matches(mixed[3], product(y, axes, false)));
}

TEST_F(CpuLayouts, ReduceInSeveralWaysAtOnce) {
  for (const Dtype dtype : {int8, float16, float32, float64}) {
    for (const Lengths& shape : {Lengths{1100, 5}, {130, 100}, {20, 1050}, {2, 41'001}}) {
      for (const Lengths& axes : {Lengths{0}, {1}})
        expect_joint_reductions(dice_, dtype, shape, axes);
    }
    for (const Lengths& axes : {Lengths{1}, {0, 2}})
      expect_joint_reductions(dice_, dtype, {90, 12, dice_.between(2, 20)}, axes);
  }
}

TEST_F(CpuLayouts, ReduceRowsAndColumnsOfAnyLength) {
  for (const std::int64_t length : row_lengths) {
    for (const Dtype dtype : {float32, float64, dice_.pick(dtypes())}) {
      const Lengths shape{5000 / length + dice_.between(2, length > 1000 ? 11 : 40), length};
      expect_reductions(dice_, dtype, shape, {0});
      expect_reductions(dice_, dtype, shape, {1});
    }
  }
}

TEST_F(CpuLayouts, ReduceShortRowsOfNarrowTypesWhereTheyLie) {
  for (const std::int64_t length : {7, 8, 9, 33, 64, 127}) {
    for (const Dtype dtype : {bool_, int8, uint8, int16, uint16, float16}) {
      const Lengths shape{dice_.between(1025, 1100), length};
      const Tensor x = dtype == float16 ? signs(dice_, dtype, shape) : dice_.tensor(dtype, shape);
      SCOPED_TRACE(describe(x));
      EXPECT_TRUE(matches(sum(upload(x), {1}), oracle::reduce("sum", x, {1}, false)));
      EXPECT_TRUE(matches(min(upload(x), {1}), oracle::reduce("min", x, {1}, false)));
    }
  }
}

TEST_F(CpuLayouts, ReduceAnyAxesOfEveryType) {
  for (const Dtype dtype : dtypes()) {
    const Lengths shape =
        dice_.pick({Lengths{3, 301, 3}, {150, 5, 3}, {7, 9, 131}, {35, 4, 19}, {40, 21, 3}});
    for (const Lengths& axes : {Lengths{0}, {1}, {0, 1}, {0, 2}, {1, 2}})
      expect_reductions(dice_, dtype, shape, axes);
  }
}

TEST_F(CpuLayouts, ReduceEveryTypeWhereItLies) {
  for (const Dtype dtype : dtypes()) {
    expect_reductions(dice_, dtype, {2, dice_.between(9000, 11'000)}, {1});
    expect_reductions(dice_, dtype, {dice_.between(17, 30), dice_.between(1030, 1100)}, {0});
    expect_reductions(dice_, dtype, {90, dice_.between(2, 15), dice_.between(2, 20)}, {1});
    expect_reductions(dice_, dtype, {9, 2, dice_.between(256, 1100)}, {0, 2});
  }
}

TEST_F(CpuLayouts, ReduceManyRowsPieceByPiece) {
  for (const Dtype dtype : dtypes()) {
    for (const std::int64_t piece : {16, 17, 63, 64, 65})
      expect_reductions(dice_, dtype, {dice_.between(1, 3), dice_.between(65, 80), piece}, {0, 2});
    expect_reductions(dice_, dtype, {3, dice_.pick({513, 1023, 2049, 4095, 4096})}, {1});
  }
  expect_reductions(dice_, int8, {2, 600, 20}, {0, 2});
  expect_joint_reductions(dice_, float32, {3, 20, 70}, {0, 2});
}

TEST_F(CpuLayouts, FindALoneWinnerAnywhereInARow) {
  for (const Dtype dtype : {int8, uint16, float16, float32, int64}) {
    for (const std::int64_t length : {70, 4096}) {
      SCOPED_TRACE(fmt::format("{}, rows of {}", name(dtype), length));
      const Array places = arange(length, int64);
      const Array x = (expand_dims(places, {1}) == places).astype(dtype);
      eval(x);
      EXPECT_EQ(argmax(x, {1}).to_vector<int>(), places.to_vector<int>());
    }
  }
}

// Short pieces leave the most partial results.
TEST_F(CpuLayouts, ReduceRowsOfSeveralChunks) {
  for (const Dtype dtype : {float32, float64, int8}) {
    expect_reductions(dice_, dtype, {2, dice_.between(66'000, 76'000)}, {1});
    expect_reductions(dice_, dtype, {140, 2, dice_.between(256, 270)}, {0, 2});
  }
}

// Small slabs are folded side by side, and larger ones stacked.
TEST_F(CpuLayouts, ReduceSlabsOnEitherSideOfStacking) {
  expect_reductions(dice_, float32, {90, 2048, 4}, {1});
  expect_reductions(dice_, float32, {90, 2049, 3}, {1});
  expect_reductions(dice_, int8, {7, 1536, 2}, {1});
  expect_reductions(dice_, int8, {7, 1537, 2}, {1});
  expect_reductions(dice_, float64, {7, 256, 32}, {1});
  expect_reductions(dice_, int32, {7, 200, 33}, {1});
}

// The rows are stacked, and the last of those axes ends in the middle of a stack or of a split.
TEST_F(CpuLayouts, ReduceTwoAxesAroundAKeptOne) {
  for (const Lengths& shape : {Lengths{41, 3, 37, 4}, {300, 2, 67, 30}, {3, 70, 9, 23}}) {
    for (const Lengths& axes : {Lengths{0, 2}, {1, 3}})
      expect_reductions(dice_, dice_.pick({float32, float64, int8}), shape, axes);
  }
}

TEST_F(CpuLayouts, SumNarrowIntegersPastThirtyTwoBits) {
  constexpr std::int64_t count = 70'000;
  for (const auto& [dtype, value] : {std::pair{int16, -32'768}, {uint16, 65'535}}) {
    const Array x = array(std::vector(16 * count, value), {count, 16}).astype(dtype);
    eval(x);
    EXPECT_EQ(sum(x).item<std::int64_t>(), 16 * count * value);
    EXPECT_EQ(sum(x, {0}).to_vector<std::int64_t>(), std::vector(16, count * value));
  }
}

TEST_F(CpuLayouts, FindTheFirstOfTiesThatLieInAnotherOrder) {
  for (const Lengths& shape : {Lengths{5, 4, 30}, {70, 90, 3}}) {
    const Tensor x = dice_.tensor(float32, shape);
    for (const Lengths& order : {Lengths{2, 1, 0}, {1, 0, 2}, {0, 2, 1}}) {
      for (const Lengths& axes : {Lengths{0, 1}, {1, 2}, {0, 1, 2}}) {
        EXPECT_TRUE(matches(argmax(transpose(upload(x), order), axes),
                            oracle::reduce("argmax", oracle::transpose(x, order), axes, false)));
      }
    }
  }
}

TEST_F(CpuLayouts, TotalInputsThatLieAcrossEachOther) {
  for (const Lengths& shape : {Lengths{300, 301},
                               {3, 30'000},
                               {2500, 40},
                               {20, 3, 1700},
                               {170, 200, 3},
                               {9, 30, 11, 40}}) {
    for (const Dtype dtype : {int8, float32, float64}) {
      const Lengths order = dice_.permutation(shape.size());
      const Tensor x = signs(dice_, dtype, shape);
      const Tensor turned = oracle::transpose(x, order);
      const Tensor y = signs(dice_, dtype, turned.shape);
      const Tensor terms = oracle::astype(oracle::elementwise("multiply", {turned, y}), int64);
      const Array product = transpose(upload(x), order) * upload(y);
      for (Lengths axes = dice_.permutation(shape.size()); !axes.empty(); axes.pop_back()) {
        EXPECT_TRUE(
            matches(sum(product, axes).astype(int64), oracle::reduce("sum", terms, axes, false)))
            << fmt::format("{} in the order {}, over {}", describe(x), order, axes);
      }
      EXPECT_TRUE(all(upload(turned) == transpose(upload(x), order)).item<bool>());
    }
  }
}

// Rows are longer than a panel or share a tile, and a group's rows run on into the next plane.
TEST_F(CpuLayouts, ReduceRowsOfInputsThatLieAcrossEachOther) {
  for (const Lengths& shape : {Lengths{1, 2100, 90}, {3, 600, 700}, {5, 1700, 33}}) {
    const Tensor x = dice_.tensor(dice_.pick({int8, int32, int64}), shape);
    const Tensor turned = oracle::transpose(x, {0, 2, 1});
    const Tensor y = dice_.tensor(x.dtype, turned.shape);
    const Tensor terms = oracle::elementwise("multiply", {turned, y});
    const Array product = swapaxes(upload(x), 1, 2) * upload(y);
    for (const std::int64_t axis : {1, 2}) {
      SCOPED_TRACE(fmt::format("{} along {}", describe(x), axis));
      EXPECT_TRUE(matches(sum(product, {axis}), oracle::reduce("sum", terms, {axis}, false)));
      EXPECT_TRUE(matches(max(product, {axis}), oracle::reduce("max", terms, {axis}, false)));
    }
  }
}

TEST_F(CpuLayouts, KeepTheLastDigitOfATotalAcrossPanels) {
  constexpr std::int64_t side = 2100;
  const std::vector<float> values = uniform(side * side);
  double exact = 0;
  for (std::int64_t i = 0; i < side * side; ++i)
    exact += values[i] * values[i % side * side + i / side];
  const Array x = array(values, {side, side});
  EXPECT_NEAR(sum(x * transpose(x)).item<float>(), exact,
              std::numeric_limits<float>::epsilon() * exact);
}

TEST_F(CpuLayouts, WriteManyTotalsPastTheCache) {
  constexpr std::int64_t count = (1 << 22) + 1031;
  const Array x = (arange(2 * count) % 101).astype(int8);
  eval(x);
  const auto along = sum(reshape(x, {count, 2}), {1}).to_vector<std::int64_t>();
  const auto down = sum(reshape(x, {2, count}), {0}).to_vector<std::int64_t>();
  std::int64_t wrong = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    wrong += along[i] == 2 * i % 101 + (2 * i + 1) % 101 ? 0 : 1;
    wrong += down[i] == i % 101 + (count + i) % 101 ? 0 : 1;
  }
  EXPECT_EQ(wrong, 0);
}

}  // namespace
}  // namespace headroom::test
