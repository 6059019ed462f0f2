// The three forms of sampling, against the streams of support/philox.hpp.
// tests/distributions checks each law.

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>
#include <type_traits>
#include <utility>
#include <vector>

#include <gmock/gmock.h>

#include "support/checks.hpp"
#include "support/philox.hpp"

namespace headroom::test {
namespace {

using oracle::Stream;
using Reals = std::vector<double>;

static_assert(std::is_nothrow_move_constructible_v<Generator> &&
              !std::is_copy_constructible_v<Generator>);

/// Every field is past 32 bits, and the first element is not the first of a block.
constexpr Generator::State far_state{0x1234'5678'9abc'def0, (1ULL << 40) + 5, (1ULL << 35) - 9};

/// What `draw` gives for each of `count` elements.
Reals expected(Stream::Call call, const Generator::State& state, std::int64_t count,
               const std::function<double(Stream&)>& draw) {
  Reals values;
  for (std::int64_t i = 0; i < count; ++i) {
    Stream stream(call, state, i);
    values.push_back(draw(stream));
  }
  return values;
}

double unit(Stream& stream) { return (stream.bits() >> 8) * 0x1p-24; }

auto is_near(const Reals& values) { return testing::Pointwise(testing::DoubleNear(1e-4), values); }

TEST(Sampling, AnArrayOfAnySizeFromAnyFirstElement) {
  const auto check = [](const Generator::State& state, const Shape& shape) {
    SCOPED_TRACE(testing::Message() << shape << " from element " << state.first_element);
    Generator gen(state);
    const Array u = gen.sample(Uniform(), shape);
    EXPECT_EQ(u.shape(), shape);
    EXPECT_EQ(u.to_vector<double>(), expected(Stream::Call::fill, state, u.size(), unit));
  };
  for (const std::int64_t size : {0, 1, 3, 4, 2047, 2052, 40'960, 40'961}) {
    check({.seed = 7}, size);
    check(far_state, size);
  }
  check({.seed = 7, .first_element = 4}, {3, 4, 2});
  // A large kernel counts elements in 32 bits, if the last one fits.
  for (const std::uint64_t short_by : {4096, 4092, 4095}) {
    const ForcedChunks large_forms(std::int64_t{1} << 30, 1 << 26);
    check({.seed = 7, .first_element = (std::uint64_t{1} << 32) - short_by}, 4096);
  }
  const ForcedChunks chunks(50, 256);
  check({.seed = 7}, 1024);
  check(far_state, 1024);
}

// A GPU's loop takes several packs at a turn only if it reads no array.
TEST(Sampling, AVeryLargeArrayIsDrawnAsOneWithParametersIs) {
  const std::int64_t count = (is_real_gpu() ? 90'000'000 : 3'000'000) + 4 * 77;
  const Array means = zeros(count);
  const Array filled = Generator(7).sample(Normal(0, 1), count);
  eval(means);
  eval(filled);
  EXPECT_TRUE(all(filled == Generator(7).sample(Normal(means, 1))).item<bool>());
}

TEST(Sampling, ViewsOfARandomArrayShowTheSameElements) {
  const Reals z = expected(Stream::Call::fill, {.seed = 3}, 64, &Stream::normal);
  const auto draw = [] { return Generator(3).sample(Normal(), {8, 8}); };
  EXPECT_THAT(draw().to_vector<double>(), is_near(z));

  Reals turned;
  Reals inner;
  for (std::size_t i = 0; i < 64; ++i) turned.push_back(z[i % 8 * 8 + i / 8]);
  for (std::size_t i = 0; i < 16; ++i) inner.push_back(z[(i / 4 + 1) * 8 + i % 4 + 2]);
  EXPECT_THAT(transpose(draw()).to_vector<double>(), is_near(turned));
  EXPECT_THAT(slice(draw(), {1, 2}, {5, 6}).to_vector<double>(), is_near(inner));
}

TEST(Sampling, ParametersThatAreArraysBroadcast) {
  Generator gen(5);
  const Array x = gen.sample(Normal(array<float>({0, 100}, {2, 1}), array<float>({1, 2, 3, 0})));
  EXPECT_EQ(x.shape(), Shape({2, 4}));
  Reals values = expected(Stream::Call::fill, {.seed = 5}, 8, &Stream::normal);
  for (int i = 0; i < 8; ++i) values[i] = values[i] * ((i + 1) % 4) + (i < 4 ? 0 : 100);
  EXPECT_THAT(x.to_vector<double>(), is_near(values));
  EXPECT_ERROR(gen.sample(Normal(ones(3)), 4), "(3,)", "(4,)");
}

TEST(Sampling, ADistributionBuiltInsideAKernelFromItsState) {
  const std::vector<float> drift{1, -2, 0.5, 0, 3, -1};
  const Reals walks = expected(Stream::Call::kernel, far_state, 1001, [&](Stream& stream) {
    double x = 0;
    for (const float step : drift) x = x / 2 + step + stream.normal();
    return x;
  });
  Generator gen(far_state);
  const Array end = map(
      [](Var x, const Buffer& steps, Rng& rng) {
        loop(steps.size(), [&](const Var& t) { x = rng.sample(Normal(x / 2 + steps[t], 1.0F)); });
        return x;
      },
      array(std::vector<float>(1001)), whole(array(drift)), gen);
  EXPECT_THAT(end.to_vector<double>(), is_near(walks));
}

TEST(Sampling, ADistributionPassedToAKernelDrawsWhatOneBuiltThereDoes) {
  Array passed = array(std::vector<float>(1001));
  Array built = array(std::vector<float>(1001, 2));
  launch(
      1001,
      [](const Var& i, const Buffer& a, const Buffer& b, const auto& law, Rng& first, Rng& second) {
        a[i] = first.sample(law);
        b[i] = second.sample(Normal(b[i], 3));
      },
      passed, built, Normal(2, 3), Generator(far_state), Generator(far_state));
  EXPECT_THAT(passed.to_vector<double>(),
              is_near(expected(Stream::Call::kernel, far_state, 1001,
                               [](Stream& stream) { return 2 + 3 * stream.normal(); })));
  EXPECT_EQ(passed.to_vector<float>(), built.to_vector<float>());
}

TEST(Sampling, ANumberPassedToAKernelKeepsItsDigitsAsAProbability) {
  static constexpr std::int64_t trials = 1'000'000'000'000;
  const auto failures = [](const Var& /*element*/, const Var& p, Var changing, Rng& rng) {
    Var count = 0;
    loop(2, [&] {
      count += trials - rng.sample(Binomial(trials, p));
      // The digits beyond float32 must not outlast the number, or they would take it below 0.
      count += 1000 * rng.sample(Bernoulli(changing));
      changing = 0;
    });
    return count;
  };
  const auto draw = [&](double p) {
    return map(failures, zeros(1000), p, p, Generator(1)).to_vector<double>();
  };
  // As a float32 the probability is 1, which would give no failures.
  const Reals counts = draw(1 - 1e-10);
  EXPECT_NEAR(std::reduce(counts.begin(), counts.end()) / 1000, 1000 + 2 * 100, 2.5);
  EXPECT_ERROR(draw(1 + 1e-10), "Binomial", "between 0 and 1");
}

/// The number of uniform draws that it takes to pass `goal`.
struct FirstPassage {
  float goal;

  Var sample(Rng& rng) const {
    Var total = 0.0F;
    Var count = 0;
    loop_while([&] { return total < goal; },
               [&] {
                 total += rng.sample(Uniform());
                 ++count;
               });
    return count;
  }

  double operator()(Stream& stream) const {
    int count = 0;
    for (float total = 0; total < goal; ++count) total += static_cast<float>(unit(stream));
    return count;
  }
};

TEST(Sampling, ADistributionOfTheUsersOwn) {
  const FirstPassage law{2.5};
  const Array filled = Generator(9).sample(law, 2000, int16);
  EXPECT_EQ(filled.dtype(), int16);
  EXPECT_EQ(filled.to_vector<double>(), expected(Stream::Call::fill, {.seed = 9}, 2000, law));
  const Array mapped = map([](const Var&, auto given, Rng& rng) { return rng.sample(given); },
                           filled, law, Generator(9));
  EXPECT_EQ(mapped.to_vector<double>(), expected(Stream::Call::kernel, {.seed = 9}, 2000, law));
}

TEST(Sampling, ARandomArrayThatFeedsAReductionIsNeverStored) {
  constexpr std::int64_t side = 1024;
  const Reals u = expected(Stream::Call::fill, {.seed = 2}, side * side, unit);
  std::vector<std::int64_t> by_row(side);
  std::vector<std::int64_t> by_column(side);
  for (std::int64_t i = 0; i < side * side; ++i) {
    by_row[i / side] += u[i] < 0.25 ? 1 : 0;
    by_column[i % side] += u[i] < 0.25 ? 1 : 0;
  }
  const auto hits = [] { return Generator(2).sample(Uniform(), {side, side}) < 0.25; };
  const Meter meter;
  EXPECT_EQ(sum(hits()).item<std::int64_t>(),
            std::ranges::count_if(u, [](double x) { return x < 0.25; }));
  EXPECT_EQ(sum(hits(), {1}).to_vector<std::int64_t>(), by_row);
  EXPECT_EQ(sum(hits(), {0}).to_vector<std::int64_t>(), by_column);
  EXPECT_LT(meter.peak(), side * side);
}

TEST(Sampling, NorIsOneFromARejectionSampler) {
  constexpr std::int64_t count = 1 << 20;
  const Meter meter;
  const Array draws = Generator(2).sample(Gamma(4), count);
  EXPECT_NEAR(mean(draws).item<float>(), 4, 5 * 2 / std::sqrt(count));
  EXPECT_LT(meter.peak(), count / 4);
}

TEST(Sampling, LogProbTakesAnArrayOrAVar) {
  const Array centre = array<float>({0, 1});
  const Array y = array<float>({1, 1});
  const double peak = -std::log(0.5 * std::sqrt(2 * std::numbers::pi));
  const auto inside = [](const Var& m, const Var& x) { return Normal(m, 0.5F).log_prob(x); };
  EXPECT_THAT(Normal(centre, 0.5F).log_prob(y).to_vector<double>(), is_near({peak - 2, peak}));
  EXPECT_THAT(map(inside, centre, y).to_vector<double>(), is_near({peak - 2, peak}));
}

TEST(Generator, EachCallTakesOneUseWhenItIsMade) {
  Generator gen(42);
  const Array first = gen.sample(Uniform(), 4);
  map([](Rng& rng) { return rng.bits() ^ rng.bits(); }, gen);
  launch(0, [](const Var&, Rng&) {}, gen);
  const Generator::State saved = gen.state();
  EXPECT_EQ(saved, (Generator::State{.seed = 42, .use = 3}));

  const Reals fourth = expected(Stream::Call::fill, saved, 4, unit);
  Generator moved = std::move(gen);
  EXPECT_EQ(moved.sample(Uniform(), 4).to_vector<double>(), fourth);
  EXPECT_EQ(Generator(saved).sample(Uniform(), 4).to_vector<double>(), fourth);
  EXPECT_EQ(first.to_vector<double>(), expected(Stream::Call::fill, {.seed = 42}, 4, unit));
}

TEST(Generator, ACounterThatWouldOverflowIsAnError) {
  constexpr std::uint64_t elements = 1ULL << 40;
  constexpr Generator::State last{.use = (1ULL << 48) - 1, .first_element = elements - 3};
  Generator gen(last);
  EXPECT_ERROR(gen.sample(Uniform(), 4), "2^40");
  EXPECT_ERROR(launch(4, [](const Var&, Rng&) {}, gen), "2^40");
  EXPECT_EQ(gen.sample(Uniform(), 3).to_vector<double>(),
            expected(Stream::Call::fill, last, 3, unit));
  EXPECT_ERROR(gen.sample(Uniform(), 1), "2^48", "new seed");
  EXPECT_ERROR(Generator({.first_element = elements}), "first element", "2^40");
}

}  // namespace
}  // namespace headroom::test
