// Work that needs a reduction along an axis other than the last, and still reads its input once.

#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include "base/bytes.hpp"
#include "base/dtype.hpp"
#include "support/checks.hpp"
#include "support/dice.hpp"

namespace headroom::test {
namespace {

using oracle::elementwise;
using oracle::Lengths;
using oracle::Tensor;

class ColumnStatistics : public testing::Test {
 protected:
  Dice dice_{1};

 private:
  ForcedChunks unrolled_{std::int64_t{1} << 30, 64 * mib};
};

/// Each is reduced along its middle axis.
std::vector<Lengths> shapes() {
  if (!exhaustive()) return {{3, 3, 260}, {2, 21, 37}, {2, 21, 67}};
  return {{3, 3, 260},  {2, 21, 37},   {2, 21, 67},    {2, 2, 2051}, {70, 10, 16},
          {20, 10, 64}, {1, 15, 1040}, {17, 129, 100}, {16, 500, 17}};
}

/// The CPU leaves small slabs of narrow columns to several passes.
bool are_held(std::int64_t height, std::int64_t width) {
  return compiles_kernels() || width >= 64 || height * width >= 4096;
}

/// Too narrow to hold. Each is on a level of its own, and the last one rises.
Array tall_columns(std::int64_t height) {
  std::vector<float> values = uniform(3 * height, -5, 5);
  for (std::int64_t row = 0; row < height; ++row) {
    values[3 * row + 1] += 1000;
    values[3 * row + 2] = static_cast<float>(row) / 512;
  }
  return array(values, {height, 3});
}

void expect_sums_of_exponentials(const Array& found, const Array& exponents) {
  const auto columns = oracle::groups(download(exponents), {0});
  const auto sums = found.to_vector<double>();
  for (std::size_t i = 0; i < columns.size(); ++i) {
    double total = 0;
    for (const oracle::Value exponent : columns[i]) total += std::exp(exponent.real);
    EXPECT_NEAR(sums[i] / total, 1, 0x1p-21) << i;
  }
}

TEST_F(ColumnStatistics, ThatAreNotHeldGiveAGpuASoftmaxsDivisorWithItsMaximum) {
  const Array x = tall_columns(5001);
  const auto launches_for = [](const std::vector<Array>& results) {
    const Meter meter;
    eval(results);
    return meter.launches();
  };
  const Array greatest = max(x, {0}, true);
  const Array total = sum(exp(x - greatest), {0});
  EXPECT_EQ(launches_for({greatest, total}) == launches_for({max(x, {0})}), compiles_kernels());
  expect_sums_of_exponentials(total, x - greatest);
}

void expect_variances_and_log_sums(const Array& x, const Axes& axes,
                                   const std::vector<Array>& found) {
  const auto groups = oracle::groups(download(x), {axes.begin(), axes.end()});
  const auto variances = found[0].to_vector<double>();
  const auto log_sums = found[1].to_vector<double>();
  const double error = x.dtype() == float64 ? 1e-13 : x.dtype() == float32 ? 0x1p-21 : 0x1p-10;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    const auto count = static_cast<double>(groups[i].size());
    double mean = 0;
    for (const oracle::Value value : groups[i]) mean += value.real / count;
    double squares = 0;
    double exponentials = 0;
    for (const oracle::Value value : groups[i]) {
      squares += (value.real - mean) * (value.real - mean);
      exponentials += std::exp(value.real);
    }
    ASSERT_NEAR(variances[i] * count / squares, 1, error) << i;
    ASSERT_NEAR(log_sums[i] / std::log(exponentials), 1, error) << i;
  }
}

TEST_F(ColumnStatistics, ThatAreNotHeldTakeOnePassForAVarianceOrALogsumexp) {
  const auto launches_for = [](const Array& result) {
    const Meter meter;
    eval(result);
    return meter.launches();
  };
  const Array x = tall_columns(50'000);
  const auto of_one_pass = launches_for(mean(x, {0}));
  EXPECT_EQ(launches_for(var(x, {0})), of_one_pass);
  EXPECT_LE(launches_for(logsumexp(x, {0})), of_one_pass);
}

TEST_F(ColumnStatistics, ThatAreNotHeldHaveTheRightVariancesAndLogSums) {
  std::vector<std::pair<Shape, Axes>> all{{{5003, 3}, {0}}};
  // The last has rows, of several pieces each.
  if (exhaustive())
    all.insert(all.end(), {{{2, 1531, 7}, {1}}, {{37, 5, 61, 3}, {0, 2}}, {{9, 2, 2500}, {0, 2}}});
  for (const auto& [shape, axes] : all) {
    for (const Dtype dtype : dtypes()) {
      if (exhaustive() ? !is_float(dtype) : dtype != float32) continue;
      SCOPED_TRACE(fmt::format("{} {}", name(dtype), shape));
      const Array drawn = Generator(1).sample(Uniform(-3, 5), shape).astype(dtype);
      const auto check = [&](const Array& x) {
        const std::vector found{var(x, axes), logsumexp(x, axes), sum(x, axes)};
        eval(found);
        expect_variances_and_log_sums(x, axes, found);
      };
      check(drawn);
      check(drawn);  // It is stored by now.
      check(roll(drawn, 1, 1) * drawn);
    }
  }
}

// The CPU pairs these as it computes them, four stacks of rows at a time.
TEST_F(ColumnStatistics, OfComputedValuesCountEachRowOnce) {
  for (const Lengths& shape : {Lengths{2, 1031, 5}, {1, 11, 1100}}) {
    const Tensor x = dice_.tensor(dice_.pick(std::vector{int8, int32, uint64}), shape);
    const Tensor y = dice_.tensor(x.dtype, {shape[1], 1});
    SCOPED_TRACE(fmt::format("{} {}", name(x.dtype), shape));
    const Tensor terms = elementwise("multiply", {x, y});
    const Array on_device = upload(x);
    const Array product = on_device * upload(y);
    EXPECT_TRUE(matches(sum(product, {1}), oracle::reduce("sum", terms, {1}, false)));
    const std::vector together{max(product, {1}), sum(on_device, {1}), min(product, {1})};
    eval(together);
    EXPECT_TRUE(matches(together[0], oracle::reduce("max", terms, {1}, false)));
    EXPECT_TRUE(matches(together[1], oracle::reduce("sum", x, {1}, false)));
    EXPECT_TRUE(matches(together[2], oracle::reduce("min", terms, {1}, false)));
  }
}

TEST_F(ColumnStatistics, LeaveASoftmaxsExponentialsToOverwriteItsInput) {
  Array x = tall_columns(50'000);
  x = exp(x - max(x, {0}, true));
  const Array total = sum(x, {0});
  const Meter meter;
  eval(x);
  EXPECT_LT(meter.peak(), x.size() * 2);
  expect_sums_of_exponentials(total, log(x));
}

TEST_F(ColumnStatistics, SumExponentialsOfWhateverElseIsSubtracted) {
  const Array x = array(uniform(70 * 70 * 3, -3, 3), {70, 70, 3});
  const Array y = array(uniform(70 * 70 * 3, 0, 2), {70, 70, 3});
  const auto shifts = [&] {
    return std::vector{max(y, {0, 1}), min(x, {0, 1}), max(x, {0}, true), max(x)};
  };
  for (std::size_t i = 0; i < shifts().size(); ++i) {
    expect_sums_of_exponentials(sum(exp(x - shifts()[i]), {0, 1}),
                                reshape(x - shifts()[i], {-1, 3}));
  }
  // Without its axis, each row's maximum goes to a column.
  const Array square = array(uniform(3 * 3, -3, 3), {3, 3});
  const Array tall = broadcast_to(square, {500, 3, 3});
  const Array crossed = tall - max(tall, {0, 2});
  expect_sums_of_exponentials(sum(exp(crossed), {0, 2}),
                              reshape(transpose(crossed, {0, 2, 1}), {-1, 3}));
}

TEST_F(ColumnStatistics, GiveASoftmaxsDivisorAsNaNUnlessTheMaximumIsFinite) {
  constexpr std::int64_t height = 3000;
  std::vector<float> values;
  for (std::int64_t row = 0; row < height; ++row) {
    const bool is_odd_one = row == 1234;
    values.insert(values.end(), {is_odd_one ? inf : 0, is_odd_one ? nan : 0, -inf,
                                 is_odd_one ? 5 : -inf, row % 3 == 0 ? 3e38F : -3e38F});
  }
  const Array x = array(values, {height, 5});
  EXPECT_TRUE(holds(sum(exp(x - max(x, {0})), {0}), float32, 5, {nan, nan, nan, 1, height / 3}));
  EXPECT_TRUE(holds(logsumexp(x, {0}), float32, 5, {inf, nan, -inf, 5, 3e38F}));
}

TEST_F(ColumnStatistics, TakeASoftmaxInOneKernel) {
  for (const Lengths& shape : shapes()) {
    SCOPED_TRACE(fmt::format("{}", shape));
    const std::int64_t width = shape[2];
    const std::int64_t slab = shape[1] * width;
    const std::vector<float> values = uniform(shape[0] * slab, -5, 5);
    const Array x = array(values, shape);
    const Meter meter;
    const Array e = exp(x - max(x, {1}, true));
    const auto found = (e / sum(e, {1}, true)).to_vector<double>();
    EXPECT_EQ(meter.launches() == 1, are_held(shape[1], width));
    const auto logs = logsumexp(x, {1}).to_vector<double>();
    for (std::int64_t column = 0; column < shape[0] * width; ++column) {
      const std::int64_t top = column / width * slab + column % width;
      double total = 0;
      for (std::int64_t i = top; i < top + slab; i += width) total += std::exp(double{values[i]});
      ASSERT_NEAR(logs[column], std::log(total), 2e-6);
      for (std::int64_t i = top; i < top + slab; i += width)
        ASSERT_NEAR(found[i] * total / std::exp(double{values[i]}), 1, 1e-6) << i;
    }
  }
}

TEST_F(ColumnStatistics, GiveResultsOfEveryWidthTogether) {
  for (const Lengths& shape : shapes()) {
    const Tensor x = dice_.tensor(dice_.pick(dtypes()), shape);
    SCOPED_TRACE(fmt::format("{} {}", name(x.dtype), shape));
    const Tensor is_above = elementwise("greater", {x, oracle::reduce("min", x, {1}, true)});
    const Array on_device = upload(x);
    const auto above = [&] { return on_device > min(on_device, {1}, true); };
    const Array mask = above();
    const std::vector maps{mask, argmax(mask, {1}, true) + mask};
    eval(maps);
    EXPECT_TRUE(matches(maps[0], is_above));
    EXPECT_TRUE(matches(
        maps[1], elementwise("add", {oracle::reduce("argmax", is_above, {1}, true), is_above})));
    const Array counted = above();
    const std::vector folds{sum(counted, {1}), any(counted, {1})};
    eval(folds);
    EXPECT_TRUE(matches(folds[0], oracle::reduce("sum", is_above, {1}, false)));
    EXPECT_TRUE(matches(folds[1], oracle::reduce("any", is_above, {1}, false)));
  }
}

// The operands that are broadcast keep the neighbouring axes from merging.
TEST_F(ColumnStatistics, SpanSeveralAxes) {
  std::vector<Lengths> all{{2, 3, 5, 4, 9}, {2, 3, 5, 8, 9}};
  // The CPU stacks the rows of these along the second reduced axis, and along the first.
  if (exhaustive()) all.insert(all.end(), {{2, 7, 71, 1, 17}, {2, 163, 3, 1, 17}});
  for (const Lengths& shape : all) {
    SCOPED_TRACE(fmt::format("{}", shape));
    const Tensor x = dice_.tensor(int32, shape);
    const Tensor y = dice_.tensor(int32, {shape[1], 1, shape[3], 1});
    const Tensor terms = elementwise("add", {x, y});
    const Tensor greatest = oracle::reduce("max", terms, {1, 2}, true);
    const Array both = upload(x) + upload(y);
    const Meter meter;
    EXPECT_TRUE(
        matches(both - max(both, {1, 2}, true), elementwise("subtract", {terms, greatest})));
    EXPECT_EQ(meter.launches() == 1, are_held(shape[1] * shape[2], shape[3] * shape[4]));

    const Array top = max(both, {1, 2}, true);
    const std::vector together{both < top, both ^ top};
    eval(together);
    EXPECT_TRUE(matches(together[0], elementwise("less", {terms, greatest})));
    EXPECT_TRUE(matches(together[1], elementwise("bitwise_xor", {terms, greatest})));
  }
}

// In a cube every reduction has the same shape, wherever it is then put.
TEST_F(ColumnStatistics, AreHeldOnlyForTheirOwnElements) {
  const Tensor x = dice_.tensor(int32, {16, 16, 16});
  const Array on_device = upload(x);
  for (const std::int64_t reduced : {0, 1, 2}) {
    for (const std::int64_t spread : {0, 1}) {
      Tensor greatest = oracle::reduce("max", x, {reduced}, false);
      greatest.shape.insert(greatest.shape.begin() + spread, 1);
      EXPECT_TRUE(matches(on_device - expand_dims(max(on_device, {reduced}), {spread}),
                          elementwise("subtract", {x, greatest})))
          << reduced << " " << spread;
    }
  }
}

}  // namespace
}  // namespace headroom::test
