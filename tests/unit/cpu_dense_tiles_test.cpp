// Maps in which the CPU leaves narrow elements narrow, several to a lane.

#include <bit>
#include <cstdint>

#include "unit/cpu_shifts.hpp"

namespace headroom::test {
namespace {

class CpuDenseTiles : public CpuShifts {
 protected:
  /// A whole array, a row or a column of them, or a single one. It may be a reversed view.
  Both any_partner(Dtype dtype, Lengths shape) {
    for (std::int64_t& length : shape) length = dice_.one_in(4) ? 1 : length;
    const Tensor y = dice_.tensor(dtype, shape);
    Both result{upload(y), y};
    if (dice_.one_in(3)) flip_along(result, dice_.between(0, std::ssize(shape) - 1));
    return result;
  }

  /// With a partner, in a way that can leave narrow elements narrow.
  void combine(Both& x) {
    const Dtype dtype = x.expected.dtype;
    const Both y = any_partner(dtype, x.expected.shape);
    const Both mask = any_partner(dice_.pick({bool_, dtype}), x.expected.shape);
    const Tensor holds = oracle::astype(mask.expected, bool_);
    switch (dice_.between(0, 3)) {
      case 0:
        x = {where(mask.actual.astype(bool_), x.actual, y.actual),
             oracle::elementwise("where", {holds, x.expected, y.expected})};
        break;
      case 1:
        x = {x.actual * mask.actual, oracle::elementwise("multiply", {x.expected, mask.expected})};
        break;
      default: x = {x.actual + y.actual, oracle::elementwise("add", {x.expected, y.expected})};
    }
  }

  /// Drops some from each end of the last axis.
  void crop(Both& x) {
    const std::size_t last = x.expected.shape.size() - 1;
    Lengths start(last + 1, 0);
    Lengths stop = x.expected.shape;
    start[last] = dice_.between(0, (stop[last] - 1) / 2);
    stop[last] = dice_.between(start[last] + 1, stop[last]);
    x = {slice(x.actual, start, stop), rearranged(x.expected, last, stop[last] - start[last],
                                                  [&](std::int64_t i) { return start[last] + i; })};
  }
};

// Such a tile has up to four times the elements.
TEST_F(CpuDenseTiles, TakeShiftsAndBroadcasts) {
  for (int trial = 0; trial < 200 * scale(); ++trial) {
    Both x = any_array(dice_.pick({bool_, int8, uint8, int16, float16}), 13'000);
    for (std::int64_t left = dice_.between(1, 2); left > 0; --left) {
      disturb(x);
      combine(x);
    }
    ASSERT_TRUE(matches(x.actual, x.expected)) << trial << ": " << describe(x.expected);
  }
}

TEST_F(CpuDenseTiles, MirrorPixelsOfAnySize) {
  for (const Dtype dtype : {uint8, float16}) {
    for (std::int64_t channels = 2; channels <= 17; ++channels) {
      const Tensor images = dice_.tensor(dtype, {3, dice_.between(130, 700), channels});
      for (const Lengths& axes : {Lengths{1}, {2}, {1, 2}, {0, 2}}) {
        Both x{upload(images), images};
        for (const std::int64_t axis : axes) flip_along(x, axis);
        combine(x);
        ASSERT_TRUE(matches(x.actual, x.expected))
            << fmt::format("{} along {}", describe(images), axes);
      }
    }
  }
}

TEST_F(CpuDenseTiles, PadWithAnyValue) {
  for (const Dtype dtype : {int8, uint16, float16}) {
    const Tensor x = dice_.tensor(dtype, {150, dice_.between(70, 300)});
    const std::int64_t columns = x.shape[1];
    Tensor expected = rearranged(
        x, 1, columns + 5, [&](std::int64_t i) { return unpadded(i - 2, columns, PadMode::edge); });
    for (std::int64_t i = 0; i < std::ssize(expected.values); ++i) {
      if (unpadded(i % (columns + 5) - 2, columns, PadMode::constant) < 0)
        expected.values[i] = oracle::convert(99, dtype);
    }
    EXPECT_TRUE(matches(pad(upload(x), {{0, 0}, {2, 3}}, PadMode::constant, 99), expected))
        << describe(x);
  }
}

TEST_F(CpuDenseTiles, KeepSomeChannelsOfPixels) {
  for (int trial = 0; trial < 150 * scale(); ++trial) {
    const Tensor images = dice_.tensor(dice_.pick({uint8, int16, float16}),
                                       {2, dice_.between(260, 900), dice_.between(3, 17)});
    Both x{upload(images), images};
    crop(x);
    for (const std::size_t axis : {1, 2}) {
      if (dice_.one_in(3)) flip_along(x, axis);
    }
    combine(x);
    ASSERT_TRUE(matches(x.actual, x.expected)) << trial << ": " << describe(images);
  }
}

TEST_F(CpuDenseTiles, TurnBatchesOfSmallMatrices) {
  for (int trial = 0; trial < 200 * scale(); ++trial) {
    const std::int64_t rows = dice_.pick({2, 3, 4, 5, 8, 15, 16, 17, 28, 31, 32, 33, 70, 200});
    const std::int64_t columns = dice_.between(64 / rows + 2, 1024 / rows);
    const Tensor batch = dice_.tensor(dice_.pick({int8, uint16, float16}),
                                      {9000 / (rows * columns) + 1, rows, columns});
    Both x{upload(batch), batch};
    if (dice_.one_in(4)) crop(x);
    if (dice_.one_in(4)) flip_along(x, dice_.between(0, 1));
    x = {transpose(x.actual, {0, 2, 1}), oracle::transpose(x.expected, {0, 2, 1})};
    combine(x);
    ASSERT_TRUE(matches(x.actual, x.expected)) << trial << ": " << describe(batch);
  }
}

// What is left over after the whole tiles is widened, and narrowed again.
TEST_F(CpuDenseTiles, KeepThePayloadsOfQuietNans) {
  const Array nans = full({5000}, std::bit_cast<float>(0x7fca'a000U), float16);
  eval(nans);
  for (const Array& moved : {flip(nans), roll(nans, 1), flip(slice(nans, {0}, {20}))}) {
    eval(moved);
    for (const float nan : moved.to_vector<float>())
      ASSERT_EQ(std::bit_cast<std::uint32_t>(nan), 0x7fca'a000U);
  }
}

TEST_F(CpuDenseTiles, TakeShortRows) {
  for (const Dtype dtype : {uint8, float16}) {
    for (const std::int64_t columns : {2, 3, 15, 31, 32, 33, 64, 65, 127, 128, 129}) {
      const Tensor table = dice_.tensor(dtype, {70'000 / columns, columns});
      Both x{upload(table), table};
      take_along(x, 0);
      combine(x);
      ASSERT_TRUE(matches(x.actual, x.expected)) << describe(table);
    }
  }
}

}  // namespace
}  // namespace headroom::test
