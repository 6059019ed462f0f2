// Arrays with a short axis among long ones, such as many rows of points in space. Kernels treat
// several of their axes as one.

#include <tuple>
#include <utility>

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

void expect_transposed(Dtype dtype, const Lengths& shape, const Lengths& axes) {
  Dice dice(shape.front());
  const Tensor x = dice.tensor(dtype, shape);
  const Tensor turned = oracle::transpose(x, axes);
  const Tensor y = dice.tensor(dtype, turned.shape);
  EXPECT_TRUE(
      matches(transpose(upload(x), axes) + upload(y), oracle::elementwise("add", {turned, y})))
      << fmt::format("{} {} as {}", name(dtype), shape, axes);
}

void expect_reduced_to_the_middle(Dtype dtype, const Lengths& shape) {
  const Tensor x = small_integers(dtype, shape);
  const Array on_device = upload(x);
  SCOPED_TRACE(fmt::format("{} {}", name(dtype), shape));
  EXPECT_TRUE(matches(sum(on_device, {0, 2}), oracle::reduce("sum", x, {0, 2}, false)));
  EXPECT_TRUE(matches(argmax(on_device, {0, 2}), oracle::reduce("argmax", x, {0, 2}, false)));
}

TEST_F(ShortAxes, AreReducedWithAPlaneWhoseInputsCross) {
  for (const Lengths& shape : {Lengths{1, 40, 131}, {3, 132, 20}}) {
    const Tensor x = small_integers(int32, shape);
    const Tensor y = small_integers(int32, {shape[0], shape[2], shape[1]});
    const Tensor terms = oracle::elementwise("multiply", {x, oracle::transpose(y, {0, 2, 1})});
    const Array product = upload(x) * swapaxes(upload(y), 1, 2);
    EXPECT_TRUE(matches(sum(product, {1, 2}), oracle::reduce("sum", terms, {1, 2}, false)));
    EXPECT_TRUE(matches(argmax(product, {1, 2}), oracle::reduce("argmax", terms, {1, 2}, false)));
  }
}

// Each operand's offsets make a pattern, which repeats from one point to the next.
TEST_F(ShortAxes, AreMultipliedWithEachOther) {
  for (const auto& [dtype, length] : {std::pair{int32, 3}, {int8, 5}, {int64, 2}, {int16, 7}}) {
    SCOPED_TRACE(fmt::format("{} {}", name(dtype), length));
    const Tensor rows = small_integers(dtype, {503, 1, length});
    const Tensor matrix = small_integers(dtype, {length, length});
    const Tensor outer =
        oracle::elementwise("multiply", {rows, oracle::transpose(rows, {0, 2, 1})});
    const Tensor terms = oracle::elementwise("multiply", {rows, matrix});
    const Array points = upload(rows);
    EXPECT_TRUE(matches(points * swapaxes(points, 1, 2), outer));
    EXPECT_TRUE(matches(flip(points, {0}) * flip(swapaxes(points, 1, 2), {0}),
                        download(flip(upload(outer), {0}))));
    EXPECT_TRUE(matches(sum(points * swapaxes(points, 1, 2), {0}),
                        oracle::reduce("sum", outer, {0}, false)));
    EXPECT_TRUE(
        matches(sum(points * upload(matrix), {2}), oracle::reduce("sum", terms, {2}, false)));
    if (!exhaustive()) break;
  }
}

TEST_F(ShortAxes, AreTransposedTogether) {
  expect_transposed(float32, {331, 70, 3}, {1, 0, 2});
  expect_transposed(float32, {331, 70, 3}, {2, 1, 0});
  expect_transposed(int8, {3, 331, 70}, {2, 1, 0});
  expect_transposed(float16, {3, 3, 7501}, {2, 1, 0});
  expect_transposed(int64, {5, 3, 1201, 2, 2}, {3, 4, 2, 0, 1});
  expect_transposed(int32, {2, 301, 41, 3}, {0, 3, 2, 1});
}

// Such a tile leaves some threads idle, and more of them in its last step.
TEST_F(ShortAxes, AreTransposedInTilesOfTheirOwnLength) {
  expect_transposed(int8, {2051, 33}, {1, 0});
  expect_transposed(int8, {3, 2051}, {1, 0});
  expect_transposed(int8, {4100, 17}, {1, 0});
  expect_transposed(float16, {33, 2051}, {1, 0});
}

// As between the pixels of images and their planes. Only some of the lengths suit a pack.
TEST_F(ShortAxes, OfNarrowElementsAreTransposedEitherWay) {
  for (const auto& [dtype, channels, pixels] :
       {std::tuple{uint8, 4, 2051}, {uint8, 15, 304}, {float16, 3, 1401}}) {
    expect_transposed(dtype, {2, pixels, channels}, {0, 2, 1});
    expect_transposed(dtype, {2, channels, pixels}, {0, 2, 1});
  }
  expect_transposed(int8, {2051, 100}, {1, 0});
}

// Small planes are gathered, and stored a few elements at a time. The others go through tiles.
TEST_F(ShortAxes, OfBytesAreTransposedAmongLongerOnes) {
  expect_transposed(int8, {90, 38, 10}, {0, 2, 1});
  expect_transposed(uint8, {900, 4, 5}, {0, 2, 1});
  expect_transposed(int8, {2, 131, 62, 3}, {0, 2, 1, 3});
  expect_transposed(uint8, {41, 5, 37, 10}, {1, 2, 0, 3});
}

// With rows enough to fill a large GPU. The last of each is counted once, and loses any tie.
TEST_F(ShortAxes, AreReducedInOneRound) {
  constexpr std::int64_t rows = 600'001;
  for (const std::int64_t length : {2, 7, 18, 33}) {
    const Array first = expand_dims(arange(rows) % 50, {1});
    const Array x = (first + arange(length)).astype(int8);
    eval(x);
    const auto sums = sum(x, {1}).astype(int64).to_vector<std::int64_t>();
    const auto places = argmax(x, {1}).to_vector<std::int64_t>();
    const auto tied = argmax(minimum(x, 40).astype(float32), {1}).to_vector<std::int64_t>();
    for (std::int64_t row = 0; row < rows; ++row) {
      ASSERT_EQ(tied[row], std::clamp<std::int64_t>(40 - row % 50, 0, length - 1)) << row;
      ASSERT_EQ(sums[row], row % 50 * length + length * (length - 1) / 2) << row;
      ASSERT_EQ(places[row], length - 1) << row;
    }
  }
}

// Likewise. The last pack of columns overlaps the one before. Where the results are narrow too, a
// thread takes several packs.
TEST_F(ShortAxes, AreReducedDownAFewRows) {
  constexpr std::int64_t columns = 2'400'003;
  const Array x = ((expand_dims(arange(3), {1}) + arange(columns)) % 101).astype(int8);
  eval(x);
  const auto sums = sum(x, {0}).to_vector<std::int64_t>();
  const auto places = argmin(x, {0}).to_vector<std::int64_t>();
  const auto greatest = max(x, {0}).to_vector<int>();
  for (std::int64_t i = 0; i < columns; ++i) {
    ASSERT_EQ(greatest[i], std::min<std::int64_t>(i % 101 + 2, 100)) << i;
    ASSERT_EQ(sums[i], i % 101 + (i + 1) % 101 + (i + 2) % 101) << i;
    ASSERT_EQ(places[i], i % 101 < 99 ? 0 : 101 - i % 101) << i;
  }
}

// The first of several extremes may be in any place along the short axis.
TEST_F(ShortAxes, AreReducedBetweenOtherOutputs) {
  expect_reduced_to_the_middle(float32, {301, 70, 3});
  expect_reduced_to_the_middle(int8, {70, 301, 2});
  expect_reduced_to_the_middle(float32, {3, 301, 70});
  expect_reduced_to_the_middle(float32, {67, 45, 9, 2});
}

TEST_F(ShortAxes, AreReducedAcrossWindows) {
  const ForcedChunks chunks(5000, 16 * kib);
  expect_reduced_to_the_middle(float32, {301, 20, 3});
  expect_reduced_to_the_middle(float32, {301, 5, 4, 3});
}

// There is room for each output's total so far, but not always for one at each place in its tail.
TEST_F(ShortAxes, AreReducedInTiles) {
  const Array ballast = array(std::vector<float>(mib));
  for (const std::int64_t outputs : {20, 70}) {
    const OnlyRoomFor limit(2 * mib);
    const ForcedTiles tiles(12'000);
    expect_reduced_to_the_middle(int32, {700, outputs, 3});
    expect_reduced_to_the_middle(int32, {350, outputs, 3, 2});
  }
}

// A partial result for each place in the tail would take more than is left.
TEST_F(ShortAxes, AreReducedWithLittleMoreRoomThanTheResultTakes) {
  const Tensor x = small_integers(float32, {148, 64, 56, 2});
  const Array on_device = upload(x);
  const OnlyRoomFor limit(32 * kib);
  EXPECT_TRUE(matches(sum(on_device, {0, 2}), oracle::reduce("sum", x, {0, 2}, false)));
  EXPECT_TRUE(matches(argmax(on_device, {0, 2}), oracle::reduce("argmax", x, {0, 2}, false)));
}

// CUDA gives these its largest groups, and two columns take the most shared memory.
TEST_F(ShortAxes, AreScannedDownTallSlabs) {
  for (const Lengths& shape : {Lengths{1, 30'011, 2}, {2, 1501, 70}, {1, 301, 701}}) {
    const Tensor x = small_integers(float32, shape);
    std::vector<float> expected = upload(x).to_vector<float>();
    const auto [height, columns] = std::pair{shape[1], shape[2]};
    for (std::int64_t i = 0; i < std::ssize(expected); ++i) {
      if (i / columns % height > 0) expected[i] += expected[i - columns];
    }
    EXPECT_TRUE(cumsum(upload(x), 1).to_vector<float>() == expected) << columns << " columns";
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
