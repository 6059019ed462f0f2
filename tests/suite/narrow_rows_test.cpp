// Rows of elements narrower than a word, which may start and end anywhere in one. A GPU's kernels
// still move whole words.

#include <tuple>
#include <utility>
#include <vector>

#include <fmt/ranges.h>

#include "base/bytes.hpp"
#include "support/checks.hpp"
#include "support/dice.hpp"
#include "support/memory.hpp"

namespace headroom::test {
namespace {

using oracle::Lengths;
using oracle::Tensor;

class NarrowRows : public testing::Test {
  ForcedChunks unrolled_{std::int64_t{1} << 30, 64 * mib};
};

// Each length leaves another part of a pack over, and each start another part of a word.
TEST_F(NarrowRows, AreReducedWithEachElementCountedOnce) {
  for (const auto& [dtype, first, length] :
       {std::tuple<Dtype, std::int64_t, std::int64_t>{int8, 0, 67},
        {uint8, 3, 64},
        {int8, 2, 37},
        {int16, 1, 70},
        {bool_, 1, 65}}) {
    const Lengths end{9, 11, first + length};
    const Tensor whole = Dice(length).tensor(dtype, end);
    const Tensor x = oracle::slice(whole, {0, 0, first}, end, {1, 1, 1});
    const Array on_device = slice(upload(whole), {0, 0, first}, end);
    for (const Lengths& axes : {Lengths{2}, {1}, {0, 2}}) {
      EXPECT_TRUE(matches(sum(on_device, axes), oracle::reduce("sum", x, axes, false)))
          << fmt::format("{} {} over {}", name(dtype), x.shape, axes);
    }
  }
}

// A GPU joins two or four rows into one. Each height leaves another number of them over.
TEST_F(NarrowRows, ThatFollowOnAreReducedDownTheirColumns) {
  for (const auto& [dtype, shape] : {std::pair<Dtype, Lengths>{uint8, {1, 4003, 3}},
                                     {int8, {3, 1000, 5}},
                                     {bool_, {2, 701, 10}},
                                     {int16, {2, 66, 43}}}) {
    Dice dice(shape.back());
    const Tensor x = dice.tensor(dtype, shape);
    const Tensor y = dice.tensor(dtype, shape);
    SCOPED_TRACE(fmt::format("{} {}", name(dtype), shape));
    const Array both = upload(x) ^ upload(y);
    const Tensor expected = oracle::elementwise("bitwise_xor", {x, y});
    const std::vector found{sum(both, {1}), min(both, {1})};
    eval(found);
    EXPECT_TRUE(matches(found[0], oracle::reduce("sum", expected, {1}, false)));
    EXPECT_TRUE(matches(found[1], oracle::reduce("min", expected, {1}, false)));
  }
}

TEST_F(NarrowRows, GiveResultsOfTheirOwnTypeInOneLaunch) {
  const Tensor x = Dice(2).tensor(int8, {4, 1028});
  const Array on_device = upload(x);
  const Meter meter;
  EXPECT_TRUE(matches(max(on_device, {0}), oracle::reduce("max", x, {0}, false)));
  EXPECT_EQ(meter.launches(), 1);
}

// 2,049 is no float16, though the sum is found in float32.
TEST_F(NarrowRows, RoundTheirTotalsBeforeAMapUsesThem) {
  std::vector<float> values(std::size_t{64} * 69);
  for (std::size_t i = 0; i < values.size(); i += 69) {
    values[i] = 2048;
    values[i + 68] = 1;
  }
  const Array x = array(values, {64, 69}).astype(float16);
  eval(x);
  const auto rests = (sum(x, {1}, true).astype(float32) - x).to_vector<float>();
  for (std::size_t i = 0; i < rests.size(); ++i) ASSERT_EQ(rests[i], 2048 - values[i]) << i;
}

TEST_F(NarrowRows, GiveThePlaceOfTheirFirstExtreme) {
  for (const auto& [dtype, shape] : {std::pair<Dtype, Lengths>{int8, {70, 71}},
                                     {bool_, {70, 71}},
                                     {float16, {70, 69}},
                                     {float16, {2, 8192}},
                                     {float16, {2, 8193}}}) {
    const Tensor x = Dice(shape.back()).tensor(dtype, shape);
    SCOPED_TRACE(fmt::format("{} {}", name(dtype), shape));
    EXPECT_TRUE(matches(argmax(upload(x), {1}), oracle::reduce("argmax", x, {1}, false)));
    EXPECT_TRUE(matches(argmin(upload(x), {0}), oracle::reduce("argmin", x, {0}, false)));
  }
}

TEST_F(NarrowRows, TellNeighbouringFloat16sApartInTheLastPlace) {
  for (const float least : {1.0F, 0x1p-24F, -0x1p-23F}) {
    std::vector<float> values(8192, least);
    values.back() += least == 1 ? 0x1p-10F : 0x1p-24F;
    EXPECT_EQ(argmax(array(values).astype(float16)).item<std::int64_t>(), 8191) << least;
  }
}

TEST_F(NarrowRows, AreWrittenByATransposeUpToBothEnds) {
  // Rows are skewed from 256 elements on. The last tile of a row of 511 has only those that its
  // skew takes from the one before.
  for (const auto& [dtype, shape] : {std::pair<Dtype, Lengths>{int8, {255, 1, 37}},
                                     {int8, {511, 1, 37}},
                                     {uint8, {258, 1, 70}},
                                     {int8, {131, 3, 41}},
                                     {float16, {257, 2, 33}}}) {
    Dice dice(shape.front());
    const Tensor x = dice.tensor(dtype, shape);
    const Tensor turned = oracle::transpose(x, {2, 1, 0});
    const Tensor y = dice.tensor(dtype, turned.shape);
    EXPECT_TRUE(matches(transpose(upload(x)) + upload(y), oracle::elementwise("add", {turned, y})))
        << fmt::format("{} {}", name(dtype), shape);
  }
}

TEST_F(NarrowRows, AreWrittenUpToBothEndsOfACrop) {
  for (const auto& [dtype, length] : {std::pair{int8, 259}, {uint8, 1025}, {float16, 511}}) {
    Dice dice(length);
    const Tensor x = dice.tensor(dtype, {2, 39, length + 2});
    const Tensor row = dice.tensor(dtype, {length});
    const Lengths end{2, 38, length + 1};
    const Tensor crop = oracle::slice(x, {0, 1, 1}, end, {1, 1, 1});
    EXPECT_TRUE(matches(slice(upload(x), {0, 1, 1}, end) + upload(row),
                        oracle::elementwise("add", {crop, row})))
        << name(dtype);
    Array updated = upload(crop);
    updated += upload(row);
    EXPECT_TRUE(matches(updated, oracle::elementwise("add", {crop, row}))) << name(dtype);
  }
}

// A word at the end of a row has elements of the next, which another thread updates.
TEST_F(NarrowRows, AreUpdatedInPlaceByATranspose) {
  Dice dice(1);
  for (const std::int64_t length : {133, 261}) {
    const Tensor x = dice.tensor(int8, {length, 45});
    const Tensor y = dice.tensor(int8, {45, length});
    Array updated = upload(y);
    updated += transpose(upload(x));
    EXPECT_TRUE(matches(updated, oracle::elementwise("add", {y, oracle::transpose(x, {1, 0})})))
        << length;
  }
}

}  // namespace
}  // namespace headroom::test
