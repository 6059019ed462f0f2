// The forms that kernels take for large arrays, reached here with small ones.

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include "base/bytes.hpp"
#include "support/checks.hpp"
#include "support/dice.hpp"
#include "support/memory.hpp"

namespace headroom::test {
namespace {

class LargeForms : public testing::Test {
  ForcedChunks unrolled_{std::int64_t{1} << 30, 64 * mib};
};

TEST_F(LargeForms, TransposeTilesOfAnyShape) {
  struct Case {
    Dtype dtype;
    oracle::Lengths shape;
    oracle::Lengths axes;
  };
  for (const auto& [dtype, shape, axes] : {Case{float32, {131, 70}, {1, 0}},
                                           {float32, {2100, 3}, {1, 0}},
                                           {int8, {17, 300}, {1, 0}},
                                           {int8, {140, 71}, {1, 0}},
                                           {float16, {70, 67}, {1, 0}},
                                           {float32, {30, 20, 20}, {0, 2, 1}},
                                           {int32, {3, 90, 10}, {2, 1, 0}},
                                           {int64, {40, 3, 37}, {2, 1, 0}}}) {
    Dice dice(shape.front());
    const oracle::Tensor x = dice.tensor(dtype, shape);
    const oracle::Tensor turned = oracle::transpose(x, axes);
    const oracle::Tensor y = dice.tensor(dtype, turned.shape);
    EXPECT_TRUE(
        matches(transpose(upload(x), axes) + upload(y), oracle::elementwise("add", {turned, y})))
        << fmt::format("{} {}", name(dtype), shape);
  }
}

// Such columns are loaded in whole words, and may start and end anywhere in one, as may the array.
TEST_F(LargeForms, TransposeNarrowElementsFromAnyOffset) {
  for (const Dtype dtype : {int8, float16}) {
    const oracle::Tensor x = Dice(5).tensor(dtype, {141, 73});
    const Array on_device = upload(x);
    for (const auto& [first, end, step] :
         {std::array<std::int64_t, 3>{1, 73, 1}, {2, 69, 1}, {3, 22, 1}, {70, 73, 1}, {1, 73, 2}}) {
      // Only the first suits a pack.
      for (const std::int64_t top : {5, 2}) {
        const oracle::Tensor part = oracle::slice(x, {top, first}, {141, end}, {1, step});
        const Array turned = transpose(slice(on_device, {top, first}, {141, end}, {1, step}));
        EXPECT_TRUE(matches(maximum(turned, turned), oracle::transpose(part, {1, 0})))
            << fmt::format("{} from {}, {} to {}", name(dtype), top, first, end);
      }
    }
  }
}

TEST_F(LargeForms, TakeASoftmaxInOnePass) {
  for (const std::int64_t length : {3, 100, 1001, 8192, 20'004}) {
    const std::vector<float> values = uniform(7 * length, -5, 5);
    std::vector<double> expected;
    for (auto row = values.begin(); row != values.end(); row += length) {
      double total = 0;
      for (std::int64_t i = 0; i < length; ++i) total += std::exp(double{row[i]});
      for (std::int64_t i = 0; i < length; ++i)
        expected.push_back(std::exp(double{row[i]}) / total);
    }
    const Array x = array(values, {7, length});
    const Meter meter;
    const Array e = exp(x - max(x, {1}, true));
    const std::vector<double> found = (e / sum(e, {1}, true)).to_vector<double>();
    for (std::size_t i = 0; i < found.size(); ++i)
      ASSERT_NEAR(found[i] / expected[i], 1, 1e-6) << length;
    if (compiles_kernels()) {
      EXPECT_EQ(meter.launches(), length > 16'384 ? 2 : 1) << length;
    }
  }
}

// On a device that runs its groups one after another, each finds the others' totals missing.
TEST_F(LargeForms, ShareALongRowAmongGroups) {
  for (const auto& [dtype, length] : {std::pair{int32, 16'384}, {int64, 9001}}) {
    const oracle::Tensor x = Dice(length).tensor(dtype, {3, length});
    const Array on_device = upload(x);
    const Array below = on_device - max(on_device, {1}, true);
    const oracle::Tensor expected =
        oracle::elementwise("subtract", {x, oracle::reduce("max", x, {1}, true)});
    const Meter meter;
    EXPECT_TRUE(matches(
        below + argmin(below, {1}, true),
        oracle::elementwise("add", {expected, oracle::reduce("argmin", expected, {1}, true)})));
    if (compiles_kernels()) {
      EXPECT_EQ(meter.launches(), 2) << "one to clear the board, and one for " << length;
    }
  }
}

// It takes smaller groups, whose threads hold more.
TEST_F(LargeForms, ShareALongRowOfFloat16) {
  constexpr std::int64_t length = 16'501;
  std::vector<float> values = uniform(3 * length, -9, 9);
  values[length - 1] = 10;
  values[length + 12'345] = nan;
  values[2 * length] = 12;
  const Array x = array(values, {3, length}).astype(float16);
  values = x.to_vector<float>();
  const std::vector<float> found = (x / max(x, {1}, true)).to_vector<float>();
  const std::array greatest{10.0F, nan, 12.0F};
  for (std::int64_t i = 0; i < 3 * length; ++i) {
    const float exact = values[i] / greatest.at(i / length);
    const float half_a_digit = std::fmax(std::abs(exact) * 0x1p-11F, 0x1p-25F);
    ASSERT_THAT(found[i], testing::NanSensitiveFloatNear(exact, half_a_digit)) << i;
  }
}

// The board of each run must start empty, or it would give the totals of the one before.
TEST_F(LargeForms, ShareLongRowsInReplaysAndInTiles) {
  const auto centred = [](const Array& x) { return x - max(x, {1}, true); };
  const auto expect_centred = [](const Array& found, const oracle::Tensor& x) {
    EXPECT_TRUE(
        matches(found, oracle::elementwise("subtract", {x, oracle::reduce("max", x, {1}, true)})));
  };
  const oracle::Tensor x = Dice(1).tensor(int32, {3, 20'000});
  const oracle::Tensor y = oracle::elementwise("floor_divide", {x, Dice(2).tensor(int32, {3, 1})});
  const auto step = record(centred, upload(x));
  expect_centred(step(upload(x)), x);
  const Array other = upload(y);
  const Meter meter;
  expect_centred(step(other), y);
  if (compiles_kernels()) {
    EXPECT_EQ(meter.launches(), 2) << "one to clear the board, and one for the rows";
  }

  // With so much else in memory, a result is read in tiles and not kept.
  const Array ballast = array(std::vector<float>(mib));
  const Array input = upload(x);
  const OnlyRoomFor limit(2 * mib);
  const ForcedTiles tiles(20'000);
  expect_centred(centred(input), x);
}

TEST_F(LargeForms, FindTheFirstExtremeOfNarrowIntegers) {
  // The longest row's positions do not fit beside 16 bits.
  for (const auto& [dtype, length] :
       {std::pair{int8, 48}, {uint8, 48}, {int16, 65'536}, {uint16, 65'552}}) {
    const oracle::Tensor x = Dice(length).tensor(dtype, {2, length});
    EXPECT_TRUE(matches(argmax(upload(x), {1}), oracle::reduce("argmax", x, {1}, false)));
    EXPECT_TRUE(matches(argmin(upload(x), {1}), oracle::reduce("argmin", x, {1}, false)));
  }
}

// A thread finds the best of its values first, and then the first of their positions that has it.
TEST_F(LargeForms, FindTheFirstExtremeWhicheverWayPositionsRun) {
  for (std::uint64_t seed = 0; const Dtype dtype : {float32, float32, float16, int32, uint64}) {
    const oracle::Tensor x = Dice(++seed).tensor(dtype, {72, 1028});
    const oracle::Tensor mirrored = oracle::slice(x, {71, 1027}, {-73, -1029}, {-1, -1});
    const Array on_device = upload(x);
    SCOPED_TRACE(name(dtype));
    EXPECT_TRUE(matches(argmax(on_device, {0}), oracle::reduce("argmax", x, {0}, false)));
    EXPECT_TRUE(
        matches(argmin(flip(on_device), {1}), oracle::reduce("argmin", mirrored, {1}, false)));
    EXPECT_TRUE(matches(argmax(transpose(on_device)),
                        oracle::reduce("argmax", oracle::transpose(x, {1, 0}), {0, 1}, false)));
  }
}

TEST_F(LargeForms, GiveEachElementTheReductionThatItAskedFor) {
  const oracle::Tensor x = Dice(4).tensor(int32, {40, 40});
  const Array on_device = upload(x);
  // Without keepdims, the rows' results are laid along the columns.
  for (const bool keepdims : {true, false}) {
    EXPECT_TRUE(
        matches(argmax(on_device, {1}, keepdims) + on_device,
                oracle::elementwise("add", {oracle::reduce("argmax", x, {1}, keepdims), x})));
  }
}

TEST_F(LargeForms, FuseARowsReductionIntoAScatter) {
  const Array x = array<float>({1, 2, 3, 6, 5, 4, 7, 9, 8}, {3, 3});
  EXPECT_TRUE(holds(add_at(zeros({3, 3}), array({0, 2, 0}), x - max(x, {1}, true)), float32, {3, 3},
                    {-4, -1, -1, 0, 0, 0, 0, -1, -2}));
}

TEST_F(LargeForms, UpdateARaggedArrayInPlace) {
  Array x = array(std::vector(100'001, 1.0F));
  const Meter meter;
  x = x + 1;
  eval(x);
  EXPECT_EQ(meter.peak(), 0);
  EXPECT_EQ(x.to_vector<float>(), std::vector(100'001, 2.0F));
}

TEST_F(LargeForms, SearchATableOfAnyLength) {
  const Array values = array<float>({-1, 0, 0.5, 4, 6, 7, inf, nan});
  const Array table = array<float>({0, 0, 1, 2, 4, 6, nan, -5});
  const Array sorted = slice(table, {0}, {7});
  EXPECT_TRUE(holds(searchsorted(sorted, values), int64, {8}, {0, 0, 2, 4, 5, 6, 6, 6}));
  EXPECT_TRUE(
      holds(searchsorted(sorted, values, Side::right), int64, {8}, {0, 2, 2, 5, 6, 6, 6, 7}));
}

TEST_F(LargeForms, ReportAFailureBehindARowsReduction) {
  const Array table = array<float>({1, 2});
  const Array found = map([](const Var& i, const Buffer& values) { return values[i / 50]; },
                          reshape(arange(120), {3, 40}), whole(table));
  EXPECT_ERROR((found / sum(found, {1}, true)).to_vector<float>(), "index 2", "size 2");
}

}  // namespace
}  // namespace headroom::test
