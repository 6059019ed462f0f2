#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <numbers>
#include <numeric>
#include <vector>

#include "support/checks.hpp"

// Categorical, Dirichlet, Multinomial and MultivariateNormal, against exact formulas. A right
// sampler fails each test of fit about once in a million seeds.
namespace headroom::test {
namespace {

using Reals = std::vector<double>;
using Counts = std::vector<std::int64_t>;

constexpr std::int64_t vectors = 40'000;

/// Pearson's test, with Wilson and Hilferty's quantile.
testing::AssertionResult fall_as(const Counts& cells, const Reals& weights) {
  Reals seen(weights.size());
  for (const std::int64_t cell : cells) ++seen.at(cell);
  const double scale =
      static_cast<double>(cells.size()) / std::accumulate(weights.begin(), weights.end(), 0.0);
  double statistic = 0;
  double freedom = -1;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    if (weights[i] == 0 && seen[i] == 0) continue;
    statistic += std::pow(seen[i] - weights[i] * scale, 2) / (weights[i] * scale);
    ++freedom;
  }
  const double variance = 2 / (9 * freedom);
  const double limit = freedom * std::pow(1 - variance + 4.75 * std::sqrt(variance), 3);
  if (statistic < limit) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "chi-square is " << statistic << ", above " << limit;
}

/// Whether `level`, a distribution function of each row of `x`, is uniform.
template <class T = double>
testing::AssertionResult levels_are_uniform(const Array& x,
                                            const std::function<double(const T*)>& level) {
  constexpr std::int64_t bins = 20;
  const std::vector<T> values = x.to_vector<T>();
  Counts cells;
  for (std::size_t i = 0; i < values.size(); i += x.shape().back()) {
    cells.push_back(std::min(static_cast<std::int64_t>(level(&values[i]) * bins), bins - 1));
  }
  return fall_as(cells, Reals(bins, 1));
}

#define EXPECT_UNIFORM(array, level) \
  EXPECT_TRUE(levels_are_uniform<double>(array, [&](const double* v) { return level; }))

double normal_level(double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; }

/// Of Beta(1/2, 1/2).
double arcsine_level(double x) {
  return std::asin(std::sqrt(std::min(x, 1.0))) * 2 / std::numbers::pi;
}

double dirichlet_density(const Reals& alpha, const Reals& x) {
  long double sum = 0;
  long double density = 0;
  for (std::size_t i = 0; i < alpha.size(); ++i) {
    const long double a = alpha[i];
    sum += a;
    density += (a == 1 ? 0 : (a - 1) * std::log(static_cast<long double>(x[i]))) - std::lgamma(a);
  }
  return static_cast<double>(density + std::lgamma(sum));
}

double multinomial_mass(const Reals& p, const Counts& x) {
  long double n = 0;
  long double mass = 0;
  for (std::size_t i = 0; i < p.size(); ++i) {
    const auto count = static_cast<long double>(x[i]);
    n += count;
    if (count > 0) mass += count * std::log(static_cast<long double>(p[i]));
    mass -= std::lgamma(count + 1);
  }
  return static_cast<double>(mass + std::lgamma(n + 1));
}

class VectorLaws : public testing::TestWithParam<Dtype> {
 protected:
  void SetUp() override {
    if (!default_device().supports(GetParam())) GTEST_SKIP() << "the device has no float64";
    if (GetParam() == float64 && !exhaustive()) GTEST_SKIP() << "set HEADROOM_TEST_SCALE=2";
  }

  static Array reals(const Reals& values, const Shape& shape) {
    if (GetParam() == float64) return array(values, shape);
    return array(std::vector<float>(values.begin(), values.end()), shape);
  }
  static Array reals(const Reals& values) { return reals(values, values.size()); }

  static void expect_close(const Array& actual, const Reals& expected) {
    EXPECT_EQ(actual.dtype(), GetParam());
    const Reals values = actual.to_vector<double>();
    ASSERT_EQ(values.size(), expected.size());
    const double tolerance = GetParam() == float64 ? 1e-11 : 4e-6;
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (values[i] == expected[i] || (std::isnan(values[i]) && std::isnan(expected[i]))) continue;
      const double size = std::isfinite(expected[i]) ? std::abs(expected[i]) : 0;
      EXPECT_NEAR(values[i], expected[i], tolerance * (1 + size)) << "element " << i;
    }
  }

  Generator generator{2024};
};

INSTANTIATE_TEST_SUITE_P(Floats, VectorLaws, testing::Values(float32, float64),
                         [](const auto& each) { return std::string(name(each.param)); });

TEST_P(VectorLaws, CategoricalFollowsItsWeights) {
  const auto draws = [&](const Reals& weights) {
    return generator.sample(Categorical(reals(weights)), vectors).to_vector<std::int64_t>();
  };
  for (const Reals& weights : {Reals{0, 3, 1, 0}, Reals{3e38, 3e38, 1e38}, Reals{1e-37, 2e-37},
                               Reals{0, 0, 5, 0, 1, 0.125, 2, 0}}) {
    EXPECT_TRUE(fall_as(draws(weights), weights));
  }
  EXPECT_FALSE(fall_as(draws({1, 1.1}), {1, 1}));
  EXPECT_EQ(draws({7}), Counts(vectors, 0));
}

TEST_P(VectorLaws, CategoricalDoesNotDriftOverManyWeights) {
  // Added to the first in float32, each of the rest would be lost; together they hold 0.5%.
  Reals weights(100'000, 5e-8);
  weights.front() = 1;
  Counts cells = generator.sample(Categorical(reals(weights)), 400'000).to_vector<std::int64_t>();
  for (std::int64_t& cell : cells) cell = cell == 0 ? 0 : 1 + cell / 25'000 * 2 + cell % 2;
  Reals expected(9, 12'500 * 5e-8);
  expected.front() = 1;
  EXPECT_TRUE(fall_as(cells, expected));
}

TEST_P(VectorLaws, CategoricalDrawsTheSameByTableAndByWalk) {
  const std::vector<float> values = uniform(1400);
  const Array rows = reals({values.begin(), values.end()}, {2, 1, 700});
  const Counts by_table = Generator(1).sample(Categorical(rows), {2, 50}).to_vector<std::int64_t>();
  const Array by_walk = Generator(1).sample(Categorical(broadcast_to(rows, {2, 50, 700})));
  EXPECT_EQ(by_walk.to_vector<std::int64_t>(), by_table);
}

TEST_P(VectorLaws, CategoricalInAKernel) {
  const Reals weights{2, 0, 1, 4};
  const auto [from_buffer, from_list, density] = map(
      [](const Var& two, const Buffer& table, Rng& rng) {
        const Var first = rng.sample(Categorical(table));
        const Var second = rng.sample(Categorical({two, 0, 1, two * two}));
        return std::tuple(first, second, Categorical(table).log_prob(second));
      },
      full(vectors, 2, GetParam()), whole(reals(weights)), generator);
  Counts pairs = from_buffer.to_vector<std::int64_t>();
  const Counts second = from_list.to_vector<std::int64_t>();
  Reals joint;
  Reals densities;
  for (std::size_t i = 0; i < 16; ++i) joint.push_back(weights[i / 4] * weights[i % 4]);
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    pairs[i] = pairs[i] * 4 + second[i];
    densities.push_back(std::log(weights.at(second[i]) / 7));
  }
  EXPECT_TRUE(fall_as(pairs, joint));
  expect_close(density, densities);
}

TEST_P(VectorLaws, CategoricalLogProb) {
  const Categorical law(reals({1, 0, 3, 1e30, 1e-30, 1e30}, {2, 1, 3}));
  const double half = std::log(0.5);
  expect_close(law.log_prob(reals({0, 1, 2, 3, -1, 0.5, nan})),
               {std::log(0.25), -inf, std::log(0.75), -inf, -inf, -inf, nan,  //
                half, std::log(0.5e-60), half, -inf, -inf, -inf, nan});
}

TEST_P(VectorLaws, DirichletHasBetaMarginalsAndConditionals) {
  const auto draws = [&](const Reals& alpha) {
    return generator.sample(Dirichlet(reals(alpha)), vectors);
  };
  const Array x = draws({0.5, 0.5, 1, 0, 3});
  EXPECT_EQ(x.dtype(), GetParam());
  EXPECT_UNIFORM(x, arcsine_level(v[0] / (v[0] + v[1])));
  EXPECT_UNIFORM(x, 1 - std::pow(1 - v[2], 4));
  EXPECT_UNIFORM(x, std::pow(v[4], 3) * (4 - 3 * v[4]));
  const Reals values = x.to_vector<double>();
  for (std::size_t i = 0; i < values.size(); i += 5) {
    ASSERT_EQ(values[i + 3], 0);
    ASSERT_NEAR(std::accumulate(&values[i], &values[i] + 5, 0.0), 1, 3e-7);
  }

  EXPECT_UNIFORM(draws(Reals(20, 0.05)), arcsine_level(std::accumulate(v, v + 10, 0.0)));
  EXPECT_UNIFORM(draws({0.125, 1}), std::pow(v[0], 0.125));
  EXPECT_UNIFORM(draws({1e9, 3e9}), normal_level((v[0] - 0.25) / std::sqrt(0.1875 / 4e9)));
  EXPECT_UNIFORM(draws({1, 1e30}), -std::expm1(-v[0] * 1e30));
  expect_close(generator.sample(Dirichlet(reals({3e38, 3e38}))), {0.5, 0.5});
}

TEST_P(VectorLaws, DirichletOfTinyAlphasPicksACorner) {
  for (const double unit : {1e-12, GetParam() == float64 ? 1e-307 : 2e-38}) {
    const Reals alpha{unit, 0, 2 * unit, 5 * unit};
    const Reals x = generator.sample(Dirichlet(reals(alpha)), vectors).to_vector<double>();
    Counts corners;
    for (std::size_t i = 0; i < x.size(); ++i) {
      if (x[i] == 1) corners.push_back(static_cast<std::int64_t>(i % 4));
    }
    EXPECT_GE(std::ssize(corners), vectors - 1);
    EXPECT_TRUE(fall_as(corners, {1, 0, 2, 5}));
  }
}

TEST_P(VectorLaws, DirichletLogProb) {
  const auto check = [](const Reals& alpha, const Reals& x) {
    expect_close(Dirichlet(reals(alpha)).log_prob(reals(x)), {dirichlet_density(alpha, x)});
  };
  check({0.5, 2, 7}, {0.125, 0.25, 0.625});
  check({1, 2, 3}, {0, 0.25, 0.75});
  check({0x1p-100, 0x1p-90}, {0x1p-100, 1});
  check({0x1p20, 0x3p20}, {0.25 + 0x1p-11, 0.75 - 0x1p-11});
  expect_close(Dirichlet(reals({0.5, 2, 0}))
                   .log_prob(reals({0.25, 0.75, 0,   0, 1,    0,   1, 0,   0, 0.25, 0.5,
                                    0.25, 0.25, 0.5, 0, -0.5, 1.5, 0, nan, 1, 0},
                                   {7, 3})),
               {dirichlet_density({0.5, 2}, {0.25, 0.75}), inf, -inf, -inf, -inf, -inf, nan});
}

TEST_P(VectorLaws, MultinomialHasItsJointMass) {
  const Reals p{0, 0.25, 0.125, 0, 0.625, 0};
  const Counts x = generator.sample(Multinomial(3, reals(p)), vectors).to_vector<std::int64_t>();
  Counts cells;
  for (std::size_t i = 0; i < x.size(); i += 6) {
    ASSERT_EQ(x[i + 1] + x[i + 2] + x[i + 4], 3);
    ASSERT_EQ(x[i] | x[i + 3] | x[i + 5], 0);
    cells.push_back(x[i + 1] * 4 + x[i + 2]);
  }
  Reals masses(16);
  for (int a = 0; a <= 3; ++a) {
    for (int b = 0; a + b <= 3; ++b) {
      masses[a * 4 + b] = std::exp(multinomial_mass(p, {0, a, b, 0, 3 - a - b, 0}));
    }
  }
  EXPECT_TRUE(fall_as(cells, masses));
}

TEST(VectorLawRange, MultinomialOfHugeN) {
  // Rounded to float32, these pvals would move the means by many standard deviations.
  constexpr std::int64_t n = 1'000'000'000'000'000'000;
  const Array x = Generator(5).sample(Multinomial(n, {0.1, 0.2, 0.7, 1e-18}), vectors);
  const auto level = [](std::int64_t excess, double variance) {
    return normal_level(static_cast<double>(excess) / std::sqrt(variance * 1e18));
  };
  using Row = const std::int64_t*;
  EXPECT_TRUE(
      levels_are_uniform<std::int64_t>(x, [&](Row v) { return level(v[0] - n / 10, 0.09); }));
  EXPECT_TRUE(
      levels_are_uniform<std::int64_t>(x, [&](Row v) { return level(v[1] - n / 5, 0.16); }));
  const Counts values = x.to_vector<std::int64_t>();
  Counts rare;
  for (std::size_t i = 0; i < values.size(); i += 4) {
    ASSERT_EQ(values[i] + values[i + 1] + values[i + 2] + values[i + 3], n);
    rare.push_back(std::min<std::int64_t>(values[i + 3], 3));
  }
  EXPECT_TRUE(fall_as(rare, {1, 1, 0.5, std::numbers::e - 2.5}));
}

TEST_P(VectorLaws, MultinomialLogProb) {
  const Reals p{0.25, 0, 0.75};
  const Counts x{2, 0, 3, 0, 0, 0, 250'400, 0, 749'600, 2, 1, 2, 2, 0, 2, -1, 0, 6};
  const Multinomial law(array<std::int64_t>({5, 0, 1'000'000, 5, 5, 5}), reals(p));
  expect_close(law.log_prob(array(x, {6, 3})),
               {multinomial_mass(p, {2, 0, 3}), 0, multinomial_mass(p, {250'400, 0, 749'600}), -inf,
                -inf, -inf});
}

TEST_P(VectorLaws, MultivariateNormalHasNormalProjections) {
  // The units differ by 10^6, and the second coordinate is the third's closest relative.
  const Array x = generator.sample(
      MultivariateNormal(reals({1, -2, 0}),
                         reals({4, 1.8e3, 0, 1.8e3, 1e6, -0.3, 0, -0.3, 1e-6}, {3, 3})),
      vectors);
  EXPECT_EQ(x.shape(), Shape({vectors, 3}));
  EXPECT_UNIFORM(x, normal_level((v[0] - 1) / 2));
  EXPECT_UNIFORM(x, normal_level((v[1] + 2) / 1e3));
  EXPECT_UNIFORM(x, normal_level(v[2] * 1e3));
  // The second, given the others.
  EXPECT_UNIFORM(x, normal_level((v[1] + 2 - 450 * (v[0] - 1) + 3e5 * v[2]) / std::sqrt(1e5)));
}

TEST_P(VectorLaws, MultivariateNormalOfSingularCovarianceStaysInItsPlane) {
  // Coordinate i is a + b i / 7, for independent standard a and b; the last is constant.
  constexpr std::int64_t k = 12;
  Reals covariance(k * k);
  for (int i = 0; i < k - 1; ++i) {
    for (int j = 0; j < k - 1; ++j) covariance[i * k + j] = 1 + i * j / 49.0;
  }
  const Array x =
      generator.sample(MultivariateNormal(reals(Reals(k, 3)), reals(covariance, {k, k})), 10'000);
  EXPECT_UNIFORM(x, normal_level(v[0] - 3));
  EXPECT_UNIFORM(x, normal_level(v[7] - v[0]));
  const Reals values = x.to_vector<double>();
  for (std::size_t i = 0; i < values.size(); i += k) {
    ASSERT_NEAR(values[i + 2] + values[i + 8], 2 * values[i + 5], 1e-5);
    ASSERT_EQ(values[i + k - 1], 3);
  }
}

/// That of a random walk's positions, whose steps are standard normals.
Array walk_covariance(std::int64_t k) {
  const Array times = arange(1, k + 1).astype(float32);
  return minimum(expand_dims(times, {1}), times);
}

TEST(VectorLawRange, MultivariateNormalOfManyDimensions) {
  constexpr std::int64_t k = 67;
  const Array scales = reshape(array<float>({1, 4}), {2, 1, 1});
  const MultivariateNormal law(zeros(k), scales * walk_covariance(k));
  const Array x = Generator(3).sample(law, {400, 2});
  const Array steps = diff(pad(x, {{0, 0}, {0, 0}, {1, 0}})) / sqrt(reshape(scales, {2, 1}));
  // Each mean is of 26,800 terms, and has a deviation of under 0.009.
  for (const Array& zero : {steps, square(steps) - 1, steps * roll(steps, 1, 2)})
    EXPECT_LT(max(abs(mean(zero, {0, 2}))).item<float>(), 0.045);
  const Array expected =
      -0.5 * (sum(square(steps), {2}) + k * log(2 * std::numbers::pi * ravel(scales)));
  EXPECT_LT(max(abs(law.log_prob(x) / expected - 1)).item<float>(), 1e-4);
}

TEST(VectorLawErrors, ALargeCovarianceIsCheckedAsASmallOneIs) {
  constexpr std::int64_t k = 50;
  const auto draw_with = [](float value, std::int64_t row, std::int64_t column) {
    const Array covariance =
        slice_update(walk_covariance(k), value, {row, column}, {row + 1, column + 1});
    return Generator(1).sample(MultivariateNormal(zeros(k), covariance)).to_vector<float>();
  };
  EXPECT_ERROR(draw_with(nan, 7, 3), "covariance", "nan");
  EXPECT_ERROR(draw_with(inf, 3, 7), "covariance", "inf");
  EXPECT_ERROR(draw_with(5, 7, 3), "not symmetric", "row 7");
  EXPECT_ERROR(draw_with(-1, 9, 9), "not positive semi-definite", "row 9");
  EXPECT_ERROR(draw_with(5, 30, 30), "not positive semi-definite");
  // No variance is left after the first column, but some covariance is.
  const Array opposed =
      slice_update(slice_update(ones({k, k}), -1, {1, 2}, {2, 3}), -1, {2, 1}, {3, 2});
  EXPECT_ERROR(Generator(1).sample(MultivariateNormal(zeros(k), opposed)).to_vector<float>(),
               "not positive semi-definite", "row 2");
  const Array level = Generator(1).sample(MultivariateNormal(zeros(k), ones({k, k})));
  EXPECT_EQ(min(level).item<float>(), max(level).item<float>());
}

TEST_P(VectorLaws, MultivariateNormalLogProb) {
  // The inverse is (1/4) {3 -2 1, -2 4 -2, 1 -2 3}, and the determinant 4.
  const MultivariateNormal law(reals({1, 2, 3}), reals({2, 1, 0, 1, 2, 1, 0, 1, 2}, {3, 3}));
  const double peak = -1.5 * std::log(2 * std::numbers::pi) - std::log(2);
  expect_close(law.log_prob(reals({1, 2, 3, 2, 0, 6, inf, inf, 0, 0, nan, 0}, {4, 3})),
               {peak, peak - 84.0 / 8, -inf, nan});
}

TEST(VectorLawForms, AKernelDrawsWhatAnArrayDoes) {
  constexpr std::int64_t count = 50;
  const Array t = array(uniform(count, 0.1F, 0.9F));
  const auto check = [&](const auto& law_of) {
    Array rows = zeros({count, 2});
    Array densities = zeros(count);
    Generator gen(9);
    launch(
        count,
        [&](const Var& i, const Buffer& given, const Buffer& out, const Buffer& density, Rng& rng) {
          const auto law = law_of(given[i]);
          const std::vector<Var> x = rng.sample(law);
          out(i, 0) = x[0];
          out(i, 1) = x[1];
          density[i] = law.log_prob(x);
        },
        t, rows, densities, gen);
    const Array x = Generator(9).sample(law_of(t));
    EXPECT_EQ(x.to_vector<float>(), rows.to_vector<float>());
    EXPECT_EQ(law_of(t).log_prob(x).template to_vector<float>(), densities.to_vector<float>());
  };
  check([](const auto& p) { return Dirichlet({p, 2}); });
  check([](const auto& p) { return Multinomial(100, {p, 1 - p}); });
  check([](const auto& p) { return MultivariateNormal({p, 0}, {1, p, p, 2}); });
}

TEST(VectorLawForms, ParametersBroadcastAndShardsJoin) {
  const MultivariateNormal points(array<float>({1, 2, 3, 4}, {2, 1, 2}), zeros({3, 2, 2}));
  Generator gen(1);
  EXPECT_TRUE(holds(gen.sample(points), float32, {2, 3, 2}, {1, 2, 1, 2, 1, 2, 3, 4, 3, 4, 3, 4}));
  EXPECT_EQ(gen.state().use, 1U);
  EXPECT_EQ(gen.sample(points, {0, 2, 3}).shape(), Shape({0, 2, 3, 2}));

  const Dirichlet law({1, 2});
  const std::vector<float> all = Generator(3).sample(law, 5).to_vector<float>();
  EXPECT_EQ(Generator({.seed = 3, .first_element = 2}).sample(law, 3).to_vector<float>(),
            std::vector(all.begin() + 4, all.end()));
  // Beyond float32, but only their ratios matter.
  EXPECT_TRUE(fall_as(gen.sample(Categorical({1e-300, 3e-300}), vectors).to_vector<std::int64_t>(),
                      {1, 3}));
}

TEST(VectorLawErrors, HostNumbersAndShapesFailAtTheCall) {
  Generator gen(1);
  EXPECT_ERROR(Categorical({1, -2}), "Categorical", "weights[1] is -2");
  EXPECT_ERROR(Categorical({0, 0}), "all 0");
  EXPECT_ERROR(Categorical(Reals{}), "empty");
  EXPECT_ERROR(Dirichlet({1, nan}), "alpha[1] is nan");
  EXPECT_ERROR(Dirichlet(ones({})), "0-d");
  EXPECT_ERROR(gen.sample(Dirichlet({1, 1e60})), "1e+60", "float64");
  EXPECT_ERROR(gen.sample(Dirichlet(ones({3, 2})), 4), "(3,)", "(4,)");
  EXPECT_ERROR(Dirichlet({1, 2}).log_prob(ones(3)), "length 3", "length 2");
  EXPECT_ERROR(Multinomial(2.5, {0.5, 0.5}), "n is 2.5");
  EXPECT_ERROR(Multinomial(2, {0.5, 0.25}), "sum to 0.75");
  EXPECT_ERROR(MultivariateNormal({0, 0}, {1, 0, 1}), "4 numbers, not 3");
  EXPECT_ERROR(MultivariateNormal({0, 0}, ones({3, 2})), "(2, 2)", "(3, 2)");
  EXPECT_ERROR(MultivariateNormal(zeros(1025), eye(1025)), "at most 1024");
  const auto from_buffer = [](const Buffer& b, Rng& rng) { return rng.sample(Dirichlet(b))[0]; };
  EXPECT_ERROR(map(from_buffer, whole(ones(3)), gen), "Buffer", "list its elements");
  const Categorical outside(ones(3));
  EXPECT_ERROR(map([&](Rng& rng) { return rng.sample(outside); }, gen), "without being passed");
  EXPECT_EQ(gen.state().use, 0U);
}

TEST(VectorLawErrors, ElementsFailWhenRead) {
  Generator gen(1);
  const auto read = [&](const auto& law) { return gen.sample(law, 9).template to_vector<float>(); };
  const auto normal = [](const std::vector<float>& covariance) {
    const auto k = std::lround(std::sqrt(covariance.size()));
    return MultivariateNormal(array(std::vector<float>(k)), array(covariance, {k, k}));
  };
  EXPECT_ERROR(read(Categorical(array({1.0F, inf}))), "vector_laws_test.cpp", "weights[1] is inf");
  EXPECT_ERROR(read(Categorical(array<float>({1, 1, 1, 1, nan, 1}))), "weights[4] is nan");
  EXPECT_ERROR(read(Categorical(array<float>({0, 0, 0, 0, 0, 0}))), "all 0");
  EXPECT_ERROR(read(Dirichlet(array<float>({1, -1}))), "alpha[1] is -1");
  EXPECT_ERROR(read(Dirichlet(array<float>({0, 0}))), "all 0");
  EXPECT_ERROR(read(Multinomial(3, array<float>({1, 1}))), "pvals sum to 2");
  EXPECT_ERROR(read(Multinomial(array<std::int64_t>({-3}), {0.5, 0.5})), "n is -3");
  EXPECT_ERROR(read(MultivariateNormal(array({0.0F, nan}), {1, 0, 0, 1})), "mean[1] is nan");
  EXPECT_ERROR(read(normal({1, nan, nan, 1})), "covariance[1] is nan");
  EXPECT_ERROR(read(normal({1, 0.5, 0, 1})), "not symmetric");
  for (const std::vector<float>& covariance :
       {std::vector<float>{-1}, {1, 2, 2, 1}, {0, 1, 1, 0}, {1, 1, 1, 1, 1, 0, 1, 0, 1}}) {
    EXPECT_ERROR(read(normal(covariance)), "not positive semi-definite");
  }
  EXPECT_ERROR(normal({1, 1, 1, 1}).log_prob(array<float>({0, 0})).item<float>(), "singular");
}

}  // namespace
}  // namespace headroom::test
