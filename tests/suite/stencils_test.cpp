// Maps of several shifts of one array.

#include <cstdint>
#include <vector>

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include "base/bytes.hpp"
#include "support/checks.hpp"
#include "support/dice.hpp"

namespace headroom::test {
namespace {

using oracle::elementwise;
using oracle::Lengths;
using oracle::Tensor;

/// An array, and what it should hold.
struct Both {
  Array found;
  Tensor wanted;
};

Both operator+(const Both& a, const Both& b) {
  return {a.found + b.found, elementwise("add", {a.wanted, b.wanted})};
}
Both operator*(const Both& a, const Both& b) {
  return {a.found * b.found, elementwise("multiply", {a.wanted, b.wanted})};
}
Both converted(const Both& x, Dtype dtype) {
  return {x.found.astype(dtype), oracle::astype(x.wanted, dtype)};
}

/// All but the edges, moved along one axis.
Both interior(const Both& x, std::size_t axis = 0, int by = 0) {
  const Lengths ones(x.wanted.shape.size(), 1);
  Lengths start = ones;
  Lengths stop = x.wanted.shape;
  for (std::int64_t& end : stop) --end;
  start[axis] += by;
  stop[axis] += by;
  return {slice(x.found, start, stop), oracle::slice(x.wanted, start, stop, ones)};
}

Both rolled(const Both& x, std::size_t axis, int by) {
  return {roll(x.found, by, static_cast<int>(axis)), oracle::roll(x.wanted, by, axis)};
}

Both with_neighbours(const Both& x, Both (*shifted)(const Both&, std::size_t, int)) {
  Both total = shifted(x, 0, 0);
  for (std::size_t axis = 0; axis < x.wanted.shape.size(); ++axis)
    total = total + shifted(x, axis, -1) + shifted(x, axis, 1);
  return total;
}

class Stencils : public testing::Test {
 protected:
  Both any(Dtype dtype, const Lengths& shape) {
    const Tensor x = dice_.tensor(dtype, shape);
    return {upload(x), x};
  }

 private:
  Dice dice_{1};
  ForcedChunks unrolled_{std::int64_t{1} << 30, 64 * mib};
};

struct Grid {
  Dtype dtype;
  Lengths shape;
};

std::vector<Grid> grids() {
  std::vector<Grid> all{{float32, {47, 247}}, {int32, {3, 33, 188}}};
  if (!exhaustive()) return all;
  // A tile of the CPU holds many of these rows, one, or a part of one.
  all.insert(all.end(), {{float32, {300, 18}},
                         {int64, {5, 40, 35}},
                         {float16, {70, 130}},
                         {float32, {150, 1026}},
                         {uint32, {9, 2500}},
                         {int8, {4, 30, 66}}});
  return all;
}

TEST_F(Stencils, OfCropsAndOfRollsAreOneKernelEach) {
  for (const auto& [dtype, shape] : grids()) {
    SCOPED_TRACE(fmt::format("{} {}", name(dtype), shape));
    const Both x = any(dtype, shape);
    for (const auto shifted : {interior, rolled}) {
      const Both total = with_neighbours(x, shifted);
      const Meter meter;
      eval(total.found);
      EXPECT_EQ(meter.launches(), 1);
      EXPECT_TRUE(matches(total.found, total.wanted));
    }
  }
}

TEST_F(Stencils, ShareAKernelWithArraysOfAnyLayout) {
  for (const auto& [dtype, shape] : grids()) {
    SCOPED_TRACE(fmt::format("{} {}", name(dtype), shape));
    const Both total = with_neighbours(any(dtype, shape), interior);
    const Lengths& inner = total.wanted.shape;
    const std::int64_t rows = inner[inner.size() - 2];
    const Array counted = reshape(arange(oracle::size_of(inner)), inner);
    const Both places{counted, download(reshape(arange(oracle::size_of(inner)), inner))};
    const Both first = total * any(dtype, inner) + any(dtype, {inner.back()});
    const Both second = (total + any(dtype, {rows, 1})) * any(dtype, {}) + converted(places, dtype);
    eval(first.found, second.found);
    EXPECT_TRUE(matches(first.found, first.wanted));
    EXPECT_TRUE(matches(second.found, second.wanted));
  }
}

TEST_F(Stencils, MayUpdateAnotherArrayInPlace) {
  const Both change = with_neighbours(any(int32, {47, 247}), interior);
  Both state = any(int32, change.wanted.shape);
  state = state + change;
  EXPECT_TRUE(matches(state.found, state.wanted));
}

// The CPU leaves a sum wide for as long as nothing needs its high bits.
TEST_F(Stencils, OfNarrowIntegersWrapRoundWhereverThatShows) {
  for (const Dtype dtype : exhaustive() ? std::vector{int8, uint8, int16} : std::vector{int8}) {
    SCOPED_TRACE(name(dtype));
    const Both x = any(dtype, {70, 90});
    const Both total = with_neighbours(x, rolled);
    const Both wider = converted(total, dtype == int16 ? int32 : int16);
    const Both is_less{total.found < x.found, elementwise("less", {total.wanted, x.wanted})};
    for (const Both& result : {total * total + x, wider * wider, converted(total, float32),
                               converted(converted(total, bool_), dtype) + x, is_less})
      EXPECT_TRUE(matches(result.found, result.wanted));
  }
}

}  // namespace
}  // namespace headroom::test
