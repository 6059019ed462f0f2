#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include <fmt/ranges.h>

#include "base/bytes.hpp"
#include "support/checks.hpp"
#include "support/dice.hpp"
#include "support/memory.hpp"
#include "support/surroundings.hpp"

namespace headroom::test {
namespace {

using Integers = std::vector<std::int64_t>;

Integers some_integers(std::int64_t count, Dice& dice) {
  Integers values(count);
  for (std::int64_t& value : values) value = dice.between(-9, 9);
  return values;
}

Integers running_totals(Integers values, const oracle::Lengths& shape, std::size_t axis) {
  const std::int64_t stride =
      oracle::size_of({shape.begin() + static_cast<long>(axis) + 1, shape.end()});
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    if (i / stride % shape[axis] > 0) values[i] += values[i - stride];
  }
  return values;
}

/// Small integers add exactly as floats too.
void expect_exact_along_each_axis(const oracle::Lengths& shape, Dtype dtype) {
  Dice dice(oracle::size_of(shape));
  const Integers values = some_integers(oracle::size_of(shape), dice);
  const Array x = array(values, shape).astype(dtype);
  eval(x);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    EXPECT_TRUE(cumsum(x, static_cast<int>(axis)).to_vector<std::int64_t>() ==
                running_totals(values, shape, axis))
        << fmt::format("{} along axis {} of {}", name(dtype), axis, shape);
  }
}

/// Weights as a particle filter has them: of every size, with long stretches of zeros.
std::vector<float> uneven_weights(std::int64_t count) {
  std::vector<float> weights = uniform(count, -40, 3);
  for (std::int64_t i = 0; i < count; ++i) weights[i] = i / 700 % 3 == 1 ? 0 : std::exp(weights[i]);
  return weights;
}

TEST(Scans, FollowNumPy) {
  const Array x = array<float>({1, 5, 3, 4, 2, 6}, {2, 3});
  EXPECT_TRUE(holds(cumsum(x), float32, {6}, {1, 6, 9, 13, 15, 21}));
  EXPECT_TRUE(holds(cumsum(x, 0), float32, {2, 3}, {1, 5, 3, 5, 7, 9}));
  EXPECT_TRUE(holds(cumprod(x, -1), float32, {2, 3}, {1, 5, 15, 4, 8, 48}));
  EXPECT_TRUE(holds(cumsum(array<std::int8_t>({127, 127})), int64, {2}, {127, 254}));
  EXPECT_TRUE(
      holds(cumsum(array<float>({1, inf, 1, -inf, 1})), float32, {5}, {1, inf, inf, nan, nan}));
  EXPECT_TRUE(holds(cumsum(zeros({0, 3}, uint8), 0), uint64, {0, 3}, {}));
  EXPECT_ERROR(cumsum(x, 2), "cumsum", "axis");
}

TEST(Scans, KeepTheSignOfZeroFromSlabToSlab) {
  const OnlyRoomFor limit(mib);
  const auto totals = cumsum(full({300, 4000}, -0.0), 0).to_vector<float>();
  EXPECT_TRUE(std::ranges::all_of(totals, [](float x) { return x == 0 && std::signbit(x); }));
}

TEST(Scans, FollowTheGrainOfATransposedArray) {
  const ForcedChunks as_if_large(std::int64_t{1} << 30, 64 * mib);
  Dice dice(1);
  for (int trial = 0; trial < (exhaustive() ? 60 : 6); ++trial) {
    const oracle::Tensor x = dice.tensor(int8, dice.shape(5000));
    if (x.shape.empty()) continue;
    const oracle::Lengths order = dice.permutation(x.shape.size());
    const oracle::Tensor turned = oracle::transpose(x, order);
    Integers terms;
    for (const oracle::Value& value : turned.values) terms.push_back(value.integer > 0 ? 1 : 0);
    const auto axis = static_cast<int>(dice.between(0, std::ssize(order) - 1));
    const Array totals = cumsum(transpose(upload(x), order) > 0, axis);
    EXPECT_EQ(totals.shape(), Shape(turned.shape));
    EXPECT_TRUE(totals.to_vector<std::int64_t>() == running_totals(terms, turned.shape, axis))
        << fmt::format("axis {} of {} in the order {}", axis, x.shape, order);
    EXPECT_TRUE(cumsum(transpose(upload(x), order) > 0).to_vector<std::int64_t>() ==
                running_totals(terms, {std::ssize(terms)}, 0));
  }
}

// If its result did not lie as its input does, turning that back would take a copy.
TEST(Scans, LeaveTheTotalsOfATransposedArrayTransposed) {
  const ForcedChunks as_if_large(std::int64_t{1} << 30, 64 * mib);
  const Array x = ones({300, 200});
  eval(x);
  const Array totals = cumsum(2 * transpose(x), 1);
  eval(totals);
  const Meter meter;
  const std::vector<float> back = transpose(totals).to_vector<float>();
  EXPECT_EQ(meter.launches(), 0);
  EXPECT_EQ(back[199], 2);
  EXPECT_EQ(back.back(), 600);
}

TEST(Scans, CountOnNoCopyOfTheirTotalsIfRoomIsShort) {
  const ForcedChunks as_if_large(std::int64_t{1} << 30, 64 * mib);
  const Array x = ones({1024, 1024});
  eval(x);
  const OnlyRoomFor limit(10 * mib);
  Array totals = cumsum(transpose(x), 0);
  const Array other = x + 1;
  eval(totals, other);
  launch(1, [](const Var& i, const Buffer& out) { out[i] = 7; }, totals);
  EXPECT_TRUE(holds(slice(totals, {0, 0}, {2, 1}), float32, {2, 1}, {7, 2}));
}

TEST(Scans, KeepTheSignOfZero) {
  for (const std::int64_t count : {9000, 300'000}) {
    const auto totals = cumsum(array(std::vector(count, -0.0F))).to_vector<float>();
    EXPECT_TRUE(std::ranges::all_of(totals, [](float x) { return x == 0 && std::signbit(x); }))
        << count;
  }
}

TEST(Scans, AreExactOnIntegersInEveryLayout) {
  for (const oracle::Lengths& shape : std::initializer_list<oracle::Lengths>{{1025},
                                                                             {9000},
                                                                             {300'000},
                                                                             {300'001},
                                                                             {100'000, 3},
                                                                             {3, 100'000},
                                                                             {520, 516},
                                                                             {37, 61, 5}}) {
    expect_exact_along_each_axis(shape, float32);
  }
  expect_exact_along_each_axis({30'001, 9}, int32);
}

TEST(Scans, AreExactInTheFormsForLargeArrays) {
  const ForcedChunks unrolled(std::int64_t{1} << 30, 64 * mib);
  expect_exact_along_each_axis({3, 20'001}, float32);
  expect_exact_along_each_axis({700, 100}, float32);
  expect_exact_along_each_axis({9001, 3}, int32);
  expect_exact_along_each_axis({7, 1301, 3}, float32);
  expect_exact_along_each_axis({101, 70, 3}, float32);
  expect_exact_along_each_axis({3, 301, 70}, int64);
  // Every total of these is a float16.
  std::vector<float> steps(80'000, 3);
  for (std::size_t i = 1; i < steps.size(); i += 2) steps[i] = -3;
  const Array halves = array(steps).astype(float16);
  eval(halves);
  std::partial_sum(steps.begin(), steps.end(), steps.begin());
  EXPECT_TRUE(cumsum(halves).to_vector<float>() == steps);
}

// Where a device relays them, these have several levels of splits above one ragged one.
TEST(Scans, AreExactOverManySplits) {
  const ForcedChunks unrolled(std::int64_t{1} << 30, 64 * mib);
  expect_exact_along_each_axis({300'007}, float32);
  expect_exact_along_each_axis({3, 250'004}, float32);
  expect_exact_along_each_axis({2, 150'002}, int64);
}

TEST(Scans, StartAfreshInEachReplay) {
  const ForcedChunks unrolled(std::int64_t{1} << 30, 64 * mib);
  for (const std::int64_t count : {15'000, 15'001}) {
    const auto with_mirror =
        record([&](const Array& x) { return cumsum(x + take(x, count - 1 - arange(count))); },
               zeros({count}, int64));
    Dice dice(count);
    for (int replay = 0; replay < 2; ++replay) {
      const Integers values = some_integers(count, dice);
      Integers sums(count);
      for (std::int64_t i = 0; i < count; ++i) sums[i] = values[i] + values[count - 1 - i];
      EXPECT_TRUE(with_mirror(array(values)).to_vector<std::int64_t>() ==
                  running_totals(sums, {count}, 0));
    }
  }
}

TEST(Scans, AreExactDownAFewWideRows) {
  const ForcedChunks unrolled(std::int64_t{1} << 30, 64 * mib);
  for (const std::int64_t rows : {6, 17, 43}) expect_exact_along_each_axis({rows, 601}, float32);
}

// So many columns fill a large GPU with no split. Only those of float16 start on its sectors.
TEST(Scans, AreExactDownStripsOfColumns) {
  const ForcedChunks unrolled(std::int64_t{1} << 30, 64 * mib);
  expect_exact_along_each_axis({41, 6001}, int8);
  expect_exact_along_each_axis({9, 46'001}, float32);
  expect_exact_along_each_axis({140, 2880}, float16);
}

TEST(Scans, CarryAcrossWindowsAndBuffers) {
  {
    const ForcedChunks chunks(100'000, 256 * kib);
    expect_exact_along_each_axis({2, 150'000}, float32);
  }
  const ForcedChunks chunks(37, 256);
  expect_exact_along_each_axis({5, 43, 3}, float32);
  // The row is two axes, and the second crosses buffers.
  Dice dice(1);
  const Array x = transpose(array(some_integers(600, dice), {20, 30}));
  EXPECT_EQ(cumsum(x).to_vector<std::int64_t>(),
            running_totals(x.to_vector<std::int64_t>(), {600}, 0));
}

TEST(Scans, OfNonNegativeFloatsNeverDecrease) {
  const std::vector<float> weights = uneven_weights(1'200'000);
  EXPECT_TRUE(std::ranges::is_sorted(cumsum(array(weights)).to_vector<float>()));
  const auto columns = transpose(cumsum(array(weights, {400'000, 3}), 0)).to_vector<float>();
  for (auto column = columns.begin(); column != columns.end(); column += 400'000)
    EXPECT_TRUE(std::is_sorted(column, column + 400'000));
  {
    const ForcedChunks unrolled(std::int64_t{1} << 30, 64 * mib);
    EXPECT_TRUE(std::ranges::is_sorted(cumsum(array(weights)).to_vector<float>()));
  }
  const ForcedChunks chunks(100'000, 256 * kib);
  EXPECT_TRUE(std::ranges::is_sorted(cumsum(array(weights)).to_vector<float>()));
  const auto rows =
      cumsum(array(std::span(weights).first(3 * 99'999), {3, 99'999}), 1).to_vector<float>();
  for (auto row = rows.begin(); row != rows.end(); row += 99'999)
    EXPECT_TRUE(std::is_sorted(row, row + 99'999));
}

// One accumulator is off by a tenth at the end. Pairwise summation promises 22 roundings here.
TEST(Scans, AreAccurateAlongEveryAxis) {
  constexpr std::int64_t count = 3'000'000;
  for (const std::int64_t columns : {1, 30}) {
    const auto totals =
        cumsum(array(std::vector(count, 0.1F), {count / columns, columns}), 0).to_vector<float>();
    double worst = 0;
    for (std::int64_t i = 0; i < count; ++i) {
      const std::int64_t terms = i / columns + 1;
      worst =
          std::max(worst, std::abs(totals[i] / (double{0.1F} * static_cast<double>(terms)) - 1));
    }
    EXPECT_LT(worst, 6 * 0x1p-24);
  }
}

TEST(Scans, FuseWithWhatFeedsThem) {
  const Array x = array(uniform(300'000));
  const Meter meter;
  const Array totals = cumsum(floor(x * 2));
  eval(totals);
  EXPECT_LE(meter.launches(), 3) << "the totals, their scan, and the scan itself";
  EXPECT_LT(meter.peak(), 1.1 * 4 * 300'000);
  EXPECT_EQ(max(totals).item<std::int64_t>(),
            std::ranges::count_if(uniform(300'000), [](float u) { return u >= 0.5F; }));
}

TEST(Scans, Replay) {
  const auto step = record([](const Array& x) { return cumsum(x); }, zeros(9000));
  EXPECT_EQ(step(ones(9000)).to_vector<float>(), arange(1, 9001).to_vector<float>());
}

TEST(Scans, StreamAFileAlongEachAxis) {
  const TemporaryFolder folder;
  const oracle::Lengths shape{2, 50'000, 3};
  Dice dice(1);
  const Integers values = some_integers(oracle::size_of(shape), dice);
  save(folder.path() / "x.npy", array(values, shape, device("cpu")).astype(float32));
  const OnlyRoomFor limit(200 * kib);
  const Array x = load(folder.path() / "x.npy");
  for (const int axis : {0, 1, 2})
    EXPECT_TRUE(cumsum(x, axis).to_vector<std::int64_t>() == running_totals(values, shape, axis))
        << axis;
  EXPECT_TRUE(cumsum(x).to_vector<std::int64_t>() == running_totals(values, {x.size()}, 0));
}

}  // namespace
}  // namespace headroom::test
