// What tests/numpy does not compare: spellings, errors, fusion, accuracy and recordings.

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>
#include <vector>

#include <gmock/gmock.h>

#include "support/checks.hpp"

namespace headroom::test {
namespace {

using Floats = std::vector<float>;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Floats floats(const Array& x) { return x.to_vector<float>(); }

auto fails_with(const char* words) { return ThrowsMessage<KernelError>(HasSubstr(words)); }

TEST(Indexing, TheNaturalSpellingsCompile) {
  const Array x = array({1.0F, 2.0F, 3.0F, 4.0F}, {2, 2}, device("cpu"));
  EXPECT_EQ(concatenate({x, x}).shape(), Shape({4, 2}));
  EXPECT_EQ(concatenate({x, x}, 1).shape(), Shape({2, 4}));
  EXPECT_EQ(roll(x, 1, 0).shape(), x.shape());
  EXPECT_EQ(roll(x, {1, 1}, {0, 1}).shape(), x.shape());
  EXPECT_THAT(floats(flip(x, {})), ElementsAre(1, 2, 3, 4));
  EXPECT_EQ(pad(x, 1).shape(), Shape({4, 4}));
  EXPECT_EQ(pad(x, {1, 2}).shape(), Shape({5, 5}));
  EXPECT_EQ(pad(x, {{1, 2}}).shape(), Shape({5, 5}));
  EXPECT_EQ(pad(x, {{0, 1}, {2, 3}}, PadMode::edge).shape(), Shape({3, 7}));
  EXPECT_EQ(quantile(x, 1).shape(), Shape());
  EXPECT_EQ(quantile(x, {0.5}).shape(), Shape(1));
  EXPECT_EQ(quantile(x, {0.25, 0.5, 0.75}, {1}).shape(), Shape({3, 2}));
  const auto [counts, edges] = histogram(x, 2, {0, 4});
  EXPECT_THAT(floats(counts), ElementsAre(1, 3));
  EXPECT_THAT(floats(edges), ElementsAre(0, 2, 4));
}

TEST(Indexing, AnIndexOutOfRangeNamesItselfAndTheSize) {
  const Array x = array({1.0F, 2.0F, 3.0F});
  EXPECT_THAT([&] { floats(take(x, array({0, 3}))); },
              fails_with("take: index 3 is out of range for size 3"));
  EXPECT_THAT([&] { floats(take(x, array({0, -4}))); }, fails_with("index -4 "));
  EXPECT_THAT([&] { floats(take(zeros(0), array({0, 0}))); }, fails_with("size 0"));
  EXPECT_THAT([&] { floats(add_at(x, array({0, -1}), 1)); }, fails_with("add_at: index -1 "));
  EXPECT_THAT([&] { floats(bincount(array({0, 8}), Length{8})); },
              fails_with("bincount: index 8 is out of range for size 8"));
  EXPECT_THAT(floats(x), ElementsAre(1, 2, 3));
}

// Indices that are costly, and that whole rows share, are checked and stored by an earlier launch.
TEST(Indexing, AnIndexThatFailedEarlierTouchesNoMemory) {
  for (const int bad : {1'000'000'000, -1'000'000'000}) {
    std::vector<int> doubled(1024, 2);
    doubled[777] = 2 * bad;
    // A check that fails leaves its place as it was, or with the index itself.
    eval(full(1024, bad));
    const Array indices = array(doubled) / 2;
    EXPECT_THAT([&] { floats(add_at(zeros({1024, 64}), indices, 1)); }, fails_with("size 1024"));
    EXPECT_THAT([&] { floats(take(zeros({1024, 64}), indices, 0)); }, fails_with("size 1024"));
  }
}

TEST(Indexing, BadBinsFailOnTheDevice) {
  EXPECT_THAT([] { floats(histogram(array({1.0F, nan})).counts); }, fails_with("give a range"));
  EXPECT_THAT([] { floats(histogram(array({1.0F, 2.0F}), array({0.0F, 2.0F, 1.0F})).counts); },
              fails_with("must not decrease"));
}

TEST(Indexing, WrongArgumentsAreRefusedAtTheCall) {
  const Array x = zeros({2, 3});
  const Array i = zeros(2, int64);
  EXPECT_ERROR(take(x, x), "take", "float32", "integers");
  EXPECT_ERROR(take(x, x > 0), "extract");
  EXPECT_ERROR(take(x, i, 2), "take", "axis 2");
  EXPECT_ERROR(take_along_axis(x, i, 0), "(2,)", "(2, 3)");
  EXPECT_ERROR(take_along_axis(x, zeros({3, 1}, int64), 1), "take_along_axis", "broadcast");
  EXPECT_ERROR(add_at(x, i, zeros(2)), "add_at", "(2, 3)");
  EXPECT_ERROR(add_at(i, i, 0.5), "add_at", "int64");
  EXPECT_ERROR(slice_update(x, x, {0}, {1}), "slice_update", "(1, 3)");
  EXPECT_ERROR(extract(i, x), "extract", "(2,)");
  EXPECT_ERROR(compress(x, x), "compress", "one axis");
  EXPECT_ERROR(searchsorted(x, x), "searchsorted", "one axis");
  EXPECT_ERROR(concatenate({}), "no arrays");
  EXPECT_ERROR(concatenate({x, transpose(x)}), "array 1", "(3, 2)");
  EXPECT_ERROR(stack({x, i}), "stack", "(2,)");
  EXPECT_ERROR(roll(x, {1, 2, 3}, {0, 1}), "roll", "(1, 2, 3)");
  EXPECT_ERROR(pad(x, -1), "pad", "-1");
  EXPECT_ERROR(pad(zeros(0), 1, PadMode::wrap), "pad", "empty");
  EXPECT_ERROR(diff(x, -1), "diff", "negative");
  EXPECT_ERROR(bincount(zeros(2)), "bincount", "float32");
  EXPECT_ERROR(bincount(array({1, -2})), "bincount", "-2");
  EXPECT_ERROR(histogram(x, 0), "histogram", "0 bins");
  EXPECT_ERROR(histogram(x, 2, {1, 0}), "histogram", "(1, 0)");
  EXPECT_ERROR(quantile(x, 1.5), "quantile", "1.5");
}

TEST(Indexing, AStencilOfRollsIsOneKernel) {
  constexpr int n = 300;
  const Floats values = uniform(std::int64_t{n} * n);
  const Array x = array(values, {n, n});
  const Meter meter;
  const Floats sums = floats(roll(x, 1, 0) + roll(x, -1, 0) + roll(x, 1, 1) + roll(x, -1, 1));
  EXPECT_EQ(meter.launches(), 1);
  EXPECT_EQ(sums[0], values[(n - 1) * n] + values[n] + values[n - 1] + values[1]);
}

TEST(Indexing, PaddingAndResamplingFuse) {
  const Array x = array(uniform(90'000), {300, 300});
  const Array totals = array({1.0F, 2.0F, 3.0F});
  const Meter meter;
  eval(diff(flip(pad(transpose(x), 1), 0)) * 2);
  EXPECT_EQ(meter.launches(), 1);
  eval(take(x, searchsorted(totals, x * 3)) + 1);
  EXPECT_EQ(meter.launches(), 2);
}

// The CPU's lanes go on after they fail a check. Here they hold the bins of the call before.
TEST(Indexing, ABincountThatFailsWritesNothingPastItsBins) {
  const Array x = arange(4000, int32);
  eval(x);
  for (int trial = 0; trial < 5; ++trial) {
    EXPECT_EQ(max(bincount(x, Length{4000})).item<std::int64_t>(), 1);
    std::vector<Array> neighbours(200);
    for (Array& neighbour : neighbours) eval(neighbour = zeros(2, int64));
    neighbours.erase(neighbours.begin() + 100);
    EXPECT_ERROR(bincount(x, Length{2}).to_vector<std::int64_t>(), "bincount", "size 2");
    EXPECT_FALSE(any(concatenate(neighbours)).item<bool>());
  }
}

TEST(Indexing, JoiningManyArraysTakesOneKernel) {
  std::vector<Array> parts;
  Floats expected;
  for (int i = 0; i < 1000; ++i) {
    const Floats part(2 + i % 7, static_cast<float>(i));
    parts.push_back(array(part));
    expected.insert(expected.end(), part.begin(), part.end());
  }
  const Meter meter;
  EXPECT_EQ(floats(concatenate(parts)), expected);
  EXPECT_LE(meter.kernels(), 3);
}

TEST(Indexing, ManyLikeArraysShareTheirLaunches) {
  constexpr std::int64_t count = 70;
  const Array whole = array(uniform(6 * count * 5, -1, 1), {6, count, 5});
  std::vector<Array> parts(count);
  for (std::int64_t i = 0; i < count; ++i)
    parts[i] = array(floats(slice(whole, {0, i}, {6, i + 1})), {6, 5});
  parts[20] = parts[20] * 1;
  const Meter meter;
  const Array stacked = stack(parts, 1);
  EXPECT_LT(meter.launches(), count / 2);
  EXPECT_EQ(floats(stacked), floats(whole));
  EXPECT_EQ(floats(concatenate(parts, 1)), floats(whole));
  EXPECT_EQ(floats(concatenate(parts)), floats(swapaxes(whole, 0, 1)));
  EXPECT_EQ(floats(stack(parts, 2)), floats(swapaxes(whole, 1, 2)));
}

TEST(Indexing, UpdatesCopyOnlyWhatIsShared) {
  constexpr std::int64_t n = 1 << 16;
  Array x = array(Floats(n, 1));
  const Array before = x;
  const Array built_earlier = x + 1;
  x = slice_update(std::move(x), 5, {0}, {2});
  const Array indices = array({1, 1, 2});
  const Meter meter;
  x = add_at(slice_update(std::move(x), 7, {3}, {5}), indices, 1);
  EXPECT_THAT(floats(slice(x, {0}, {6})), ElementsAre(5, 7, 2, 7, 7, 1));
  EXPECT_LT(meter.peak(), n);
  EXPECT_EQ(floats(before), Floats(n, 1));
  EXPECT_EQ(floats(built_earlier), Floats(n, 2));

  const Array overlapping = slice(x, {0}, {3});
  x = slice_update(std::move(x), overlapping, {1}, {4});
  EXPECT_THAT(floats(slice(x, {0}, {6})), ElementsAre(5, 5, 7, 2, 7, 1));
}

TEST(Indexing, ManyTermsInOneBinStayAccurate) {
  // One float32 accumulator would be 4% out.
  for (const std::int64_t bins : {8, 20'000}) {
    const std::int64_t n = scale() > 1 && bins == 8 ? 270'000'000 : 4'000'000;
    const Array labels = zeros(n, int32);
    const double total = floats(add_at(zeros(bins), labels, 0.1F)).front();
    EXPECT_NEAR(total, static_cast<double>(n) * double{0.1F}, 1e-6 * total) << bins;
  }
  EXPECT_EQ(floats(add_at(zeros(1), array({0, 0, 0}), array({1.0F, inf, 1.0F}))).front(), inf);
}

TEST(Indexing, AddsTheSmallestFloatsInPlace) {
  if (!default_device().info().subnormals) GTEST_SKIP() << "takes subnormal numbers";
  const Floats before{0x1p-140F, 0x1p-140F, 0x1.8p-126F, 0x1p-127F, 0x1.fffffep-101F, 0x1p-140F};
  const Floats terms{0x1p-141F, 0, -0x1p-126F, 0x1p-100F, -0x1p-100F, 1};
  Floats sums;
  std::ranges::transform(before, terms, std::back_inserter(sums), std::plus{});
  EXPECT_EQ(floats(add_at(array(before), arange(6), array(terms))), sums);
}

// So many bins leave room for only one copy of their totals.
TEST(Indexing, ManyTermsInOneOfManyBinsStayAccurate) {
  if (const DeviceInfo info = default_device().info(); !info.float64 || !info.atomics64)
    GTEST_SKIP() << "takes float64 atomics";
  const std::int64_t n = scale() > 1 ? 270'000'000 : 2'000'000;
  for (const float term : {0.1F, -0.7F}) {
    const Array totals = bincount(zeros(n, int32), full(n, term), Length{1 << 21});
    const double exact = static_cast<double>(n) * double{term};
    EXPECT_NEAR(slice(totals, {0}, {1}).item<double>(), exact, 1e-6 * std::abs(exact));
  }
}

TEST(Indexing, AReplayGivesWhatTheCallDoes) {
  const Array frozen = array(Floats(40, 1));
  const auto step = [&](Array x, const Array& labels, Generator& gen) {
    const Array totals = add_at(frozen, labels, floor(x * 8));
    const Array drawn = take(roll(x, 3), searchsorted(cumsum(totals), x * 40));
    const Array counts = concatenate({bincount(labels, Length{40}), histogram(x, 4).counts});
    x = slice_update(std::move(x), median(drawn), {0}, {5});
    return std::tuple(gen.permutation(x), counts, slice_update(frozen, x, {0}, {40}) + drawn);
  };
  const Array labels = array(uniform(40, 0, 40)).astype(int64);
  Array x = array(uniform(40));
  Generator for_replay(1);
  Generator for_call(1);
  const auto replay = record(step, x, labels, for_replay);
  for (int i = 0; i < 2; ++i) {
    const auto [next, counts, other] = replay(x, labels, for_replay);
    const auto expected = step(x, labels, for_call);
    EXPECT_EQ(floats(next), floats(std::get<0>(expected)));
    EXPECT_EQ(floats(counts), floats(std::get<1>(expected)));
    EXPECT_EQ(floats(other), floats(std::get<2>(expected)));
    x = next;
  }
  EXPECT_EQ(floats(frozen), Floats(40, 1));
}

TEST(Indexing, AShapeThatDependsOnValuesCannotBeRecorded) {
  const Array x = zeros(4, int32);
  EXPECT_ERROR(record([](const Array& a) { return extract(a > 0, a); }, x), "extract", "hr::where");
  EXPECT_ERROR(record([](const Array& a) { return nonzero(a)[0]; }, x), "nonzero", "length");
  EXPECT_ERROR(record([](const Array& a) { return bincount(a); }, x), "bincount", "hr::Length");
}

TEST(Searching, DoesNotRoundIntegersToTheFloatsThatTheyMeet) {
  EXPECT_EQ(searchsorted(array({1, 2048}).astype(float16), 2049).item<int>(), 2);
  if (default_device().supports(float64)) {
    EXPECT_EQ(searchsorted(arange(100) + 1'700'000'000, 1'700'000'010.5).item<int>(), 11);
  }
}

}  // namespace
}  // namespace headroom::test
