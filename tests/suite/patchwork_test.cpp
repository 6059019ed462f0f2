// Indexing, joining, counting and sorting on a file larger than the memory that may be used.

#include <filesystem>
#include <functional>
#include <numeric>
#include <vector>

#include <gmock/gmock.h>

#include "base/bytes.hpp"
#include "support/checks.hpp"
#include "support/memory.hpp"
#include "support/surroundings.hpp"

namespace headroom::test {
namespace {

constexpr std::uint64_t room = 200 * kib;
constexpr std::int64_t columns = 1024;

class Patchwork : public testing::Test {
 protected:
  Patchwork() { save(input, array(uniform(rows * columns), {rows, columns}, device("cpu"))); }

  /// Saves `f(x)` under the limit, and compares it with what the CPU gives without one.
  void expect_the_same(const std::function<Array(const Array&)>& f) const {
    {
      const OnlyRoomFor limit(room);
      save(output, f(load(input)));
    }
    const Array expected = f(load(input, device("cpu")));
    const Array actual = load(output, device("cpu"));
    ASSERT_EQ(actual.shape(), expected.shape());
    EXPECT_EQ(actual.dtype(), expected.dtype());
    EXPECT_EQ(sum(actual != expected).item<std::int64_t>(), 0);
  }

  /// Spread all over an axis.
  static Array scattered(const Array& x, std::int64_t count, std::int64_t length) {
    return arange(count, int64, x.device()) * 7919 % length;
  }

  /// Ten times the room, or twice where each slab is a round trip to a driver.
  const std::int64_t rows = exhaustive() ? 500 : 100;
  const TemporaryFolder folder;
  const std::filesystem::path input = folder.path() / "x.npy";
  const std::filesystem::path output = folder.path() / "y.npy";
};

TEST_F(Patchwork, Joins) {
  expect_the_same([](const Array& x) { return concatenate({x, x * 2}); });
  expect_the_same([](const Array& x) { return max(stack({x, x * 2}, 1), {0}); });
  expect_the_same([](const Array& x) { return slice_update(x, 7, {3, 5}, {-3, 700}); });
}

TEST_F(Patchwork, Shifts) {
  expect_the_same([](const Array& x) { return roll(x, {3, -5}, {0, 1}) + x; });
  expect_the_same([](const Array& x) { return pad(x, 2, PadMode::wrap); });
}

// Some views want boxes of it, and some only scattered parts.
TEST_F(Patchwork, IsReadThroughAnyView) {
  const auto joined = [](const Array& x) {
    const Array cube = reshape(x, {-1, 32, 32});
    return concatenate({cube, cube * 2}, 1);
  };
  expect_the_same([&](const Array& x) { return transpose(joined(x)); });
  expect_the_same([&](const Array& x) { return slice(joined(x), {1, 3, 5}, {-1, 60, 9}); });
  expect_the_same([&](const Array& x) { return slice(joined(x), {0, 1}, {90, 64}, {7, 9}); });
  expect_the_same(
      [&](const Array& x) { return slice(reshape(joined(x), {-1, 800}), {0, 3}, {99, 7}); });
}

TEST_F(Patchwork, TakesAndSearches) {
  expect_the_same([](const Array& x) { return take(x, scattered(x, 1000, x.size()) - 5); });
  expect_the_same([](const Array& x) { return take(x, scattered(x, 30, x.shape(0)), 0); });
  expect_the_same([](const Array& x) {
    return searchsorted(arange(x.size(), float32, x.device()), slice(x, {0}, {1}) * x.size());
  });
}

TEST_F(Patchwork, Selects) {
  expect_the_same([](const Array& x) { return extract(x < 0.01, x); });
  expect_the_same([](const Array& x) { return extract(x < 0.9, x); });
}

TEST_F(Patchwork, Counts) {
  expect_the_same([](const Array& x) { return histogram(x, 50).counts; });
  expect_the_same([](const Array& x) {
    return add_at(zeros({4, columns}, float32, x.device()), scattered(x, x.shape(0), 4),
                  floor(x * 9));
  });
  expect_the_same([](const Array& x) { return add_at(floor(x * 9), scattered(x, 30, 17), 1); });
}

TEST_F(Patchwork, SortsRowByRow) {
  expect_the_same([](const Array& x) { return sort(x); });
  expect_the_same([](const Array& x) { return max(argsort(x, 0), {0}); });
  expect_the_same([](const Array& x) { return median(x, {1}); });
}

TEST_F(Patchwork, FindsQuantilesWithoutSorting) {
  expect_the_same([](const Array& x) { return median(x - 0.6); });
  expect_the_same([](const Array& x) { return quantile(x - 0.6, {0, 0.123, 0.9, 1}); });
}

TEST_F(Patchwork, ReducesRunningTotals) {
  expect_the_same([](const Array& x) { return sum(cumsum(x < 0.5)); });
  expect_the_same([](const Array& x) { return max(cumsum(x < 0.5, 0), {1}); });
}

TEST_F(Patchwork, RunningSumsOfFloatsStayAccurateAndNeverDecrease) {
  const std::vector<float> terms = uniform(rows * columns);
  const OnlyRoomFor limit(room);
  const Array totals = cumsum(load(input));
  EXPECT_GE(min(diff(totals)).item<float>(), 0);
  const double exact = std::accumulate(terms.begin(), terms.end(), 0.0);
  EXPECT_NEAR(max(totals).item<double>(), exact, 2e-7 * exact);
}

TEST_F(Patchwork, WhatCannotStreamSaysSo) {
  const OnlyRoomFor limit(room);
  EXPECT_THAT([&] { eval(sort(ravel(load(input)))); },
              testing::ThrowsMessage<OutOfMemory>(testing::HasSubstr("sort")));
  const auto roll_for_ever = [&] {
    Array x = load(input);
    for (int i = 0; i < 1000; ++i) x = roll(x, 1, 0) + roll(x, -1, 0);
  };
  EXPECT_THROW(roll_for_ever(), OutOfMemory);
}

TEST(LittleRoom, HoldsOneOfTwoTablesThatDoNotFitTogether) {
  const OnlyRoomFor limit(mib);
  const Array x = arange(150'000.0F);
  EXPECT_EQ((take(x, array({3})) + take(x * 2, array({3}))).item<float>(), 9);
}

// The table would fit, but for the indices that are stored on the way to it.
TEST(LittleRoom, IndexesATableThatTurnsOutNotToFit) {
  const OnlyRoomFor limit(mib);
  constexpr std::int64_t rows = 12'000;
  const Array x = reshape(arange(rows * 10, float32), {rows, 10});
  const Array shuffled = take(x, arange(rows) * 7 % rows, 0);
  EXPECT_EQ(take(shuffled, array({11})).item<float>(), 71);
}

// Each scan fits, but not beside another array of its size.
TEST(LittleRoom, DoesNotCountOnTheRoomThatALazyScanWillTake) {
  const OnlyRoomFor limit(mib);
  constexpr int n = 160'000;
  const auto totals = [] { return cumsum(ones(n)); };
  EXPECT_EQ(take(totals() + 1, array({9})).item<float>(), 11);
  EXPECT_EQ(slice(roll(totals() * 2, 3), {2}, {3}).item<float>(), 2 * n);
  EXPECT_EQ(max(concatenate({totals(), ones(n)})).item<float>(), n);
  EXPECT_EQ(max(slice_update(totals() + 1, -1, {5}, {n})).item<float>(), 6);
  EXPECT_EQ(searchsorted(totals() * 2, array({7.0F})).item<std::int64_t>(), 3);
  EXPECT_EQ(max(add_at(totals() + 1, array({0}), n)).item<float>(), n + 2);
  const Array half = cumsum(ones(n / 2));
  EXPECT_EQ(max(concatenate({half, half * 2})).item<float>(), n);
}

// With so many paths through it, the graph is measured afresh on the way.
TEST(LittleRoom, KnowsOfALazyScanBehindMuchSharedWork) {
  const OnlyRoomFor limit(mib);
  constexpr int n = 100'000;
  Array totals = cumsum(ones(n));
  for (int i = 0; i < 16; ++i) totals = (totals + totals) * 0.5;
  EXPECT_EQ(max(concatenate({totals, totals})).item<float>(), n);
}

TEST_F(Patchwork, SavesRunningTotalsDownAFewLongRows) {
  for (const std::int64_t length : {2048, 4096, 6144}) {
    expect_the_same([=](const Array& x) {
      const Array rows_of_bits = reshape(slice(ravel(x), {0}, {16 * length}) < 0.5, {16, length});
      return cumsum(rows_of_bits.astype(float32), 0);
    });
  }
}

// Each tile wants a short part of every row.
TEST(LittleRoom, ReadsSomeColumnsOfAJoinInFewLaunches) {
  const OnlyRoomFor limit(mib);
  constexpr std::int64_t rows = 1000;
  constexpr std::int64_t length = 5000;
  const Array x = reshape(arange(rows * length, int32), {rows, length});
  const Array some = slice(concatenate({x, x + 1}, 1), {0, length - 1}, {rows, length + 1});
  const Meter meter;
  const std::vector<std::int64_t> found = some.to_vector<std::int64_t>();
  EXPECT_LT(meter.launches(), rows / 10);
  std::vector<std::int64_t> expected;
  for (std::int64_t first = 0; first < rows * length; first += length)
    expected.insert(expected.end(), {first + length - 1, first + 1});
  EXPECT_EQ(found, expected);
}

TEST(LittleRoom, StreamsAnUpdateOfASharedArrayAndAMedianOfManyRows) {
  const OnlyRoomFor limit(mib);
  {
    const Array x = arange(150'000.0F);
    eval(x);
    EXPECT_EQ(slice(add_at(x, array({1}), 5), {1}, {2}).item<float>(), 6);
  }
  EXPECT_EQ(max(median(reshape(arange(900'000.0F), {-1, 3}), {1})).item<float>(), 899'998);
}

}  // namespace
}  // namespace headroom::test
