// Arrays with a short axis among long ones, such as many rows of points in space. Kernels treat
// several of their axes as one.

#include <fmt/ranges.h>

#include "base/bytes.hpp"
#include "support/checks.hpp"
#include "support/dice.hpp"
#include "support/memory.hpp"

namespace headroom::test {
namespace {

using oracle::Lengths;
using oracle::Tensor;

class ShortAxes : public testing::Test {
  ForcedChunks unrolled_{std::int64_t{1} << 30, 64 * mib};
};

/// With many ties, and sums that are exact in any order.
Tensor small_integers(Dtype dtype, const Lengths& shape) {
  Dice dice(oracle::size_of(shape));
  Tensor x{int32, shape, std::vector<oracle::Value>(oracle::size_of(shape))};
  for (oracle::Value& value : x.values) value.integer = dice.between(-60, 60);
  return oracle::astype(x, dtype);
}

void expect_reduced_to_the_middle(Dtype dtype, const Lengths& shape) {
  const Tensor x = small_integers(dtype, shape);
  const Array on_device = upload(x);
  SCOPED_TRACE(fmt::format("{} {}", name(dtype), shape));
  EXPECT_TRUE(matches(sum(on_device, {0, 2}), oracle::reduce("sum", x, {0, 2}, false)));
  EXPECT_TRUE(matches(argmax(on_device, {0, 2}), oracle::reduce("argmax", x, {0, 2}, false)));
}

TEST_F(ShortAxes, AreTransposedTogether) {
  struct Case {
    Dtype dtype;
    Lengths shape;
    Lengths axes;
  };
  for (const auto& [dtype, shape, axes] : {Case{float32, {331, 70, 3}, {1, 0, 2}},
                                           {float32, {331, 70, 3}, {2, 1, 0}},
                                           {int8, {3, 331, 70}, {2, 1, 0}},
                                           {float16, {3, 3, 7501}, {2, 1, 0}},
                                           {int64, {5, 3, 1201, 2, 2}, {3, 4, 2, 0, 1}},
                                           {int32, {2, 301, 41, 3}, {0, 3, 2, 1}}}) {
    Dice dice(shape.front());
    const Tensor x = dice.tensor(dtype, shape);
    const Tensor turned = oracle::transpose(x, axes);
    const Tensor y = dice.tensor(dtype, turned.shape);
    EXPECT_TRUE(
        matches(transpose(upload(x), axes) + upload(y), oracle::elementwise("add", {turned, y})))
        << fmt::format("{} {} as {}", name(dtype), shape, axes);
  }
}

// The first of several extremes may be in any place along the short axis.
TEST_F(ShortAxes, AreReducedBetweenOtherOutputs) {
  expect_reduced_to_the_middle(float32, {301, 70, 3});
  expect_reduced_to_the_middle(int8, {70, 301, 2});
  expect_reduced_to_the_middle(float32, {3, 301, 70});
}

TEST_F(ShortAxes, AreReducedAcrossWindows) {
  const ForcedChunks chunks(5000, 16 * kib);
  expect_reduced_to_the_middle(float32, {301, 20, 3});
}

// There is room for each output's total so far, but not always for one at each place in its tail.
TEST_F(ShortAxes, AreReducedInTiles) {
  const Array ballast = array(std::vector<float>(mib));
  for (const std::int64_t outputs : {20, 70}) {
    const OnlyRoomFor limit(2 * mib);
    const ForcedTiles tiles(12'000);
    expect_reduced_to_the_middle(int32, {700, outputs, 3});
  }
}

// There are 1,025 columns, so the CPU's last tile has one.
TEST_F(ShortAxes, AreScannedWhenTheirColumnsLieApart) {
  const Array x = array(std::vector(205 * 4 * 10, 1.0F), {205, 4, 10});
  const auto totals = cumsum(slice(x, {0, 0, 0}, {205, 4, 10}, {1, 1, 2}), 1).to_vector<float>();
  for (std::size_t i = 0; i < totals.size(); ++i) ASSERT_EQ(totals[i], i / 5 % 4 + 1) << i;
}

// Beyond the last slab there is no index that the table has.
TEST_F(ShortAxes, AreScannedWithoutInventingElements) {
  const Array table = array<float>({0, 1});
  const Array ones_only = array(std::vector(37 * 11 * 3, 2), {37, 11, 3});
  const Array terms = map([](const Var& i, const Buffer& values) { return values[i - 1]; },
                          ones_only, whole(table));
  const std::vector<float> totals = cumsum(terms, 1).to_vector<float>();
  for (std::size_t i = 0; i < totals.size(); ++i) ASSERT_EQ(totals[i], i / 3 % 11 + 1) << i;
}

}  // namespace
}  // namespace headroom::test
