#include <array>
#include <span>
#include <vector>

#include "support/checks.hpp"

namespace headroom::test {
namespace {

TEST(Creation, TakesAnyContiguousRange) {
  const std::vector<float> vector{1, 2, 3, 4, 5, 6};
  EXPECT_TRUE(holds(array(vector), float32, {6}, {1, 2, 3, 4, 5, 6}));
  EXPECT_TRUE(holds(array(vector, {2, 3}), float32, {2, 3}, {1, 2, 3, 4, 5, 6}));
  EXPECT_TRUE(holds(array(std::span(vector).last(2)), float32, {2}, {5, 6}));
  EXPECT_TRUE(holds(array(std::array<std::uint16_t, 2>{7, 65535}), uint16, {2}, {7, 65535}));
  EXPECT_TRUE(holds(array(std::vector{true, false}), bool_, {2}, {true, false}));
  EXPECT_TRUE(holds(array({-3}, {}), int32, {}, {-3}));
  EXPECT_TRUE(holds(array(std::vector<int>{}), int32, {0}, {}));
}

TEST(Creation, CopiesTheValuesAtOnce) {
  std::vector values{1, 2, 3};
  const Array x = array(values);
  values.assign(3, 0);
  EXPECT_TRUE(holds(x, int32, {3}, {1, 2, 3}));
}

TEST(Creation, BuildsShapesFromAnyIntegerTypes) {
  const std::size_t rows = 2;
  const Array x = zeros({rows, std::int8_t{3}, 4U}, int16);
  EXPECT_EQ(x.shape(), Shape({2, 3, 4}));
  EXPECT_EQ(x.shape(0), 2);
  EXPECT_EQ(x.shape(-1), 4);
  EXPECT_EQ(x.ndim(), 3);
  EXPECT_EQ(x.size(), 24);
  EXPECT_EQ(zeros(rows).shape(), Shape({2}));
  EXPECT_EQ(zeros({}).size(), 1);
}

TEST(Creation, Fills) {
  EXPECT_TRUE(holds(zeros({2}), float32, {2}, {0, 0}));
  EXPECT_TRUE(holds(ones({1, 2}), float32, {1, 2}, {1, 1}));
  EXPECT_TRUE(holds(full({2}, 0.1), float32, {2}, {0.1, 0.1}));
  EXPECT_TRUE(holds(full({2}, -0.0), float32, {2}, {-0.0, -0.0}));
  EXPECT_TRUE(holds(full({2}, INT64_MAX), int64, {2}, {INT64_MAX, INT64_MAX}));
  EXPECT_TRUE(holds(full({2}, UINT64_MAX, uint64), uint64, {2}, {UINT64_MAX, UINT64_MAX}));
  EXPECT_TRUE(holds(full({2}, true), bool_, {2}, {true, true}));
}

TEST(Creation, FillsLikeAnotherArray) {
  const Array x = array<std::int64_t>({4, 5}, {2, 1});
  EXPECT_TRUE(holds(zeros_like(x), int64, {2, 1}, {0, 0}));
  EXPECT_TRUE(holds(ones_like(x), int64, {2, 1}, {1, 1}));
  EXPECT_TRUE(holds(full_like(x, -9), int64, {2, 1}, {-9, -9}));
}

TEST(Creation, ArangeStopsShortOfItsEnd) {
  EXPECT_TRUE(holds(arange(4), int64, {4}, {0, 1, 2, 3}));
  EXPECT_TRUE(holds(arange(-1, 2), int64, {3}, {-1, 0, 1}));
  EXPECT_TRUE(holds(arange(0, 7, 3), int64, {3}, {0, 3, 6}));
  EXPECT_TRUE(holds(arange(6, 0, -3), int64, {2}, {6, 3}));
  EXPECT_TRUE(holds(arange(3, 1), int64, {0}, {}));
  EXPECT_TRUE(holds(arange(0, 1, 0.25), float32, {4}, {0, 0.25, 0.5, 0.75}));
  EXPECT_TRUE(holds(arange(254, 256, uint8), uint8, {2}, {254, 255}));
}

TEST(Creation, ArangeIsExactAtTheEndsOfInt64) {
  EXPECT_TRUE(holds(arange(INT64_MAX - 2, INT64_MAX), int64, {2}, {INT64_MAX - 2, INT64_MAX - 1}));
  EXPECT_TRUE(
      holds(arange(INT64_MIN, INT64_MAX, INT64_MAX), int64, {3}, {INT64_MIN, -1, INT64_MAX - 1}));
}

TEST(Creation, LinspaceHitsBothEnds) {
  EXPECT_TRUE(holds(linspace(1, -1, 5), float32, {5}, {1, 0.5, 0, -0.5, -1}));
  EXPECT_TRUE(holds(linspace(3, 9, 1), float32, {1}, {3}));
  EXPECT_TRUE(holds(linspace(3, 9, 0), float32, {0}, {}));

  const auto values = linspace(0.1, 0.7).to_vector<float>();
  ASSERT_EQ(values.size(), 50);
  EXPECT_EQ(values.front(), 0.1F);
  EXPECT_EQ(values.back(), 0.7F);
  for (int i = 0; i < 50; ++i) EXPECT_NEAR(values[i], 0.1 + 0.6 * i / 49, 1.2e-7);
}

TEST(Creation, Eye) {
  EXPECT_TRUE(holds(eye(3, int8), int8, {3, 3}, {1, 0, 0, 0, 1, 0, 0, 0, 1}));
  EXPECT_TRUE(holds(eye(0), float32, {0, 0}, {}));
}

TEST(Reading, ConvertsOnTheHostAsAstypeWould) {
  const Array x = array({-1.9F, 300.0F, nan, 0.0F});
  const Meter meter;
  EXPECT_EQ(x.to_vector<std::int8_t>(), (std::vector<std::int8_t>{-1, 127, 0, 0}));
  EXPECT_EQ(x.to_vector<bool>(), (std::vector{true, true, true, false}));
  EXPECT_EQ(array({257}).item<std::uint8_t>(), 1);
  EXPECT_EQ(array({0.1F}, {1, 1}).item<double>(), double{0.1F});
  EXPECT_EQ(meter.launches(), 0);
}

TEST(Reading, CopiesIntoPartOfARange) {
  std::array target{9, 9, 9, 9};
  array({1, 2}).copy_to(std::span(target).subspan(1, 2));
  EXPECT_EQ(target, (std::array{9, 1, 2, 9}));
}

TEST(Values, CopiesAndExpressionsKeepTheirValues) {
  Array a = array({1, 2});
  const Array copy = a;
  const Array next = a + 1;
  a += 10;
  EXPECT_TRUE(holds(a, int32, {2}, {11, 12}));
  EXPECT_TRUE(holds(copy, int32, {2}, {1, 2}));
  EXPECT_TRUE(holds(next, int32, {2}, {2, 3}));
}

std::string printed(const Array& x) { return (testing::Message() << x).GetString(); }

TEST(Printing, FollowsNumPy) {
  EXPECT_EQ(printed(array({7}, {})), "7");
  EXPECT_EQ(printed(array({1, 2, 3})), "[1 2 3]");
  EXPECT_EQ(printed(array({1, -20, 3, 4}, {2, 2})), "[[  1 -20]\n [  3   4]]");
  EXPECT_EQ(printed(array({1, 2, 3, 4}, {2, 1, 2})), "[[[1 2]]\n\n [[3 4]]]");
  EXPECT_EQ(printed(array({true, false})), "[ True False]");
  EXPECT_EQ(printed(array({0.1F, 2.5F})), "[0.1 2.5]");
  EXPECT_EQ(printed(array({nan, -inf})), "[ nan -inf]");
  EXPECT_EQ(printed(array<std::int8_t>({65})), "[65]");
  EXPECT_EQ(printed(array({UINT64_MAX})), "[18446744073709551615]");
  EXPECT_EQ(printed(zeros({0, 3})), "[]");
}

TEST(Printing, ShowsOnlyTheEndsOfLongAxes) {
  EXPECT_EQ(printed(arange(2000)), "[   0    1    2 ... 1997 1998 1999]");
}

TEST(Printing, ComputesOnlyWhatItShows) {
  const Meter meter;
  EXPECT_NE(printed(arange(1'000'000'000'000)).find(" 999999999999]"), std::string::npos);
  EXPECT_LT(meter.peak(), 1 << 20);
}

TEST(Printing, ShapesTypesAndDevices) {
  testing::Message text;
  text << Shape({2, 3}) << Shape(5) << Shape() << ' ' << bool_ << ' ' << float16 << ' '
       << device("cpu");
  EXPECT_EQ(text.GetString(), "(2, 3)(5,)() bool float16 cpu");
}

}  // namespace
}  // namespace headroom::test
