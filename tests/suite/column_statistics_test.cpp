// Work that needs a reduction along an axis other than the last, and still reads its input once.

#include <cmath>
#include <cstdint>
#include <vector>

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include "base/bytes.hpp"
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
