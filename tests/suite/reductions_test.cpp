#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

#include "base/bytes.hpp"
#include "support/checks.hpp"

namespace headroom::test {
namespace {

Array matrix() { return array<float>({1, 5, 3, 4, 2, 6}, {2, 3}); }

template <class T>
concept TakesABareAxis = requires(Array x, T axis) { hr::max(x, axis); };
static_assert(!TakesABareAxis<int> && TakesABareAxis<Axes>);

TEST(Reductions, TakeAnySetOfAxes) {
  EXPECT_TRUE(holds(sum(matrix()), float32, {}, {21}));
  EXPECT_TRUE(holds(sum(matrix(), {0}), float32, {3}, {5, 7, 9}));
  EXPECT_TRUE(holds(sum(matrix(), {-1}, /*keepdims=*/true), float32, {2, 1}, {9, 12}));
  EXPECT_TRUE(holds(sum(matrix(), {1, 0}, /*keepdims=*/true), float32, {1, 1}, {21}));
  EXPECT_TRUE(holds(sum(matrix(), {}), float32, {2, 3}, {1, 5, 3, 4, 2, 6}));
}

TEST(Reductions, WidenIntegers) {
  EXPECT_TRUE(holds(sum(array<std::int8_t>({127, 127, 127})), int64, {}, {381}));
  EXPECT_EQ(sum(ones({3}, bool_)).dtype(), int64);
  EXPECT_EQ(prod(ones({3}, uint8)).dtype(), uint64);
  EXPECT_EQ(max(ones({3}, uint8)).dtype(), uint8);
}

TEST(Reductions, CompensationDoesNotTurnInfinityIntoNaN) {
  const Array x = array<float>({1, inf, 2, inf, 1, -inf, 3e38F, 3e38F, 1}, {3, 3});
  EXPECT_TRUE(holds(sum(x, {1}), float32, {3}, {inf, nan, inf}));
}

TEST(Reductions, VarianceDividesByTheCountLessDdof) {
  EXPECT_TRUE(holds(var(matrix(), {0}), float32, {3}, {2.25, 2.25, 2.25}));
  EXPECT_TRUE(holds(var(matrix(), {0}, false, 1), float32, {3}, {4.5, 4.5, 4.5}));
  EXPECT_TRUE(holds(var(matrix(), {0}, false, 3), float32, {3}, {inf, inf, inf}));
}

TEST(Reductions, LogsumexpDoesNotOverflow) {
  const Array x = array<float>({1000, 1000, -1000, -1000, -inf, -inf, inf, inf, nan, inf}, {5, 2});
  const auto values = logsumexp(x, {1}).to_vector<float>();
  EXPECT_FLOAT_EQ(values[0], 1000 + std::numbers::ln2_v<float>);
  EXPECT_FLOAT_EQ(values[1], -1000 + std::numbers::ln2_v<float>);
  EXPECT_EQ(values[2], -inf);
  EXPECT_EQ(values[3], inf);
  EXPECT_TRUE(std::isnan(values[4]));
}

TEST(Reductions, LogsumexpCarriesItsScaleAcrossChunks) {
  const ForcedChunks chunks(100, 1024);
  // The largest value so far changes in every chunk. The sum is a geometric series.
  EXPECT_FLOAT_EQ(logsumexp(arange(-999, 1)).item<float>(), -std::log1p(-std::exp(-1.0F)));
}

TEST(Reductions, RepeatExactly) {
  const Array x = array(uniform(1'000'003, -1, 1));
  const oracle::Tensor first = download(sum(x));
  for (int run = 0; run < 20; ++run) EXPECT_TRUE(matches(sum(x), first));
}

TEST(Reductions, OfFloat16DoNotStallOrOverflowOnTheWay) {
  EXPECT_TRUE(holds(mean(full({100'000}, 3, float16)), float16, {}, {3}));
}

// Accuracy: against exact answers, and against pairwise summation of the same values.

using Group = std::span<const oracle::Value>;

/// With `T` as double this is exact, for these tests' purposes.
template <class T, class Term>
T pairwise(Group values, Term term) {
  if (values.size() == 1) return term(static_cast<T>(values[0].real));
  const std::size_t half = values.size() / 2;
  return pairwise<T>(values.first(half), term) + pairwise<T>(values.subspan(half), term);
}

template <class T>
T statistic(std::string_view name, Group values) {
  const auto count = static_cast<T>(values.size());
  const T total = pairwise<T>(values, [](T x) { return x; });
  if (name == "sum") return total;
  const T centre = total / count;
  if (name == "mean") return centre;
  return pairwise<T>(values, [&](T x) { return (x - centre) * (x - centre); }) / count;
}

/// Pairwise summation can be lucky, so one float32 epsilon is allowed beyond its worst error.
void expect_pairwise_accuracy(std::string_view name, const Array& result, const oracle::Tensor& x,
                              const oracle::Lengths& axes) {
  const auto groups = oracle::groups(x, axes);
  const auto values = result.to_vector<double>();
  ASSERT_EQ(values.size(), groups.size());
  double worst_pairwise = 0;
  for (const auto& group : groups) {
    const double error = statistic<float>(name, group) / statistic<double>(name, group) - 1;
    worst_pairwise = std::max(worst_pairwise, std::abs(error));
  }
  for (std::size_t i = 0; i < groups.size(); ++i) {
    ASSERT_LE(std::abs(values[i] / statistic<double>(name, groups[i]) - 1),
              worst_pairwise + 0x1p-23)
        << name << " of " << Shape(x.shape) << " over " << Axes(axes) << ", element " << i;
  }
}

/// Values far from zero make a running float32 total drift, and ruin `mean(x * x) - mean(x)^2`.
void expect_accurate(const Shape& shape, const oracle::Lengths& axes) {
  const Array x = array(uniform(oracle::size_of({shape.begin(), shape.end()}), 100, 101), shape);
  const oracle::Tensor host = download(x);
  expect_pairwise_accuracy("sum", sum(x, axes), host, axes);
  expect_pairwise_accuracy("var", var(x, axes), host, axes);
  expect_pairwise_accuracy("sum", sum(abs(x), axes), host, axes);
  if (exhaustive()) expect_pairwise_accuracy("mean", mean(x, axes), host, axes);
}

TEST(Accuracy, OverEverything) { expect_accurate({1 << 20}, {0}); }
TEST(Accuracy, AlongRows) { expect_accurate({5, 100'003}, {1}); }
TEST(Accuracy, DownColumns) { expect_accurate({100'003, 5}, {0}); }
TEST(Accuracy, DownManyColumns) { expect_accurate({1000, 600}, {0}); }
TEST(Accuracy, AlongAMiddleAxis) { expect_accurate({3, 50'001, 4}, {1}); }
TEST(Accuracy, AroundAMiddleAxis) { expect_accurate({401, 3, 399}, {0, 2}); }

TEST(Accuracy, AcrossChunks) {
  const ForcedChunks chunks(100, 1024);
  expect_accurate({30'000}, {0});
  expect_accurate({10'000, 3}, {0});
}

// These take one pass, from the first element of each thread or lane.
TEST(Accuracy, OfAVarianceWhateverComesFirst) {
  const ForcedChunks large_forms(std::int64_t{1} << 30, 64 * mib);
  constexpr std::int64_t rows = 20'001;
  const std::vector<float> noise = uniform(rows);
  std::vector<float> values;
  for (std::int64_t row = 0; row < rows; ++row) {
    const auto ramp = static_cast<float>(row);
    values.insert(values.end(), {noise[row] + (row == 0 ? 1e4F : 0), noise[row] + 1e6F, ramp + 5e6F,
                                 noise[row] + (row % 16 == 0 ? 300.0F : 0), -ramp * ramp});
  }
  const Array x = array(values, {rows, 5});
  const auto columns = oracle::groups(download(x), {0});
  const auto found = var(x, {0}).to_vector<double>();
  for (std::size_t i = 0; i < columns.size(); ++i)
    EXPECT_NEAR(found[i] / statistic<double>("var", columns[i]), 1, 0x1p-22) << i;
}

// In one pass, each new greatest value rescales the total so far.
TEST(Accuracy, OfALogsumexpOfRisingValues) {
  const ForcedChunks chunks(100, 1024);
  for (const double top : {0.01, 1.0, 300.0}) {
    const Array x = linspace(-top, 0, 30'000);
    double total = 0;
    for (const double value : x.to_vector<double>()) total += std::exp(value);
    EXPECT_NEAR(logsumexp(x).item<double>() / std::log(total), 1, 0x1p-22) << top;
  }
}

TEST(Reductions, VarianceIsNaNUnlessTheMeanIsFinite) {
  const ForcedChunks large_forms(std::int64_t{1} << 30, 64 * mib);
  const Array x = array({inf, 1.0F, 1.0F, 3e38F, 7.0F, 3e38F,   //
                         1.0F, 2.0F, nan, -3e38F, 7.0F, 3e38F,  //
                         2.0F, -inf, 2.0F, 0.0F, 7.0F, 3e38F},
                        {3, 6});
  EXPECT_TRUE(holds(var(x, {0}), float32, 6, {nan, nan, nan, inf, 0, 0}));
  const Array tall = reshape(broadcast_to(x, {999, 3, 6}), {-1, 6});
  EXPECT_TRUE(holds(var(tall, {0}), float32, 6, {nan, nan, nan, inf, 0, 0}));
}

TEST(Accuracy, OfARepeatedValueWhoseRoundingErrorsAllAgree) {
  constexpr int count = 3'000'000;
  EXPECT_NEAR(sum(array(std::vector(count, 0.1F))).item<double>() / (count * double{0.1F}), 1,
              0x1p-22);
}

// A factor for each row keeps the axes apart, and draws are made four at a time.
TEST(Reductions, SumDrawsThatComeInManyShortRows) {
  for (const std::int64_t columns : {1024, 1028, 4100}) {
    const Shape shape{1024, columns};
    const Array factors = array(std::vector<float>(1024, 2), {1024, 1});
    double expected = 0;
    for (const float x : Generator(1).sample(Uniform(0, 1), shape).to_vector<float>())
      expected += 2 * x;
    const Array total = sum(Generator(1).sample(Uniform(0, 1), shape) * factors);
    EXPECT_NEAR(total.item<double>(), expected, 2e-7 * expected) << columns;
  }
}

}  // namespace
}  // namespace headroom::test
