// Maps on the CPU that reduce each row on the way, as a softmax does.

#include <cmath>
#include <tuple>

#include "unit/cpu_layouts.hpp"

namespace headroom::test {
namespace {

// The exponentials then cannot wait in the result for their total.
TEST_F(CpuLayouts, WriteALargeSoftmaxPastTheCache) {
  for (const std::int64_t columns : {7, 2051}) {
    const std::int64_t rows = (1 << 22) / columns + 1;  // Just over 32 MiB.
    const auto value = [](std::int64_t i) { return static_cast<double>(i % 13) / 4; };
    const Array x = reshape((arange(rows * columns) % 13).astype(float64) / 4, {rows, columns});
    eval(x);
    const Array e = exp(x - max(x, {1}, true));
    const auto found = (e / sum(e, {1}, true)).to_vector<double>();
    std::int64_t wrong = 0;
    for (std::int64_t first = 0; first < rows * columns; first += columns) {
      double total = 0;
      for (std::int64_t i = first; i < first + columns; ++i) total += std::exp(value(i));
      for (std::int64_t i = first; i < first + columns; ++i)
        wrong += std::abs(found[i] * total / std::exp(value(i)) - 1) < 1e-12 ? 0 : 1;
    }
    EXPECT_EQ(wrong, 0) << columns << " columns";
  }
}

// They wait as float32 lanes, but are rounded just as if they had been stored.
TEST_F(CpuLayouts, WriteALargeSoftmaxOfHalvesAsASmallOne) {
  const ForcedChunks roomy(std::int64_t{1} << 30, 256 * mib);
  constexpr std::int64_t columns = 2051;
  const auto softmax = [](const Array& x) {
    const Array e = exp(x - max(x, {1}, true));
    return e / sum(e, {1}, true);
  };
  const Array few = (reshape(arange(128 * columns), {128, columns}) % 13).astype(float16) / 4;
  const Array many = reshape(broadcast_to(few, {64, 128, columns}), {-1, columns}) + 0;
  eval(few, many);
  const Array small = softmax(few);
  const Array large = softmax(many);
  eval(small);
  eval(large);
  EXPECT_TRUE(all(reshape(large, {64, 128, columns}) == small).item<bool>());
}

TEST_F(CpuLayouts, ReduceRowsOnTheWayThroughAMap) {
  for (const std::int64_t length : row_lengths) {
    const Tensor x = dice_.tensor(dice_.pick(dtypes()), {3000 / length + 16, length});
    const Tensor y = signs(dice_, dice_.pick({float32, float64, int64}), x.shape);
    const Array a = upload(x);
    const Array b = upload(y);
    const Meter meter;
    EXPECT_TRUE(matches(argmin(a, {1}, true) + b,
                        oracle::elementwise("add", {oracle::reduce("argmin", x, {1}, true), y})))
        << describe(x);
    const Tensor scaled = oracle::elementwise("multiply", {product(y, {1}, true), y});
    const Array c = prod(b, {1}, true) * b;
    EXPECT_TRUE(
        matches(sum(c, {1}, true) + c,
                oracle::elementwise("add", {oracle::reduce("sum", scaled, {1}, true), scaled})))
        << describe(y);
    EXPECT_EQ(meter.launches(), 2);
  }
}

// A maximum is exact, so only the parking could make a difference.
TEST_F(CpuLayouts, ParkCostlyValuesWithoutChangingThem) {
  for (const std::int64_t length : {3, 100, 1001, 2048, 9001}) {
    for (const Dtype dtype : {float16, float32, float64}) {
      const std::int64_t rows = 70'000 / length;
      const Array x = array(uniform(rows * length, -5, 5), {rows, length}).astype(dtype);
      eval(x);
      const auto results = [&](bool in_steps) {
        const auto step = [&](const Array& value) {
          if (in_steps) eval(value);
          return value;
        };
        const Array e = step(exp(x - step(max(x, {1}, true))));
        const Array roots = step(sqrt(e / step(min(e, {1}, true))));
        const std::vector all{roots - step(max(roots, {1}, true)) + e, e < roots * x, e};
        eval(all);
        return all;
      };
      const std::vector<Array> fused = results(false);
      const std::vector<Array> apart = results(true);
      for (std::size_t i = 0; i < fused.size(); ++i)
        EXPECT_TRUE(matches(fused[i], download(apart[i]))) << name(dtype) << " " << length;
    }
  }
}

TEST_F(CpuLayouts, StoreAValueThatIsParkedInAnotherOutput) {
  const Array e = exp(array(std::vector(3000, 0.0F), {3, 1000}));
  const auto [share, same] =
      map([](const Var& each, const Var& total) { return std::tuple{each / total, each}; }, e,
          sum(e, {1}, true));
  eval(share, same);
  EXPECT_EQ(share.to_vector<float>(), std::vector(3000, 0.001F));
  EXPECT_EQ(same.to_vector<float>(), std::vector(3000, 1.0F));
}

TEST_F(CpuLayouts, TakeASoftmaxOfLongRowsInOneLaunch) {
  constexpr std::int64_t length = 100'003;
  const std::vector<float> values = uniform(16 * length, -5, 5);
  const Array x = array(values, {16, length});
  const Meter meter;
  const Array e = exp(x - max(x, {1}, true));
  const std::vector<float> found = (e / sum(e, {1}, true)).to_vector<float>();
  EXPECT_EQ(meter.launches(), 1);
  for (std::int64_t first = 0; first < std::ssize(values); first += length) {
    double total = 0;
    for (std::int64_t i = first; i < first + length; ++i) total += std::exp(double{values[i]});
    for (std::int64_t i = first; i < first + length; ++i)
      ASSERT_NEAR(found[i] * total / std::exp(double{values[i]}), 1, 1e-6) << i;
  }
}

}  // namespace
}  // namespace headroom::test
