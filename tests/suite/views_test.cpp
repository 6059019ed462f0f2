#include "support/checks.hpp"

namespace headroom::test {
namespace {

/// [[0 1 2]
///  [3 4 5]]
Array matrix() { return array({0, 1, 2, 3, 4, 5}, {2, 3}); }

TEST(Views, ReshapeKeepsRowMajorOrder) {
  EXPECT_TRUE(holds(reshape(matrix(), {3, -1}), int32, {3, 2}, {0, 1, 2, 3, 4, 5}));
  EXPECT_TRUE(holds(ravel(matrix()), int32, {6}, {0, 1, 2, 3, 4, 5}));
  EXPECT_TRUE(holds(reshape(array({8}), {}), int32, {}, {8}));
}

TEST(Views, Transpose) {
  EXPECT_TRUE(holds(transpose(matrix()), int32, {3, 2}, {0, 3, 1, 4, 2, 5}));
  EXPECT_TRUE(holds(swapaxes(matrix(), -1, 0), int32, {3, 2}, {0, 3, 1, 4, 2, 5}));

  const Array cube = array({0, 1, 2, 3, 4, 5, 6, 7}, {2, 2, 2});
  EXPECT_TRUE(holds(transpose(cube, {1, -1, 0}), int32, {2, 2, 2}, {0, 4, 1, 5, 2, 6, 3, 7}));
  EXPECT_EQ(transpose(zeros({2, 3, 4}), {1, 2, 0}).shape(), Shape({3, 4, 2}));
}

TEST(Views, ReshapeOfATransposeFollowsTheTransposedOrder) {
  const Array once = reshape(transpose(matrix()), {2, 3});
  EXPECT_TRUE(holds(reshape(transpose(once), {2, 3}), int32, {2, 3}, {0, 4, 3, 2, 1, 5}));
  EXPECT_TRUE(holds(once, int32, {2, 3}, {0, 3, 1, 4, 2, 5}));
}

TEST(Views, SliceFollowsPython) {
  const Array x = ravel(matrix());
  EXPECT_TRUE(holds(slice(x, {1}, {4}), int32, {3}, {1, 2, 3}));
  EXPECT_TRUE(holds(slice(x, {-2}, {100}), int32, {2}, {4, 5}));
  EXPECT_TRUE(holds(slice(x, {-100}, {-1}, {2}), int32, {3}, {0, 2, 4}));
  EXPECT_TRUE(holds(slice(x, {4}, {0}, {-2}), int32, {2}, {4, 2}));
  EXPECT_TRUE(holds(slice(x, {100}, {-100}, {-1}), int32, {6}, {5, 4, 3, 2, 1, 0}));
  EXPECT_TRUE(holds(slice(x, {4}, {2}), int32, {0}, {}));
  EXPECT_TRUE(holds(slice(x, {5}, {-1}, {-1}), int32, {0}, {}));
}

TEST(Views, SliceTakesTheLargestBoundsAndSteps) {
  const Array x = ravel(matrix());
  EXPECT_TRUE(holds(slice(x, {INT64_MIN}, {INT64_MAX}, {INT64_MAX}), int32, {1}, {0}));
  EXPECT_TRUE(holds(slice(x, {INT64_MAX}, {INT64_MIN}, {INT64_MIN}), int32, {1}, {5}));
  EXPECT_TRUE(holds(slice(matrix(), {1}, {SIZE_MAX}, {INT64_MAX}), int32, {1, 3}, {3, 4, 5}));
}

TEST(Views, SliceLeavesTrailingAxesWhole) {
  EXPECT_TRUE(holds(slice(matrix(), {1}, {2}), int32, {1, 3}, {3, 4, 5}));
  EXPECT_TRUE(holds(slice(matrix(), {0, 2}, {2, 0}, {1, -1}), int32, {2, 2}, {2, 1, 5, 4}));
}

TEST(Views, Broadcast) {
  const Array column = array({10, 20}, {2, 1});
  EXPECT_TRUE(holds(broadcast_to(column, {2, 2}), int32, {2, 2}, {10, 10, 20, 20}));
  EXPECT_TRUE(holds(column + array({1, 2, 3}), int32, {2, 3}, {11, 12, 13, 21, 22, 23}));
  EXPECT_EQ(broadcast_shapes({5, 1, 3}, {4, 1}), Shape({5, 4, 3}));
  EXPECT_EQ(broadcast_shapes({1}, {0}), Shape({0}));
  EXPECT_EQ(broadcast_shapes({}, {2}), Shape({2}));
}

TEST(Views, AxesOfLengthOneComeAndGo) {
  const Array wide = expand_dims(matrix(), {-1, 0});
  EXPECT_TRUE(holds(wide, int32, {1, 2, 3, 1}, {0, 1, 2, 3, 4, 5}));
  EXPECT_EQ(squeeze(wide).shape(), Shape({2, 3}));
  EXPECT_EQ(squeeze(wide, {-1}).shape(), Shape({1, 2, 3}));
}

TEST(Views, TransposeTheMostAxesAnArrayCanHave) {
  const Array x = reshape(arange(1 << max_ndim), Shape(std::vector(max_ndim, 2)));
  const auto values = transpose(x).to_vector<std::uint32_t>();
  for (std::uint32_t i = 0; i < values.size(); ++i) {
    std::uint32_t reversed = 0;
    for (std::size_t bit = 0; bit < max_ndim; ++bit) reversed = 2 * reversed + ((i >> bit) & 1U);
    ASSERT_EQ(values[i], reversed) << "at " << i;
  }
}

TEST(Views, OfAStoredArrayCopyNothing) {
  const Array x = array(uniform(4096), {64, 64});
  const Meter meter;
  eval(transpose(x), reshape(x, {16, 256}), slice(x, {60}, {3}, {-2}),
       broadcast_to(x, {9, 64, 64}));
  EXPECT_EQ(meter.launches(), 0);
  EXPECT_EQ(meter.peak(), 0);
}

TEST(Views, OutliveTheirSource) {
  const Array row = slice(matrix(), {1}, {2});
  eval(row);
  const Array overwriter = array({9, 9, 9, 9, 9, 9});
  EXPECT_TRUE(holds(row, int32, {1, 3}, {3, 4, 5}));
}

}  // namespace
}  // namespace headroom::test
