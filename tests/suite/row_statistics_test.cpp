// Work on rows that needs a reduction of each, and still reads them only once.

#include <array>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include <gmock/gmock.h>

#include "base/bytes.hpp"
#include "support/checks.hpp"
#include "support/dice.hpp"

namespace headroom::test {
namespace {

using oracle::Tensor;

class RowStatistics : public testing::Test {
  ForcedChunks unrolled_{std::int64_t{1} << 30, 64 * mib};
};

constexpr std::int64_t rows = 19;
constexpr std::array lengths{17, 100, 1001, 20'004};

/// Groups that share a row on a GPU need their board cleared.
std::uint64_t clearings(std::int64_t length) {
  return compiles_kernels() && length > 16'384 ? 1 : 0;
}

struct Exact {
  explicit Exact(std::span<const float> row) {
    const auto count = static_cast<double>(row.size());
    double total = 0;
    for (const double x : row) mean += x / count;
    for (const double x : row) variance += (x - mean) * (x - mean) / count;
    for (const double x : row) total += std::exp(x);
    logsumexp = std::log(total);
  }

  double mean = 0;
  double variance = 0;
  double logsumexp = 0;
};

TEST_F(RowStatistics, TakeOneKernelAndAFinish) {
  for (const std::int64_t length : lengths) {
    const std::vector<float> values = uniform(rows * length, -5, 5);
    const Array x = array(values, {rows, length});
    const Meter meter;
    const auto variances = var(x, {1}).to_vector<double>();
    EXPECT_EQ(meter.launches(), 2 + clearings(length)) << length;
    const auto totals = logsumexp(x, {1}).to_vector<double>();
    // A GPU takes the longest in one pass, with a merge only if it splits them.
    EXPECT_LE(meter.launches(), 4 + clearings(length)) << length;
    for (std::int64_t row = 0; row < rows; ++row) {
      const Exact exact{std::span{values}.subspan(row * length, length)};
      ASSERT_NEAR(variances[row] / exact.variance, 1, 1e-6) << length;
      ASSERT_NEAR(totals[row], exact.logsumexp, 2e-6) << length;
    }
  }
}

// Each has a function of a row's totals that would be worth storing, were it not for the rows.
TEST_F(RowStatistics, NormaliseRowsInOneKernel) {
  for (const std::int64_t length : {1001, 20'004}) {
    const std::vector<float> values = uniform(rows * 4 * length, -5, 5);
    const Array x = array(values, {rows * 4, length});
    const Meter meter;
    const auto scores = ((x - mean(x, {1}, true)) / std(x, {1}, true)).to_vector<double>();
    const auto logs = (x - logsumexp(x, {1}, true)).to_vector<double>();
    EXPECT_EQ(meter.launches(), 2 * (1 + clearings(length))) << length;
    for (std::int64_t first = 0; first < x.size(); first += length) {
      const Exact exact{std::span{values}.subspan(first, length)};
      for (std::int64_t i = first; i < first + length; i += 97) {
        ASSERT_NEAR(scores[i], (values[i] - exact.mean) / std::sqrt(exact.variance), 1e-6);
        ASSERT_NEAR(logs[i], values[i] - exact.logsumexp, 4e-6);
      }
    }
  }
}

// Without `keepdims` the totals go with the columns, so the rows cannot be held after all.
TEST_F(RowStatistics, StoreACostlyResultThatTheyCannotHold) {
  const Array x = array(std::vector(256 * 256, 1.0F), {256, 256});
  const Meter meter;
  EXPECT_EQ((x * sqrt(sqrt(sum(x, {1})))).to_vector<float>(), std::vector(256 * 256, 4.0F));
  EXPECT_EQ(meter.launches(), 3);
}

TEST_F(RowStatistics, GiveResultsOfEveryWidthTogether) {
  for (const Dtype dtype : {int8, float16, int64}) {
    for (const std::int64_t length : {5, 700}) {
      const Tensor x = Dice(length).tensor(dtype, {rows, length});
      const Tensor least = oracle::reduce("min", x, {1}, true);
      const Tensor is_above = oracle::elementwise("greater", {x, least});
      const Array on_device = upload(x);
      const Array floor = min(on_device, {1}, true);
      const Array above = on_device > floor;
      const std::vector results{sum(above, {1}), any(above, {1}), abs(floor)};
      eval(results);
      EXPECT_TRUE(matches(results[0], oracle::reduce("sum", is_above, {1}, false)));
      EXPECT_TRUE(matches(results[1], oracle::reduce("any", is_above, {1}, false)));
      EXPECT_TRUE(matches(results[2], oracle::elementwise("abs", {least})));
      EXPECT_TRUE(matches(argmax(on_device > min(on_device, {1}, true), {1}),
                          oracle::reduce("argmax", is_above, {1}, false)));
    }
  }
}

// A GPU takes tiny rows, and columns, in another way.
TEST_F(RowStatistics, KeepInfinitiesAndNaN) {
  const Array x =
      array({-inf, -inf, -inf, 1.0F, inf, 2.0F, 0.0F, nan, 3.0F, -inf, 4.0F, -inf}, {4, 3});
  const Array wider = pad(x, {{0, 0}, {20, 0}}, PadMode::constant, -inf);
  eval(wider);
  for (const Array& totals :
       {logsumexp(x, {1}), logsumexp(wider, {1}), logsumexp(transpose(x), {0})})
    EXPECT_TRUE(holds(totals, float32, 4, {-inf, inf, nan, 4}));
}

TEST_F(RowStatistics, AreTheSameInAReplay) {
  const auto spread = [](const Array& x) { return std(x, {1}) + logsumexp(x, {1}); };
  const Array x = array(uniform(rows * 1001), {rows, 1001});
  EXPECT_TRUE(matches(record(spread, zeros_like(x))(x), download(spread(x))));
}

}  // namespace
}  // namespace headroom::test
