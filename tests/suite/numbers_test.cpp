// Where the library's numbers differ from NumPy's or from C++'s. tests/numpy has the full tables.
// Results are evaluated together, so that each test compiles one kernel.

#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include "base/word.hpp"
#include "support/checks.hpp"
#include "support/devices.hpp"

namespace headroom::test {
namespace {

Array of(Dtype dtype) { return ones({2}, dtype); }

TEST(Promotion, NothingIntroducesFloat64) {
  EXPECT_EQ((of(int8) + of(uint8)).dtype(), int16);
  EXPECT_EQ((of(uint32) * of(int8)).dtype(), int64);
  EXPECT_EQ((of(int64) + of(float32)).dtype(), float32);
  EXPECT_EQ((of(uint64) + of(float16)).dtype(), float16);
  EXPECT_EQ(true_divide(of(int64), of(int64)).dtype(), float32);
  EXPECT_EQ(exp(of(int8)).dtype(), float32);
  EXPECT_EQ(mean(of(int64)).dtype(), float32);
}

TEST(Promotion, Uint64MeetsSignedTypesOnlyInComparisons) {
  const Array big = array<std::uint64_t>({UINT64_MAX, 1ULL << 63, 5});
  const Array small = array<std::int64_t>({-1, INT64_MAX, 5});
  EXPECT_ERROR(big + small, "add", "uint64", "astype");
  const Array same = big == small;
  const Array above = big > small;
  eval(same, above);
  EXPECT_TRUE(holds(same, bool_, {3}, {false, false, true}));
  EXPECT_TRUE(holds(above, bool_, {3}, {true, true, false}));
}

TEST(HostNumbers, TakeTheTypeTheyMeet) {
  for (const Dtype dtype : dtypes()) {
    SCOPED_TRACE(dtype);
    EXPECT_EQ((of(dtype) * true).dtype(), dtype);
    EXPECT_EQ((of(dtype) * 3ULL).dtype(), dtype == bool_ ? int64 : dtype);
    EXPECT_EQ((0.5 * of(dtype)).dtype(), oracle::is_float(dtype) ? dtype : float32);
    EXPECT_EQ(where(of(bool_), 1, of(dtype)).dtype(), dtype == bool_ ? int64 : dtype);
  }
  EXPECT_EQ(where(of(float16), 1, 2).dtype(), int64);
  EXPECT_EQ(where(of(int8), 1, 2.5).dtype(), float32);
}

TEST(HostNumbers, KeepTheirPrecisionUntilThen) {
  constexpr std::int64_t odd = (1LL << 53) + 1;
  const Array integer = array<std::int64_t>({0}) + odd;
  // By way of float32 this would become a tie, and round down to 1.
  const Array half = zeros({1}, float16) + (1 + 0x1p-11 + 0x1p-40);
  // And by way of float64, so would this.
  const Array single = array({0.0F}) + ((1LL << 60) + (1LL << 36) + 1);
  eval(integer, half, single);
  EXPECT_TRUE(holds(integer, int64, {1}, {odd}));
  EXPECT_TRUE(holds(half, float16, {1}, {1 + 0x1p-10}));
  EXPECT_TRUE(holds(single, float32, {1}, {0x1p60 + 0x1p37}));
}

TEST(HostNumbers, ThatDoNotFitAreRefused) {
  EXPECT_ERROR(of(int8) + 128, "add", "128", "int8");
  EXPECT_ERROR(-1 * of(uint64), "multiply", "-1", "uint64");
  EXPECT_ERROR(of(int64) + UINT64_MAX, "18446744073709551615", "int64");
  EXPECT_ERROR(of(uint8) < 256, "less", "256", "uint8");
  EXPECT_ERROR(full({2}, 300, uint8), "full", "300", "uint8");
  EXPECT_NO_THROW(of(int8) + -128);
  EXPECT_TRUE(holds(true_divide(of(int8), 1024), float32, {2}, {0x1p-10, 0x1p-10}));
}

TEST(HostNumbers, AloneGiveHostNumbers) {
  static_assert(std::same_as<decltype(hr::exp(1.0F)), float>);
  static_assert(std::same_as<decltype(hr::exp(1)), float>);
  static_assert(std::same_as<decltype(hr::less(1, 2.0)), bool>);
  const Meter meter;
  EXPECT_DOUBLE_EQ(hr::exp(1.0), std::exp(1.0));
  EXPECT_EQ(hr::floor_divide(-7, 2), -4);
  EXPECT_EQ(hr::remainder(7, 0), 0);
  EXPECT_EQ(hr::add(INT32_MAX, 1), INT32_MIN);
  EXPECT_EQ(hr::where(false, 1.5, 2), 2.0);
  EXPECT_EQ(hr::clip(9, 0, 5), 5);
  EXPECT_TRUE(hr::less(-1, 1U));
  EXPECT_TRUE(std::isnan(hr::maximum(nan, 1.0F)));
  EXPECT_EQ(meter.launches(), 0);
}

TEST(Integers, DivideAsInCppOrAsInNumPyAndNeverTrap) {
  const Array a = array({7, -7, 7, 7, INT32_MIN});
  const Array b = array({2, 2, -2, 0, -1});
  const auto results = std::tuple(a / b, a % b, floor_divide(a, b), remainder(a, b), divide(a, b));
  eval(results);
  EXPECT_TRUE(holds(get<0>(results), int32, {5}, {3, -3, -3, 0, INT32_MIN}));
  EXPECT_TRUE(holds(get<1>(results), int32, {5}, {1, -1, 1, 0, 0}));
  EXPECT_TRUE(holds(get<2>(results), int32, {5}, {3, -4, -4, 0, INT32_MIN}));
  EXPECT_TRUE(holds(get<3>(results), int32, {5}, {1, 1, -1, 0, 0}));
  EXPECT_TRUE(holds(get<4>(results), float32, {5}, {3.5, -3.5, -3.5, inf, 0x1p31}));
}

TEST(Integers, WrapEvenWhereACompilerWouldAssumeTheyCannot) {
  const Array x = array({INT32_MAX, INT32_MIN, 1});
  const auto results = std::tuple(x + 1 > x, abs(x) >= 0, (x + x) / 2);
  eval(results);
  EXPECT_TRUE(holds(get<0>(results), bool_, {3}, {false, true, true}));
  EXPECT_TRUE(holds(get<1>(results), bool_, {3}, {true, false, true}));
  EXPECT_TRUE(holds(get<2>(results), int32, {3}, {-1, 0, 1}));
}

TEST(Integers, ShiftEverythingOut) {
  const Array count = array({1, 31, 32, 33, -1});
  const Array left = 3 << count;
  const Array right = -8 >> count;
  eval(left, right);
  EXPECT_TRUE(holds(left, int32, {5}, {6, INT32_MIN, 0, 0, 0}));
  EXPECT_TRUE(holds(right, int32, {5}, {-4, -1, -1, -1, -1}));
}

TEST(Integers, ToANegativePowerTruncate) {
  const Array base = array({1, -1, -1, 2, 0});
  EXPECT_TRUE(holds(power(base, array({-5, -2, -3, -1, -1})), int32, {5}, {1, 1, -1, 0, 0}));
  EXPECT_ERROR(power(base, -1), "power", "-1");
}

TEST(Floats, SaturateIntoIntegers) {
  const Array x = array({-2.9F, 1e30F, -inf, nan});
  const Array wide = x.astype(int64);
  const Array narrow = x.astype(uint8);
  eval(wide, narrow);
  EXPECT_TRUE(holds(wide, int64, {4}, {-2, INT64_MAX, INT64_MIN, 0}));
  EXPECT_TRUE(holds(narrow, uint8, {4}, {0, 255, 0, 0}));
}

TEST(Floats, AreContractedOnlyByFma) {
  const Array x = array({1 + 0x1p-12F});
  const Array y = array({1 + 0x1p-11F});
  const Array twice_rounded = x * x - y;
  const Array once_rounded = fma(x, x, -y);
  eval(twice_rounded, once_rounded);
  EXPECT_TRUE(holds(twice_rounded, float32, {1}, {0}));
  EXPECT_TRUE(holds(once_rounded, float32, {1}, {0x1p-24}));
}

TEST(Floats, AreNotSimplifiedByTheLawsOfAlgebra) {
  const float tiny = default_device().info().subnormals ? 0x1p-140F : 0x1p-120F;
  const Array x = array({-0.0F, inf, nan, tiny});
  const Array& self = x;
  const auto results = std::tuple(x + 0, x * 0, x - self, x == self, (x + 1) - 1, 0 - x);
  eval(results);
  EXPECT_TRUE(holds(get<0>(results), float32, {4}, {0.0, inf, nan, tiny}));
  EXPECT_TRUE(holds(get<1>(results), float32, {4}, {-0.0, nan, nan, 0.0}));
  EXPECT_TRUE(holds(get<2>(results), float32, {4}, {0.0, nan, nan, 0.0}));
  EXPECT_TRUE(holds(get<3>(results), bool_, {4}, {true, true, false, true}));
  EXPECT_TRUE(holds(get<4>(results), float32, {4}, {0.0, inf, nan, 0.0}));
  EXPECT_TRUE(holds(get<5>(results), float32, {4}, {0.0, -inf, nan, -tiny}));
}

TEST(Floats, Float16RoundsAfterEachFusedOperation) {
  const Array x = array({2048.0F, 60000.0F}).astype(float16);
  EXPECT_TRUE(holds((x + 1 + 1) * 2 / 2, float16, {2}, {2048, inf}));
}

// Some devices take a short cut, which must round as a division in float32 does.
TEST(Floats, Float16sDivideExactly) {
  std::vector<float> halves{0, -0.0F, 0x1p-24F, 65504, inf, -inf, nan};
  for (int i = 0; i < 249; ++i)
    halves.push_back(std::ldexp(static_cast<float>((1024 + i * 37 % 1024) * (i % 3 == 0 ? -1 : 1)),
                                i % 29 - 24));
  const Array x = array(halves).astype(float16);
  const std::vector<float> found =
      (reshape(x, {256, 1}).astype(float32) / x.astype(float32)).to_vector<float>();
  for (std::size_t i = 0; i < found.size(); ++i) {
    const float expected = halves[i / 256] / halves[i % 256];
    ASSERT_TRUE(std::isnan(expected)
                    ? std::isnan(found[i])
                    : found[i] == expected && std::signbit(found[i]) == std::signbit(expected))
        << halves[i / 256] << " / " << halves[i % 256] << " gave " << found[i];
  }
}

/// Bit for bit, but for what a device that has no subnormal numbers makes of those.
void expect_quotients(const Array& found, std::span<const float> dividends,
                      std::span<const float> divisors) {
  const auto is_lost = [](float x) {
    return std::fpclassify(x) == FP_SUBNORMAL && !default_device().info().subnormals;
  };
  const std::vector<float> quotients = found.to_vector<float>();
  ASSERT_EQ(quotients.size(), dividends.size() * divisors.size());
  for (std::size_t i = 0; i < quotients.size(); ++i) {
    const float a = dividends[i % dividends.size()];
    const float b = divisors[i / dividends.size()];
    if (is_lost(a) || is_lost(b) || is_lost(a / b)) continue;
    ASSERT_TRUE(std::isnan(a / b) ? std::isnan(quotients[i])
                                  : to_word(quotients[i]) == to_word(a / b))
        << a << " / " << b << " gave " << quotients[i];
  }
}

TEST(Floats, DivideExactlyByWhatManyShare) {
  const ForcedChunks as_if_large(std::int64_t{1} << 30, 64 << 20);
  // These even divisors put many subnormal quotients on a tie.
  std::vector<float> divisors{6, -10, 14, 1000, 0x1p-149F, 0x1.fffffep127F, 0, -0.0F, inf, nan};
  std::vector<float> dividends = divisors;
  for (int i = 0; i < 1526; ++i) dividends.push_back(static_cast<float>(i) * 0x1p-149F);
  for (int i = 0; const float x : uniform(512, -2, 2)) {
    dividends.push_back(std::ldexp(x, i++ % 276 - 149));
    if (i % 16 == 0) divisors.push_back(dividends.back());
  }
  const Array a = array(dividends);
  const Array b = reshape(array(divisors), {-1, 1});
  const Array rows = b * ones(a.shape());
  eval(rows);
  expect_quotients(a / b, dividends, divisors);
  expect_quotients(a / max(rows, {1}, true), dividends, divisors);
  for (const float& divisor : divisors) expect_quotients(a / divisor, dividends, {&divisor, 1});
}

TEST(Floats, Float64IsExactOrAnError) {
  const std::vector values{1.0, 1e300};
  if (default_device().supports(float64)) {
    EXPECT_TRUE(holds(array(values) + 1e-15, float64, {2}, {1 + 1e-15, 1e300}));
    return;
  }
  EXPECT_ERROR(array(values), "float64", default_device().name());
  EXPECT_ERROR(zeros({2}, float64), "float64");
  EXPECT_ERROR(arange(2, float64), "float64");
  EXPECT_ERROR(of(float32).astype(float64), "float64");
  EXPECT_ERROR(array(values, {2}, device("cpu")).to(default_device()), "float64");
}

// It is two polynomials that meet at 1, and is 1 from 4 on.
TEST(Floats, TheErrorFunctionHasNoSeams) {
  std::vector<float> x{-0.0F, 0x1p-126F, 1e-30F, 1e30F, -std::numeric_limits<float>::infinity()};
  for (int i = -5000; i <= 5000; ++i) x.push_back(static_cast<float>(i) / 1000);
  const auto y = erf(array(x)).to_vector<float>();
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double exact = std::erf(double{x[i]});
    ASSERT_NEAR(y[i], exact, 0x1p-22 * std::abs(exact)) << x[i];
    ASSERT_EQ(std::signbit(y[i]), std::signbit(x[i])) << x[i];
  }
}

TEST(Floats, ASineDoesNotDependOnItsNeighbours) {
  const std::vector<float> values = uniform(4096, -100, 100);
  std::vector<float> beside_large;
  for (const float value : values) beside_large.insert(beside_large.end(), {value, 1e6F});
  const Array mixed = sin(array(beside_large));
  eval(mixed);
  EXPECT_TRUE(slice(mixed, {0}, {mixed.size()}, {2}).to_vector<float>() ==
              sin(array(values)).to_vector<float>());
}

}  // namespace
}  // namespace headroom::test
