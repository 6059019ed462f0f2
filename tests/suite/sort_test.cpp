#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>

#include <fmt/ranges.h>

#include "base/bytes.hpp"
#include "support/checks.hpp"
#include "support/devices.hpp"
#include "support/dice.hpp"
#include "support/memory.hpp"

namespace headroom::test {
namespace {

/// Against `std::stable_sort`, with values from the whole of the type or with many ties.
void expect_sorted_rows(Dtype dtype, const oracle::Lengths& shape, std::uint64_t seed) {
  SCOPED_TRACE(fmt::format("{} {}, seed {}", name(dtype), shape, seed));
  const oracle::Tensor x = Dice(seed).tensor(dtype, shape);
  const std::int64_t length = shape.back();
  oracle::Tensor sorted = x;
  std::vector<std::int64_t> order(x.values.size());
  for (std::int64_t first = 0; first < std::ssize(order); first += length) {
    const std::span row = std::span(order).subspan(first, length);
    std::iota(row.begin(), row.end(), 0);
    std::ranges::stable_sort(row, [&](std::int64_t i, std::int64_t j) {
      const oracle::Value a = x.values[first + i];
      const oracle::Value b = x.values[first + j];
      return a.integer < b.integer || a.real < b.real ||
             (std::isnan(b.real) && !std::isnan(a.real));
    });
    for (std::int64_t i = 0; i < length; ++i) sorted.values[first + i] = x.values[first + row[i]];
  }
  const Array on_device = upload(x);
  EXPECT_TRUE(matches(sort(on_device), sorted));
  EXPECT_TRUE(argsort(on_device).to_vector<std::int64_t>() == order);
}

TEST(Sorting, FollowsNumPy) {
  const Array x = array<float>({3, nan, -inf, 0, 1, -0.0F}, {2, 3});
  EXPECT_TRUE(holds(sort(x), float32, {2, 3}, {-inf, 3, nan, 0, -0.0F, 1}));
  EXPECT_TRUE(holds(argsort(x, 0), int64, {2, 3}, {1, 1, 0, 0, 0, 1}));
  EXPECT_TRUE(holds(argsort(zeros({0, 3})), int64, {0, 3}, {}));
  EXPECT_ERROR(sort(x, 2), "sort", "axis");
}

TEST(Sorting, IsStableInEveryType) {
  for (const Dtype dtype : dtypes()) {
    if (!exhaustive() && itemsize(dtype) < 4 && dtype != float16) continue;
    for (const std::uint64_t seed : {1, 2, 3}) expect_sorted_rows(dtype, {4100}, seed);
    expect_sorted_rows(dtype, {37, 100}, 4);
    const ForcedRadixSort radix;
    expect_sorted_rows(dtype, {2, 4100}, 5);
  }
}

/// Rows of zeros and NaNs of every kind, among their neighbours in order.
template <class Real, class Bits>
void expect_ties_to_keep_their_bits(std::int64_t rows, std::int64_t length) {
  SCOPED_TRACE(fmt::format("{} rows of {} {}", rows, length, name(dtype_of<Real>)));
  constexpr auto infinity = std::bit_cast<Bits>(std::numeric_limits<Real>::infinity());
  constexpr Bits sign = ~(~Bits{0} >> 1);
  constexpr std::array<Bits, 7> magnitudes{0, 0, 1, infinity - 1, infinity, infinity + 1, sign - 1};
  std::mt19937_64 engine(length);
  std::vector<Real> values(rows * length);
  for (Real& value : values)
    value = std::bit_cast<Real>(magnitudes[engine() % magnitudes.size()] |
                                (engine() % 2 == 0 ? sign : 0));
  const std::vector<Real> sorted = sort(array(values, {rows, length})).template to_vector<Real>();
  for (auto row = values.begin(); row != values.end(); row += length) {
    std::stable_sort(row, row + length,
                     [](Real a, Real b) { return a < b || (std::isnan(b) && !std::isnan(a)); });
  }
  const auto bits = [](Real x) { return std::bit_cast<Bits>(x); };
  EXPECT_TRUE(std::ranges::equal(sorted, values, {}, bits, bits));
}

TEST(Sorting, KeepsTheSignsAndPayloadsOfTiesInTheirOrder) {
  for (const std::int64_t length : {5, 100, 2000, 9000}) {
    expect_ties_to_keep_their_bits<float, std::uint32_t>(3, length);
    if (default_device().supports(float64))
      expect_ties_to_keep_their_bits<double, std::uint64_t>(3, length);
  }
}

TEST(Sorting, TakesRowsOfAnyLength) {
  for (const oracle::Lengths& shape : std::initializer_list<oracle::Lengths>{
           {200, 2}, {90, 16}, {300, 17}, {2, 3, 1000}, {3840}, {3841}}) {
    expect_sorted_rows(float32, shape, shape.back());
  }
}

TEST(Sorting, TakesRowsOnEitherSideOfEachPowerOfTwo) {
  for (std::int64_t power = 4; power <= 8192; power *= 2) {
    for (const std::int64_t length : {power - 1, power, power + 1})
      expect_sorted_rows(float32, {1 + 2500 / length, length}, length);
  }
}

TEST(Sorting, TakesManyGroupsOfRows) {
  expect_sorted_rows(float32, {2003, 35}, 1);
  expect_sorted_rows(int64, {131, 510}, 2);
}

TEST(Sorting, TakesSeveralTilesInEachSpan) {
  const ForcedRadixSort radix;
  const ForcedSortSpans few(5);
  for (const Dtype dtype : {float32, int64}) expect_sorted_rows(dtype, {2, 13'001}, 4);
}

TEST(Sorting, TakesManySpans) {
  const ForcedRadixSort radix;
  std::vector<float> values = uniform(is_real_gpu() ? 12'000'001 : 400'001, -1, 1);
  const std::vector<float> sorted = sort(array(values)).to_vector<float>();
  std::ranges::sort(values);
  EXPECT_TRUE(sorted == values);
}

TEST(Sorting, TakesSeveralSpansInEachRow) {
  const ForcedRadixSort radix;
  expect_sorted_rows(float32, {3, 40'001}, 6);
}

TEST(Sorting, ReadsAReshapedArrayWhereItLies) {
  const std::vector<float> values = uniform(6000, -1, 1);
  const Array matrix = array(values, {60, 100});
  const Array flat = array(values);
  const auto launches_to_sort = [](const Array& x) {
    const Meter meter;
    eval(sort(x));
    return meter.launches();
  };
  EXPECT_EQ(launches_to_sort(ravel(matrix)), launches_to_sort(flat));
  std::vector<float> sorted = values;
  std::ranges::sort(sorted);
  EXPECT_EQ(sort(ravel(matrix)).to_vector<float>(), sorted);
  EXPECT_EQ(matrix.to_vector<float>(), values);
  std::vector<float> rest(values.begin() + 100, values.end());
  std::ranges::sort(rest);
  EXPECT_EQ(sort(ravel(slice(matrix, {1}, {60}))).to_vector<float>(), rest);
}

TEST(Sorting, Replays) {
  const Array lazy = arange(100.0F) * -1;
  const auto step =
      record([&](const Array& x) { return std::tuple(argsort(x), sort(lazy)); }, zeros(100));
  const auto [order, constant] = step(lazy);
  EXPECT_EQ(order.to_vector<int>(), arange(99, -1, -1).to_vector<int>());
  EXPECT_EQ(constant.to_vector<int>(), arange(-99, 1).to_vector<int>());
}

TEST(Sorting, KeepsFewerCountsWhereRoomIsShort) {
  constexpr std::int64_t length = 1 << 18;
  const Array x = (length - 1 - arange(length)).astype(uint8);
  eval(x);
  const OnlyRoomFor limit(length + length / 4);
  const Array sorted = sort(x);
  EXPECT_EQ(slice(sorted, {-1}, {length}).item<int>(), 255);
  EXPECT_EQ(slice(sorted, {length / 2}, {length / 2 + 1}).item<int>(), 128);
}

TEST(Sorting, NeedsOnlyTwoCopiesOfALongRow) {
  constexpr std::int64_t length = 1 << 18;
  const Array x = arange(length).astype(float32);
  eval(x);
  const OnlyRoomFor limit(10 * length);
  EXPECT_TRUE(all(sort(flip(x)) == x).item<bool>());
}

TEST(Sorting, RefusesARowThatDoesNotFit) {
  const Array x = filled(mib, 1);
  const OnlyRoomFor limit(mib / 2);
  EXPECT_THROW(eval(sort(x)), OutOfMemory);
  EXPECT_TRUE(is_all(x, 1));
}

}  // namespace
}  // namespace headroom::test
