// Scans on the CPU, along rows and down columns.

#include <cmath>
#include <limits>

#include "unit/cpu_layouts.hpp"

namespace headroom::test {
namespace {

// Its rows start anywhere in a line.
TEST_F(CpuLayouts, WriteALargeScanPastTheCache) {
  for (const std::int64_t columns : {7, 2051}) {
    const std::int64_t rows = (1 << 23) / columns + 1;
    const Array x = reshape(arange(rows * columns) % 3, {rows, columns}).astype(float32);
    eval(x);
    for (const int axis : {0, 1}) {
      std::vector<float> expected = x.to_vector<float>();
      const std::int64_t step = axis == 0 ? columns : 1;
      for (std::int64_t i = step; i < rows * columns; ++i)
        expected[i] += axis == 0 || i % columns > 0 ? expected[i - step] : 0;
      const Array totals = cumsum(x, axis);
      eval(totals);
      EXPECT_TRUE(totals.to_vector<float>() == expected) << columns << " columns, axis " << axis;
    }
  }
}

TEST_F(CpuLayouts, ScanRowsAndColumnsOfAnyLength) {
  for (const std::int64_t length : row_lengths) {
    // Every other one is long enough to be split.
    const Lengths shape{(length % 2 == 0 ? 3000 : 1'100'000) / length + 11, length};
    std::vector<std::int64_t> values(oracle::size_of(shape));
    for (std::int64_t& value : values) value = dice_.between(-9, 9);
    const Array x = array(values, shape).astype(dice_.pick({int8, int64, float32, float64}));
    eval(x);
    std::vector<std::int64_t> down = values;
    for (std::int64_t i = length; i < std::ssize(values); ++i) down[i] += down[i - length];
    EXPECT_TRUE(cumsum(x, 0).to_vector<std::int64_t>() == down) << length;
    for (std::int64_t i = 0; i < std::ssize(values); ++i)
      values[i] += i % length > 0 ? values[i - 1] : 0;
    EXPECT_TRUE(cumsum(x, 1).to_vector<std::int64_t>() == values) << length;
  }
}

TEST_F(CpuLayouts, ScanAFewLongStripsInOneLaunch) {
  for (const Lengths& shape :
       {Lengths{1, 1'200'001, 1}, {5, 70'003, 3}, {2, 4001, 257}, {3, 24, 1025}, {1, 1301, 700}}) {
    std::vector<std::int64_t> values(oracle::size_of(shape));
    for (std::int64_t& value : values) value = dice_.between(-1, 1);
    const Array x = array(values, shape).astype(dice_.pick({int8, float32, float64}));
    eval(x);
    for (std::int64_t i = 0; i < std::ssize(values); ++i)
      values[i] += i / shape[2] % shape[1] > 0 ? values[i - shape[2]] : 0;
    const Meter meter;
    const Array totals = cumsum(x, 1);
    eval(totals);
    EXPECT_EQ(meter.launches(), 1);
    EXPECT_TRUE(totals.to_vector<std::int64_t>() == values) << fmt::format("{}", shape);
  }
}

void expect_scanned_down_slabs(Dice& dice, Dtype dtype, const Lengths& shape) {
  std::vector<std::int64_t> values(oracle::size_of(shape));
  for (std::int64_t& value : values) value = dice.between(-9, 9);
  const Array x = array(values, shape).astype(dtype);
  eval(x);
  for (std::int64_t i = 0; i < std::ssize(values); ++i)
    values[i] += i / shape[2] % shape[1] > 0 ? values[i - shape[2]] : 0;
  EXPECT_TRUE(cumsum(x, 1).to_vector<std::int64_t>() == values) << fmt::format("{}", shape);
}

TEST_F(CpuLayouts, ScanSeveralSlabsToATile) {
  for (const std::int64_t height : {2, 8, 9, 11, 70, 341}) {
    const Lengths shape{dice_.between(5, 40), height, dice_.between(2, 1024 / height)};
    expect_scanned_down_slabs(dice_, dice_.pick({int8, float32, float64}), shape);
  }
}

// They are too little work to be split.
TEST_F(CpuLayouts, ScanSeveralTreesOneAfterAnother) {
  for (const Lengths& shape : {Lengths{1, 140'001, 1}, {1, 40'001, 3}, {1, 135, 1030}})
    expect_scanned_down_slabs(dice_, dice_.pick({int8, float32, float64}), shape);
}

TEST_F(CpuLayouts, ScanSeveralRowsOfAFewColumnsInAVector) {
  for (const Dtype dtype : {float32, int64}) {
    for (const std::int64_t columns : {2, 3, 4}) {
      for (const std::int64_t height : {70, 400, 1031, 20'011})
        expect_scanned_down_slabs(dice_, dtype, {3, height, columns});
    }
  }
}

// Three strips are split, and nine are not.
TEST_F(CpuLayouts, KeepTheLastDigitDownWideColumns) {
  for (const std::int64_t columns : {2600, 8800}) {
    const std::vector<float> terms = uniform(500 * columns, 0, 1);
    const std::vector<float> totals = cumsum(array(terms, {500, columns}), 0).to_vector<float>();
    std::vector<double> exact(columns);
    for (std::int64_t i = 0; i < std::ssize(terms); ++i) {
      const double total = exact[i % columns] += terms[i];
      ASSERT_NEAR(totals[i], total, 2 * std::numeric_limits<float>::epsilon() * total) << i;
    }
  }
}

TEST_F(CpuLayouts, KeepZerosAndInfinitiesDownWideColumns) {
  constexpr float most = std::numeric_limits<float>::max();
  constexpr float infinity = std::numeric_limits<float>::infinity();
  const Array column = array(std::vector{-0.0F, -0.0F, most, most, 1.0F, -infinity, 1.0F}, {7, 1});
  const Array totals = cumsum(broadcast_to(column, {7, 700}), 0);
  eval(totals);
  const std::vector<float> last = slice(totals, {0, 699}, {7, 700}).to_vector<float>();
  EXPECT_TRUE(last[1] == 0 && std::signbit(last[1]));
  EXPECT_EQ(last[2], most);
  EXPECT_EQ(last[4], infinity);
  EXPECT_TRUE(std::isnan(last[6]));
}

TEST_F(CpuLayouts, NeverStepBackInAScanOfWeights) {
  std::vector<float> weights = uniform(1'200'000, -40, 3);
  for (float& weight : weights) weight = weight < -30 ? 0 : std::exp(weight);
  for (const std::int64_t length : {1, 2, 3, 5, 30, 100, 600}) {
    const Array x = array(weights, {std::ssize(weights) / length, length});
    const std::vector<float> down = cumsum(x, 0).to_vector<float>();
    const std::vector<float> along = cumsum(x, 1).to_vector<float>();
    for (std::int64_t i = length; i < std::ssize(weights); ++i) {
      ASSERT_GE(down[i], down[i - length]) << length << " " << i;
      ASSERT_GE(along[i], i % length == 0 ? 0 : along[i - 1]) << length << " " << i;
    }
  }
}

}  // namespace
}  // namespace headroom::test
