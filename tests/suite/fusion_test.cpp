// Laziness and fusion, as counters() and memory_stats() show them.

#include <cmath>

#include "support/checks.hpp"
#include "support/memory.hpp"

namespace headroom::test {
namespace {

constexpr std::int64_t side = 1024;
constexpr std::int64_t bytes = 4 * side * side;

Array square_matrix() { return array(uniform(side * side), {side, side}); }

TEST(Laziness, BuildingAnExpressionCostsNothing) {
  const Array x = square_matrix();
  const Meter meter;
  const Array y = sum(exp(x) + transpose(x), {0}) * ones({1'000'000, side});
  EXPECT_EQ(y.shape(), Shape({1'000'000, side}));
  EXPECT_EQ(meter.launches(), 0);
  EXPECT_EQ(meter.kernels(), 0);
  EXPECT_EQ(meter.peak(), 0);
}

TEST(Laziness, AResultIsComputedOnce) {
  const Array y = square_matrix() * 2;
  eval(y);
  const Meter meter;
  eval(y, Array(y));
  EXPECT_EQ(y.to_vector<float>()[7], 2 * uniform(side * side)[7]);
  EXPECT_EQ(meter.launches(), 0);
}

TEST(Laziness, AResultLetsGoOfItsInputs) {
  const Meter meter;
  Array y = square_matrix() * 2;
  EXPECT_EQ(meter.live(), bytes);
  eval(y);
  synchronize();
  EXPECT_EQ(meter.live(), bytes);
  y = {};
  EXPECT_EQ(meter.live(), 0);
}

TEST(Fusion, ElementwiseWorkAndViewsAreOneLaunch) {
  const Array x = square_matrix();
  const Meter meter;
  const Array y = where(x > 0.5, sqrt(transpose(x * 2)), slice(x + 1, {3}, {4})).astype(float16);
  eval(y);
  EXPECT_EQ(meter.launches(), 1);
  EXPECT_LT(meter.peak(), bytes / 2 + bytes / 20);
}

TEST(Fusion, ResultsEvaluatedTogetherShareALaunch) {
  const Array x = square_matrix();
  const Meter meter;
  const Array shared = exp(x);
  eval(std::vector{shared + 1, shared * 3});
  EXPECT_EQ(meter.launches(), 1);
  EXPECT_LT(meter.peak(), 2 * bytes + bytes / 20);
}

TEST(Fusion, ATemporaryInScopeIsNotStored) {
  const Array x = square_matrix();
  const Meter meter;
  const Array temporary = exp(x);
  eval(sum(temporary));
  EXPECT_LE(meter.launches(), 2);
  EXPECT_LT(meter.peak(), bytes / 20);
}

TEST(Fusion, ViewsAndBroadcastsFuseIntoReductions) {
  const Array column = array(uniform(side), {side, 1});
  const Meter meter;
  eval(max(abs(column - transpose(column)), {1}));
  EXPECT_LE(meter.launches(), 2);
  EXPECT_LT(meter.peak(), bytes / 20);
}

TEST(Fusion, AReductionIsNotRepeatedForEachElementThatUsesIt) {
  const Array x = square_matrix();
  const Meter meter;
  const Array e = exp(x - max(x, {1}, true));
  const Array softmax = e / sum(e, {1}, true);
  eval(softmax);
  EXPECT_LE(meter.launches(), 5);
  EXPECT_LT(meter.peak(), bytes + bytes / 20);
  for (const float total : sum(softmax, {1}).to_vector<float>()) ASSERT_NEAR(total, 1, 1e-6);
}

TEST(Fusion, AReductionThatIsWrittenTwiceIsDoneOnce) {
  const Array x = square_matrix();
  const auto peak_and_launches = [](const Array& result) {
    const Meter meter;
    eval(result);
    return std::pair(meter.peak(), meter.launches());
  };
  const Array twice = max(x) * sum(x - max(x));
  const Array once = [&] {
    const Array greatest = max(x);
    return greatest * sum(x - greatest);
  }();
  const auto cost = peak_and_launches(twice);
  EXPECT_EQ(cost, peak_and_launches(once));
  EXPECT_EQ(twice.item<float>(), once.item<float>());
}

TEST(Fusion, ReductionsThatOnlyLookAlikeAreKeptApart) {
  const Array x = array({1, 2, 30, 40}, {2, 2});
  // The maxima broadcast along the rows in one, and down the columns in the other.
  EXPECT_TRUE(holds(sum(x - max(x, {1}, true), {1}) * 1000 + sum(x - max(x, {1}), {1}), int64, {2},
                    {-1039, -9972}));
  EXPECT_TRUE(holds(max(x, {0}) - max(x, {1}) + min(x, {1}), int32, {2}, {29, 30}));
  // The second has the schedule of the first.
  for (const int factor : {2, 3})
    EXPECT_EQ((sum(x * 2) - sum(x * factor)).item<int>(), 73 * (2 - factor));
}

TEST(Fusion, ARepeatedReductionThatIsKeptLetsGoOfItsInput) {
  const Meter meter;
  Array x = square_matrix();
  const Array kept = -max(x);
  eval(max(x) + kept);
  x = {};
  EXPECT_LT(meter.live(), bytes / 2);
}

// The first read streams the result, so the second needs what the first left of the graph.
TEST(Fusion, ARepeatedReductionOutlivesAnInputThatIsOverwritten) {
  constexpr std::int64_t length = 1 << 16;
  const Array result = [] {
    const Array x = arange(length).astype(float32);
    eval(x);
    return broadcast_to(take(x - max(x), arange(length)), {32, length}) + max(x);
  }();
  const OnlyRoomFor limit(bytes);
  for (int read = 0; read < 2; ++read) EXPECT_EQ(result.to_vector<float>()[5], 5) << read;
}

TEST(Fusion, SharedWorkDoesNotMultiply) {
  Array x = array({1, 3});
  for (int doubling = 0; doubling < 30; ++doubling) x = x + x;
  EXPECT_TRUE(holds(x, int32, {2}, {1 << 30, 3U << 30}));
}

TEST(Kernels, AreReusedForOtherNumbersAndSizes) {
  const auto scaled = [](int n) { return array(std::vector(n, 2.0F)) * n + 0.25 * n; };
  eval(scaled(100));
  const Meter meter;
  for (int n = 101; n < 140; ++n) {
    EXPECT_EQ(scaled(n).to_vector<double>(), std::vector(n, 2.25 * n));
  }
  EXPECT_EQ(meter.kernels(), 0);
}

TEST(Buffers, AreReusedUntilTheCacheIsCleared) {
  const Array x = square_matrix();
  eval(x * 2);
  const Meter meter;
  for (int pass = 0; pass < 10; ++pass) {
    eval(x * 2);
    synchronize();
  }
  EXPECT_EQ(meter.allocations(), 0);
  EXPECT_GE(memory_stats().cached, bytes);

  clear_cache();
  const MemoryStats stats = memory_stats();
  EXPECT_EQ(stats.cached, 0);
  EXPECT_EQ(stats.in_flight, 0);
  EXPECT_GE(stats.limit, stats.live);
  EXPECT_NE(stats.limit_reason, "");
}

void expect_steady_passes(const std::function<void(const Array&, double exact)>& finish) {
  const std::int64_t n = is_real_gpu() ? 8192 : side;
  const std::vector<float> values = uniform(n * n);
  double exact = 0;
  for (const float value : values) exact += std::exp(double{value});

  const Meter from_the_start;
  const Array x = array(values, {n, n});
  finish(sum(exp(x)), exact);
  const std::uint64_t first_kernels = from_the_start.kernels();
  for (int pass = 1; pass < 300; ++pass) finish(sum(exp(x)), exact);
  synchronize();

  EXPECT_EQ(from_the_start.kernels(), first_kernels);
  EXPECT_GE(from_the_start.launches(), 300);
  EXPECT_LE(from_the_start.launches(), 600);
  EXPECT_GE(from_the_start.peak(), 4 * n * n);
  EXPECT_LT(from_the_start.peak(), 4 * n * n * 105 / 100);
}

TEST(SumOfExp, ThreeHundredPassesEachRead) {
  expect_steady_passes(
      [](const Array& total, double exact) { ASSERT_NEAR(total.item<double>() / exact, 1, 1e-6); });
}

TEST(SumOfExp, ThreeHundredPassesWithoutWaiting) {
  expect_steady_passes([](const Array& total, double /*exact*/) { eval(total); });
}

TEST(Schedules, ThatAreReusedTakeEachGraphsOwnNumbersAndShape) {
  const Array a = array<float>({1, 2, 3, 4}, {2, 2});
  const Array b = array<float>({5, 6, 7, 8}, {2, 2});
  for (const float k : {2.0F, 3.0F}) {
    EXPECT_TRUE(holds(a * k - a, float32, {2, 2}, {k - 1, 2 * k - 2, 3 * k - 3, 4 * k - 4}));
    EXPECT_TRUE(holds(a * k - b, float32, {2, 2}, {k - 5, 2 * k - 6, 3 * k - 7, 4 * k - 8}));
    EXPECT_TRUE(holds(sum(a * k, {0}) + 1, float32, {2}, {4 * k + 1, 6 * k + 1}));
    EXPECT_TRUE(holds(sum(a * k, {1}) + 1, float32, {2}, {3 * k + 1, 7 * k + 1}));
  }
}

}  // namespace
}  // namespace headroom::test
