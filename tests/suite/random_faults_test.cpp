// Faults that users of other libraries have met in random numbers.

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>
#include <set>
#include <string_view>
#include <vector>

#include "distributions/catalogue.hpp"
#include "distributions/rigging.hpp"
#include "support/checks.hpp"
#include "support/philox.hpp"

namespace headroom::test {
namespace {

using Reals = std::vector<double>;

constexpr std::int64_t draws = 250'000;

Reals sample(const Distribution& law) {
  return Generator(1).sample(law, draws).to_vector<double>();
}

double mean_of(const Reals& values, const auto& f) {
  return std::transform_reduce(values.begin(), values.end(), 0.0, std::plus(), f) /
         static_cast<double>(values.size());
}

/// Five standard errors of a mean, for draws with this standard deviation.
double margin(double sd) { return 5 * sd / std::sqrt(draws); }

/// No generator reaches these counters, so this uses the instruction itself.
oracle::Block philox_on_device(const oracle::Block& counter, std::uint64_t key) {
  const auto body = [&](const Var& lane) {
    trace::Tracer& tracer = trace::Tracer::current();
    ir::Function& function = tracer.function();
    const auto in = [&](std::uint64_t word) { return tracer.parameter(word, uint32).id(); };
    const ir::ValueId block =
        function.append(ir::Op::philox, uint32,
                        {in(counter[0]), in(counter[1]), in(counter[2]), in(counter[3]),
                         in(key & UINT32_MAX), in(key >> 32)});
    Var result(0, uint32);
    for (Word i = 0; i < 4; ++i) {
      const Var word = tracer.make({function, function.append(ir::Op::word, uint32, {block}, i)});
      result = where(lane == i, word, result);
    }
    return result;
  };
  oracle::Block words{};
  map(body, arange(4)).copy_to(words);
  return words;
}

TEST(RandomFaults, PhiloxGivesTheAnswersOfRandom123) {
  const auto check = [](const oracle::Block& counter, std::uint64_t key,
                        const oracle::Block& answer) {
    EXPECT_EQ(philox_on_device(counter, key), answer);
    EXPECT_EQ(oracle::philox(counter, key), answer);
  };
  check({}, 0, {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8});
  check({~0U, ~0U, ~0U, ~0U}, UINT64_MAX, {0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd});
  check({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, 0x299f31d0'a4093822,
        {0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1});
}

/// A GPU's fast logarithm may have the wrong sign next to 1, so words near the ends count too.
/// tests/distributions checks the supports, over whole grids of parameters.
TEST(RandomFaults, ExtremeWordsGiveFiniteDrawsAndAUniformBelowItsEnd) {
  std::vector<std::uint32_t> words;
  for (std::uint32_t word = 0; word < 4096; word = word * 3 / 2 + 1)
    words.insert(words.end(), {word, ~word});
  const std::set<std::string_view> sampled{"Uniform", "Normal", "Exponential"};
  for (const Listing& entry : catalogue()) {
    if (!exhaustive() && !sampled.contains(entry.name)) continue;
    const Distribution law =
        entry.make(std::vector<Parameter>(entry.example.begin(), entry.example.end()));
    const auto body = [&](const Var& word, Rng& rng) {
      const trace::Value rigged = trace::Tracer::current().read(word);
      Var draw = rng.sample(law);
      rig_words(rigged);
      return draw;
    };
    const Reals values = map(body, array(words), Generator(1)).to_vector<double>();
    EXPECT_EQ(mean_of(values, [](double v) { return std::isfinite(v); }), 1) << entry.name;
    if (entry.name == "Uniform") {
      EXPECT_EQ(values[0], entry.example[0]);
      EXPECT_LT(std::ranges::max(values), entry.example[1]);
    }
  }
}

TEST(RandomFaults, ASingleTrialGivesOnlyZeroAndOne) {
  const std::int64_t count = is_real_gpu() || scale() >= 100 ? 1'000'000'000 : 1 << 22;
  const Array k = Generator(1).sample(Binomial(1, 0.9), count);
  // One pass counts both: any other value outweighs all the ones.
  const auto ones = sum(where(k == 0 || k == 1, k, count)).item<double>();
  const auto n = static_cast<double>(count);
  EXPECT_NEAR(ones / n, 0.9, 5 * 0.3 / std::sqrt(n));
}

TEST(RandomFaults, APoissonWithAHugeRateKeepsItsMomentsAndItsLastBit) {
  const Reals k = sample(Poisson(1e10));
  EXPECT_NEAR(mean_of(k, [](double x) { return x - 1e10; }), 0, margin(1e5));
  EXPECT_NEAR(std::sqrt(mean_of(k, [](double x) { return (x - 1e10) * (x - 1e10); })), 1e5,
              margin(1e5 / std::numbers::sqrt2));
  EXPECT_NEAR(mean_of(k, [](double x) { return std::fmod(x, 2); }), 0.5, margin(0.5));
}

TEST(RandomFaults, SuccessivePoissonArraysAreUncorrelated) {
  Generator gen(1);
  const Reals first = gen.sample(Poisson(30), draws).to_vector<double>();
  const Reals second = gen.sample(Poisson(30), draws).to_vector<double>();
  // Streams that overlapped would show at a small shift.
  for (const std::int64_t shift : {0, 1, 2, 3, 4}) {
    double covariance = 0;
    for (std::int64_t i = 0; i < draws; ++i)
      covariance += (first[(i + shift) % draws] - 30) * (second[i] - 30) / draws;
    EXPECT_NEAR(covariance / 30, 0, margin(1)) << "shifted by " << shift;
  }
}

TEST(RandomFaults, ABetaWithTinyShapesSplitsEvenlyBetweenItsEnds) {
  const Reals x = sample(Beta(0.001, 0.001));
  EXPECT_NEAR(mean_of(x, [](double v) { return v < 0.01; }), 0.4977, margin(0.5));
  EXPECT_NEAR(mean_of(x, [](double v) { return v > 0.99; }), 0.4977, margin(0.5));
  EXPECT_EQ(mean_of(x, [](double v) { return v >= 0 && v <= 1 && v != 0.5; }), 1);
}

TEST(RandomFaults, ANormalTruncatedFarOutHasTheRightMean) {
  EXPECT_NEAR(mean_of(sample(TruncatedNormal(0, 1, 5.5, 1e6)), std::identity()), 5.6714,
              margin(0.17));
}

TEST(RandomFaults, AVonMisesWithTinyKappaEndsAndIsNearlyUniform) {
  const Reals x = sample(VonMises(1, 1e-4));
  for (const double level : {0.1, 0.3, 0.5, 0.7, 0.9}) {
    const double angle = (2 * level - 1) * std::numbers::pi;
    EXPECT_NEAR(mean_of(x, [&](double v) { return v < angle; }), level, margin(0.5));
  }
}

TEST(RandomFaults, ANanProbabilityIsAnErrorAndNotAHang) {
  EXPECT_ERROR(Binomial(100, nan), "p is nan");
  EXPECT_ERROR(Generator(1).sample(Binomial(100, array({0.5F, nan}))).to_vector<int>(), "p is nan");
}

TEST(RandomFaults, HalfOfTheIntegersInAWideRangeAreOdd) {
  EXPECT_NEAR(mean_of(sample(Integers(0, 1 << 25)), [](double x) { return std::fmod(x, 2); }), 0.5,
              margin(0.5));
}

TEST(RandomFaults, ElementsPastTwoToThe32DoNotRepeatTheFirst) {
  const Array all = Generator(1).sample(Integers(0, INT64_MAX), std::int64_t{1} << 40);
  std::set<std::int64_t> seen;
  for (const std::int64_t first : {0LL, 1LL << 32, 1LL << 34, 1LL << 39}) {
    const auto some = slice(all, {first}, {first + 1000}).to_vector<std::int64_t>();
    seen.insert(some.begin(), some.end());
  }
  EXPECT_EQ(seen.size(), 4000U);
}

// A launch whose positions all fit 32 bits may count in those.
TEST(RandomFaults, ElementsBeforeTwoToThe32DoNotDependOnWhetherLaterOnesAreDrawn) {
  const ForcedChunks unrolled(std::int64_t{1} << 30, std::uint64_t{1} << 26);
  constexpr std::int64_t edge = std::int64_t{1} << 32;
  const Array all = Generator(1).sample(Uniform(), 2 * edge);
  std::vector<float> across = slice(all, {edge - 1000}, {edge + 1000}).to_vector<float>();
  across.resize(1000);
  EXPECT_EQ(slice(all, {edge - 1000}, {edge}).to_vector<float>(), across);
}

TEST(RandomFaults, OneMoreElementOnAnotherDeviceChangesNoneOfTheOthers) {
  const auto draw = [](std::int64_t count, Device on) {
    return Generator(1).sample(Uniform(full({}, 0.0F, float32, on), 1), count).to_vector<float>();
  };
  std::vector<float> longer = draw(40'961, device("cpu"));
  longer.pop_back();
  EXPECT_EQ(draw(40'960, default_device()), longer);
}

}  // namespace
}  // namespace headroom::test
