// Shifting and taking from arrays that lie in another order than the result.

#include <cstdint>
#include <vector>

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include "base/bytes.hpp"
#include "support/checks.hpp"
#include "support/dice.hpp"

namespace headroom::test {
namespace {

using oracle::Lengths;
using oracle::Tensor;

class TransposedTables : public testing::Test {
 protected:
  Dice dice_{1};

 private:
  ForcedChunks unrolled_{std::int64_t{1} << 30, 64 * mib};
};

struct Layout {
  Dtype dtype;
  Lengths stored;
  Lengths order;
};

std::vector<Layout> layouts() {
  std::vector<Layout> all{{float32, {68, 45}, {1, 0}}, {int8, {37, 3, 70}, {2, 1, 0}}};
  if (!exhaustive()) return all;
  // The CPU cuts these into several panels.
  all.insert(all.end(), {{int32, {200, 1600}, {1, 0}},
                         {int64, {2, 600, 100}, {0, 2, 1}},
                         {float16, {18, 20'001}, {1, 0}},
                         {uint8, {3, 900, 130}, {2, 0, 1}}});
  return all;
}

TEST_F(TransposedTables, AreRolledAndTakenFromAlongEachAxis) {
  for (const auto& [dtype, stored, order] : layouts()) {
    const Tensor memory = dice_.tensor(dtype, stored);
    const Tensor x = oracle::transpose(memory, order);
    const Array view = transpose(upload(memory), order);
    for (const std::size_t axis : {std::size_t{0}, order.size() - 1}) {
      SCOPED_TRACE(fmt::format("{} {} along {}", name(dtype), x.shape, axis));
      EXPECT_TRUE(matches(roll(view, 3, static_cast<int>(axis)), oracle::roll(x, 3, axis)));
      Lengths indices(x.shape[axis] + 2);
      for (std::int64_t& index : indices) index = dice_.between(0, x.shape[axis] - 1);
      EXPECT_TRUE(matches(take(view, array(indices), static_cast<int>(axis)),
                          oracle::take(x, indices, axis)));
    }
  }
}

TEST_F(TransposedTables, ShareAKernelWithArraysOfEitherOrder) {
  for (const auto& [dtype, stored, order] : layouts()) {
    const Tensor memory = dice_.tensor(dtype, stored);
    const Tensor x = oracle::transpose(memory, order);
    const Tensor y = dice_.tensor(dtype, x.shape);
    const Array view = transpose(upload(memory), order);
    const Array shifted = roll(view, 1, 0);
    const std::vector results{shifted < view, where(shifted < view, shifted, upload(y))};
    const Meter meter;
    eval(results);
    EXPECT_EQ(meter.launches(), 1);
    const Tensor is_less = oracle::elementwise("less", {oracle::roll(x, 1, 0), x});
    EXPECT_TRUE(matches(results[0], is_less)) << name(dtype);
    EXPECT_TRUE(
        matches(results[1], oracle::elementwise("where", {is_less, oracle::roll(x, 1, 0), y})))
        << name(dtype);
  }
}

TEST_F(TransposedTables, AreReducedAlongEachAxis) {
  const Tensor memory = dice_.tensor(int32, {68, 90});
  const Tensor expected = oracle::roll(oracle::transpose(memory, {1, 0}), 5, 1);
  const Array view = transpose(upload(memory));
  for (const Lengths& axes : {Lengths{0}, {1}, {0, 1}}) {
    EXPECT_TRUE(matches(sum(roll(view, 5, 1), axes), oracle::reduce("sum", expected, axes, false)));
    EXPECT_TRUE(matches(argmax(roll(view, 5, 1) > 0, axes),
                        oracle::reduce("argmax", download(upload(expected) > 0), axes, false)));
  }
}

TEST_F(TransposedTables, GiveAResultThatIsStoredOnce) {
  const Tensor memory = dice_.tensor(int32, {128, 256});
  const Array view = transpose(upload(memory));
  const Array once = roll(view, 1, 0);
  const Array twice = roll(once, 1, 1);
  const Meter meter;
  eval(once);
  eval(twice);
  EXPECT_EQ(meter.launches(), 2);
  EXPECT_TRUE(
      matches(twice, oracle::roll(oracle::roll(oracle::transpose(memory, {1, 0}), 1, 0), 1, 1)));
}

TEST_F(TransposedTables, ReportAnIndexThatIsOutOfRange) {
  const Array view = transpose(upload(dice_.tensor(float32, {68, 45})));
  std::vector<std::int64_t> indices(45);
  indices[30] = 45;
  EXPECT_ERROR(take(view, array(indices), 0).to_vector<float>(), "take", "45");
}

}  // namespace
}  // namespace headroom::test
