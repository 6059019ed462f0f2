#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <vector>

#include <gmock/gmock.h>

#include "base/bytes.hpp"
#include "support/checks.hpp"
#include "support/devices.hpp"
#include "support/memory.hpp"

namespace headroom::test {
namespace {

using Integers64 = std::vector<std::int64_t>;
using Chances = std::map<Integers64, double>;

/// Each outcome must occur within five standard deviations of as often as it should.
void expect_frequencies(const Chances& chances, const std::function<Array()>& draw) {
  const int trials = compiles_kernels() ? 600 : 4000;
  std::map<Integers64, int> seen;
  for (int trial = 0; trial < trials; ++trial) ++seen[draw().to_vector<std::int64_t>()];
  for (const auto& [outcome, chance] : chances) {
    EXPECT_NEAR(seen[outcome], trials * chance, 5 * std::sqrt(trials * chance * (1 - chance)))
        << testing::PrintToString(outcome);
  }
  EXPECT_EQ(seen.size(), chances.size());
}

TEST(Shuffling, EveryOrderIsEquallyLikely) {
  Chances chances;
  for (Integers64 order{0, 1, 2}; chances.emplace(order, 1.0 / 6).second;)
    std::ranges::next_permutation(order);
  Generator gen(1);
  expect_frequencies(chances, [&] { return gen.permutation(3); });
}

TEST(Shuffling, ALongPermutationKeepsNoTraceOfTheOrder) {
  constexpr std::int64_t n = 50'000;
  Integers64 order = Generator(2).permutation(n).to_vector<std::int64_t>();
  double ascents = 0;
  for (std::int64_t i = 1; i < n; ++i) ascents += order[i - 1] < order[i] ? 1 : 0;
  EXPECT_NEAR(ascents, (n - 1) / 2.0, 5 * std::sqrt((n + 1) / 12.0));
  std::ranges::sort(order);
  Integers64 range(n);
  std::iota(range.begin(), range.end(), 0);
  EXPECT_EQ(order, range);
}

TEST(Shuffling, AFewOfManyAreTheStartOfThePermutation) {
  constexpr std::int64_t n = 20'001;
  const Integers64 order = Generator(7).permutation(n).to_vector<std::int64_t>();
  const ForcedChunks as_if_large(std::int64_t{1} << 30, 64 * mib);
  for (const std::int64_t count : {0, 1, 300}) {
    EXPECT_EQ(Generator(7).choice(n, {count}, false).to_vector<std::int64_t>(),
              Integers64(order.begin(), order.begin() + count));
  }
}

TEST(Shuffling, AFewOfManyNeedNoRoomForTheRest) {
  constexpr std::int64_t n = 5'000'000;
  const OnlyRoomFor limit(n);
  Integers64 drawn = Generator(8).choice(n, {2, 50}, false).to_vector<std::int64_t>();
  std::ranges::sort(drawn);
  EXPECT_EQ(std::ranges::adjacent_find(drawn), drawn.end());
  // Their mean has a deviation of 0.029 n.
  EXPECT_NEAR(std::accumulate(drawn.begin(), drawn.end(), 0.0) / 100, n / 2.0, 0.15 * n);
}

TEST(Shuffling, RowsMoveWhole) {
  const Array x = reshape(arange(60), {20, 3});
  EXPECT_EQ(Generator(3).permutation(x).to_vector<int>(),
            take(x, Generator(3).permutation(20), 0).to_vector<int>());
  EXPECT_EQ(Generator(3).choice(x, {2, 4}).shape(), Shape({2, 4, 3}));
}

TEST(Shuffling, DrawsWithoutReplacementFollowTheWeightsThatAreLeft) {
  const std::vector<float> weights{1, 0, 2, 5};
  Chances chances;
  for (const std::int64_t i : {0, 2, 3}) {
    for (const std::int64_t j : {0, 2, 3}) {
      if (i != j) chances[{i, j}] = weights[i] / 8 * weights[j] / (8 - weights[i]);
    }
  }
  Generator gen(4);
  const Array given = array(weights);
  expect_frequencies(chances, [&] { return gen.choice(4, {2}, given, false); });
}

TEST(Shuffling, DrawsWithReplacementFollowTheWeights) {
  constexpr double n = 100'000;
  Generator gen(5);
  const auto shares = [&](const Array& draws) { return (bincount(draws) / n).to_vector<double>(); };
  const auto near = [&](const std::vector<double>& chances) {
    return testing::Pointwise(testing::DoubleNear(5 * std::sqrt(0.25 / n)), chances);
  };
  EXPECT_THAT(shares(gen.choice(4, {100'000}, array({1, 0, 2, 5}))), near({0.125, 0, 0.25, 0.625}));
  EXPECT_THAT(shares(gen.choice(4, {100'000})), near({0.25, 0.25, 0.25, 0.25}));
  EXPECT_EQ(gen.state().use, 2);
}

TEST(Shuffling, ImpossibleDrawsAreRefused) {
  Generator gen(6);
  EXPECT_ERROR(gen.permutation(-1), "permutation", "negative");
  EXPECT_ERROR(gen.choice(0, {1}), "choice", "0 items");
  EXPECT_ERROR(gen.choice(3, {4}, false), "4 of 3");
  EXPECT_ERROR(gen.choice(3, {1}, ones(2)), "(2,)", "3 items");
  EXPECT_EQ(gen.state().use, 0);
  const auto draw = [&](const std::vector<float>& weights, bool replace) {
    return gen.choice(4, {2}, array(weights), replace).to_vector<int>();
  };
  EXPECT_ERROR(draw({0, 0, 1, 0}, false), "choice", "1 of the weights");
  EXPECT_ERROR(draw({1, -2, 1, 1}, false), "choice", "-2");
  EXPECT_ERROR(draw({0, 0, 0, 0}, true), "choice", "0 of the weights");
}

}  // namespace
}  // namespace headroom::test
