// Reductions of up to four terms, which join the work that follows them.

#include <cmath>
#include <cstdint>
#include <vector>

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include "base/bytes.hpp"
#include "support/checks.hpp"
#include "support/dice.hpp"
#include "support/memory.hpp"

namespace headroom::test {
namespace {

using oracle::elementwise;
using oracle::Lengths;
using oracle::Tensor;

class FewTerms : public testing::Test {
  ForcedChunks unrolled_{std::int64_t{1} << 30, 64 * mib};
};

struct Layout {
  Lengths shape;
  Lengths axes;
};

std::vector<Layout> layouts() {
  std::vector<Layout> all{{{704, 3}, {1}}, {{9, 2, 50, 2}, {1, 3}}};
  if (exhaustive())
    all.insert(all.end(), {{{1500, 2}, {1}}, {{41, 4}, {1}}, {{3, 1100}, {0}}, {{3}, {0}}});
  return all;
}

TEST_F(FewTerms, AreFoldedInTheKernelThatNeedsThem) {
  Dice dice(1);
  for (const Dtype dtype : exhaustive() ? dtypes() : std::vector{int8, float32}) {
    for (const auto& [shape, axes] : layouts()) {
      SCOPED_TRACE(fmt::format("{} {}", name(dtype), shape));
      const Tensor x = dice.tensor(dtype, shape);
      const Array stored = upload(x);
      const Array is_level = min(stored, axes) == max(stored, axes);
      const Meter meter;
      eval(is_level);
      const bool has_four = stored.size() == 4 * is_level.size();
      EXPECT_EQ(meter.launches(), has_four && !compiles_kernels() ? 2 : 1);
      EXPECT_TRUE(matches(is_level, elementwise("equal", {oracle::reduce("min", x, axes, false),
                                                          oracle::reduce("max", x, axes, false)})));
      if (oracle::is_float(dtype)) continue;
      const Array mixed = sum(stored, axes, true) + prod(stored, axes, true);
      EXPECT_TRUE(matches(mixed, elementwise("add", {oracle::reduce("sum", x, axes, true),
                                                     oracle::reduce("prod", x, axes, true)})));
    }
  }
}

TEST_F(FewTerms, FindTheNearestCentreWithoutStoringADistance) {
  constexpr std::int64_t count = 2000;
  constexpr std::int64_t kinds = 50;
  const std::vector<float> values = uniform(3 * (count + kinds));
  const Array all = array(values, {count + kinds, 3});
  const Array points = slice(all, {kinds}, {count + kinds});
  const Array least =
      min(sqrt(sum(square(expand_dims(points, {1}) - slice(all, {0}, {kinds})), {2})), {1});
  const Meter meter;
  const auto found = least.to_vector<double>();
  EXPECT_LT(meter.peak(), count * kinds);
  for (std::int64_t i = 0; i < count; ++i) {
    const float* point = &values[3 * (kinds + i)];
    float wanted = inf;
    for (const float* centre = values.data(); centre < &values[3 * kinds]; centre += 3) {
      wanted = std::min(
          wanted, std::hypot(point[0] - centre[0], point[1] - centre[1], point[2] - centre[2]));
    }
    ASSERT_NEAR(found[i], wanted, 4e-7 * wanted) << i;
  }
}

TEST_F(FewTerms, GiveWhatTheyWouldIfStored) {
  const Array x =
      array({-0.0F, -0.0F, -0.0F, inf, 1.0F, -inf, 3e38F, 3e38F, 0.0F, 1.0F, 2.0F, 6.0F}, {4, 3});
  const Array inverse = 1 / sum(x, {1});
  EXPECT_TRUE(holds(inverse, float32, 4, {inf, nan, 0, 1.0F / 9}));
  EXPECT_TRUE(holds(var(x, {1}), float32, 4, {0, nan, inf, 14.0F / 3}));
}

TEST_F(FewTerms, AreStoredIfTheUserHoldsWorkOnThem) {
  constexpr std::int64_t count = 30'000;
  const Meter meter;
  const Array lengths = sqrt(sum(square(array(uniform(3 * count), {count, 3})), {1}));
  EXPECT_LT(max(lengths).item<float>(), 2);
  EXPECT_LT(meter.live(), 2 * count * itemsize(float32));
}

TEST_F(FewTerms, AreStoredIfTheyAreNeededInAnotherOrder) {
  Dice dice(2);
  const Tensor x = dice.tensor(int32, {40, 40, 3});
  const Array stored = upload(x);
  const Array turned = transpose(max(stored, {2})) + min(stored, {2});
  const Meter meter;
  eval(turned);
  EXPECT_EQ(meter.launches(), 2);
  EXPECT_TRUE(matches(
      turned, elementwise("add", {oracle::transpose(oracle::reduce("max", x, {2}, false), {1, 0}),
                                  oracle::reduce("min", x, {2}, false)})));
}

TEST_F(FewTerms, LetGoOfTheirInputFirstWhereRoomIsShort) {
  constexpr std::int64_t count = 1 << 18;
  Array x = ones({count, 3});
  eval(x);
  const OnlyRoomFor limit(7 * mib / 2);
  x = sum(x, {1}) + sum(cumsum(ones({3, count}), 1), {0});
  eval(x);
  EXPECT_TRUE(all(x == 3 * arange(2, count + 2)).item<bool>());
}

TEST_F(FewTerms, OfManyArraysFillSeveralKernels) {
  constexpr int arrays = 60;
  Array total = zeros(5, int64);
  for (int i = 0; i < arrays; ++i) total = total + sum(array(std::vector(20, i), {5, 4}), {1});
  EXPECT_EQ(total.to_vector<int>(), std::vector(5, 4 * arrays * (arrays - 1) / 2));
}

}  // namespace
}  // namespace headroom::test
