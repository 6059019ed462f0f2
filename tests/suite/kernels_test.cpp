// `map` and `launch`: how arguments arrive, what is stored, and what it costs.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include "support/checks.hpp"

namespace headroom::test {
namespace {

using Floats = std::vector<float>;
using Longs = std::vector<std::int64_t>;

Longs count_to(std::int64_t n) {
  Longs values(n);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

/// One kernel for all the tests that need just any update.
void add_in_place(Array& x, float amount) {
  launch(x.size(), [&](const Var& i, const Buffer& b) { b[i] += amount; }, x);
}

TEST(Map, BroadcastsArraysAndTakesNumbersAndWholeArrays) {
  int calls = 0;
  const Array y = map(
      [&](const Var& row, const Var& gain, const Var& column, const Buffer& table) {
        ++calls;
        return row * gain + table[column];
      },
      array<float>({1, 2}, {2, 1}), 100, array({3, 0, 1}), whole(array<float>({5, 6, 7, 8})));
  EXPECT_TRUE(holds(y, float32, {2, 3}, {108, 105, 106, 208, 205, 206}));
  EXPECT_EQ(calls, 1);
}

TEST(Map, GivesATupleOfArraysFromOneLaunch) {
  const Array x = array({7, -8, 9});
  const Meter meter;
  const auto [half, is_odd, same] =
      map([](const Var& v) { return std::tuple(v * 0.5, v % 2 != 0, v); }, x);
  EXPECT_TRUE(holds(is_odd, bool_, {3}, {true, false, true}));
  EXPECT_TRUE(holds(half, float32, {3}, {3.5, -4, 4.5}));
  EXPECT_TRUE(holds(same, int32, {3}, {7, -8, 9}));
  EXPECT_EQ(meter.launches(), 1);
}

TEST(Map, IndexesALazyViewWholeAndFeedsAView) {
  const Array table = transpose(array({1, 2, 3, 4}, {2, 2})) * 10;
  const auto [first, second] =
      map([](const Var& i, const Buffer& b) { return std::pair(b[i], b[3 - i]); },
          array({0, 1, 2, 3}, {2, 2}), whole(table));
  EXPECT_TRUE(holds(first - transpose(second), int32, {2, 2}, {-30, 0, 0, 30}));
}

TEST(Map, OfNoElementsOrOfNoArrays) {
  EXPECT_TRUE(holds(map([](const Var& v) { return v > 0; }, zeros({0, 3})), bool_, {0, 3}, {}));
  EXPECT_TRUE(holds(map([](const Var& n) { return n * 2; }, 21), int64, {}, {42}));
}

TEST(Map, IsLazyAndFusesIntoAReductionWithoutBeingStored) {
  constexpr std::int64_t n = 1 << 20;
  const Floats values = uniform(n);
  const Array x = array(values);
  const Meter meter;
  const auto doublings_to_one = [](Var v) {
    Var count = 0;
    loop_while([&] { return v < 1; },
               [&] {
                 v *= 2;
                 ++count;
               });
    return count;
  };
  const Array counts = map(doublings_to_one, x + 0.001F);
  const Array total = sum(counts * 3);
  EXPECT_EQ(meter.launches(), 0);

  std::int64_t expected = 0;
  for (const float v : values) expected += std::int64_t{3} * std::max(0, -std::ilogb(v + 0.001F));
  EXPECT_EQ(total.item<std::int64_t>(), expected);
  EXPECT_LE(meter.launches(), 2);
  EXPECT_LT(meter.peak(), n / 4);
}

template <class T>
struct Spring {
  T position;
  T velocity;

  void advance(float dt) {
    velocity -= clip(position, -1.0F, 1.0F) * dt;
    position += where(velocity > 0, velocity, velocity / 2) * dt;
  }
};

template <class T>
T settle(const T& start) {
  Spring<T> spring{start, abs(start)};
  for (int step = 0; step < 3; ++step) spring.advance(0.3F);
  return spring.position;
}

TEST(Map, OneModelFunctionServesNumbersArraysAndVars) {
  Floats values = uniform(100, -2, 2);
  const Array x = array(values);
  std::ranges::transform(values, values.begin(), settle<float>);
  EXPECT_EQ(settle(x).to_vector<float>(), values);
  EXPECT_EQ(map(settle<Var>, x).to_vector<float>(), values);
}

TEST(Var, KeepsItsTypeAndCopiesItsValue) {
  const auto body = [](Var x) {
    EXPECT_EQ(Var(true).dtype(), bool_);
    EXPECT_EQ(Var(1).dtype(), int64);
    EXPECT_EQ(Var(1.0).dtype(), float32);
    Var byte(250, uint8);
    const Var before = byte;
    byte += x;
    Var real = 0.5;
    real = x++;
    return std::tuple(byte, before, real);
  };
  const auto [byte, before, real] = map(body, array({5, 10}));
  EXPECT_TRUE(holds(byte, uint8, {2}, {255, 4}));
  EXPECT_TRUE(holds(before, uint8, {2}, {250, 250}));
  EXPECT_TRUE(holds(real, float32, {2}, {5, 10}));
}

TEST(Var, AHostNumberKeepsItsPrecisionUntilItMeetsAType) {
  if (!default_device().supports(float64)) GTEST_SKIP() << "the device has no float64";
  const auto body = [](const Var& x, const Var& tenth, Var growing) {
    loop(3, [&] { growing *= 1.1; });
    return std::tuple(x * tenth, x * (tenth / 3), x * 0.7, x * growing);
  };
  const auto [passed, computed, captured, changed] = map(body, array({1.0}), 0.1, 0.3);
  EXPECT_EQ(passed.item<double>(), 0.1);
  EXPECT_EQ(computed.item<double>(), 0.1 / 3);
  EXPECT_EQ(captured.item<double>(), 0.7);
  EXPECT_EQ(changed.item<double>(), 0.3 * 1.1 * 1.1 * 1.1);
}

TEST(Launch, RunsEachThreadOnce) {
  const auto run = [](std::int64_t threads) {
    Array seen = array(Longs(threads + 1));
    launch(
        threads,
        [](const Var& i, const Buffer& b) {
          EXPECT_EQ(i.dtype(), int64);
          b[i] += i + 1;
        },
        seen);
    Longs expected = count_to(threads + 1);
    std::ranges::rotate(expected, expected.begin() + 1);
    EXPECT_EQ(seen.to_vector<std::int64_t>(), expected) << threads << " threads";
  };
  for (const std::int64_t threads : {0, 1, 17, 513, 70'001}) run(threads);
  const ForcedChunks chunks(100, 1 << 20);
  for (const std::int64_t threads : {99, 1024}) run(threads);
}

TEST(Launch, LeavesCopiesAndEarlierExpressionsTheirValues) {
  Array x = array<float>({1, 2});
  const Array copy = x;
  add_in_place(x, 10);
  const Array lazy = reshape(x, {2, 1});
  add_in_place(x, 10);
  const Array evaluated = reshape(x, {1, 2});
  eval(evaluated);
  add_in_place(x, 10);
  const Array converted = x.astype(float32).to(x.device());
  add_in_place(x, 10);
  EXPECT_EQ(copy.to_vector<float>(), Floats({1, 2}));
  EXPECT_EQ(lazy.to_vector<float>(), Floats({11, 12}));
  EXPECT_EQ(evaluated.to_vector<float>(), Floats({21, 22}));
  EXPECT_EQ(converted.to_vector<float>(), Floats({31, 32}));
  EXPECT_EQ(x.to_vector<float>(), Floats({41, 42}));
}

TEST(Launch, StoringToAViewLeavesItsSourceAlone) {
  const Array source = array<float>({1, 2, 3, 4}, {2, 2});
  Array flat = ravel(source);
  Array turned = transpose(source);
  add_in_place(flat, 10);
  add_in_place(turned, 20);
  EXPECT_TRUE(holds(source, float32, {2, 2}, {1, 2, 3, 4}));
  EXPECT_TRUE(holds(flat, float32, {4}, {11, 12, 13, 14}));
  EXPECT_TRUE(holds(turned, float32, {2, 2}, {21, 23, 22, 24}));
}

TEST(Launch, ReadsTheOldValuesThroughWhole) {
  Array x = array(count_to(3000));
  launch(
      x.size(),
      [](const Var& i, const Buffer& now, const Buffer& before) {
        now[i] = before[before.size() - 1 - i];
      },
      x, whole(x));
  Longs expected = count_to(3000);
  std::ranges::reverse(expected);
  EXPECT_EQ(x.to_vector<std::int64_t>(), expected);
}

TEST(Launch, AChangingCapturedNumberNeedsNoNewKernelsOrMemory) {
  Array x = array(Floats(1000));
  const Meter meter;
  for (int step = 0; step < 1000; ++step) add_in_place(x, static_cast<float>(step));
  EXPECT_EQ(x.to_vector<float>(), Floats(1000, 999.0F * 500));
  EXPECT_EQ(meter.launches(), 1000);
  EXPECT_LE(meter.kernels(), 2);
  EXPECT_LT(meter.peak(), 4000);
}

TEST(Launch, NorDoPassedNumbersSizesCountsOrParameters) {
  Generator gen(1);
  const Meter meter;
  for (int step = 1; step <= 50; ++step) {
    Array x = array(Floats(step));
    launch(
        step,
        [&](const Var& i, const Buffer& b, const Var& gain, const Normal& point, Rng& rng) {
          loop(step, [&] { b[i] += gain * rng.sample(point); });
        },
        x, step - 1, Normal(step - 2, 0), gen);
    ASSERT_EQ(x.to_vector<int>(), std::vector(step, step * (step - 1) * (step - 2)));
  }
  EXPECT_LE(meter.kernels(), 2);
}

TEST(Launch, TakesMoreHostNumbersThanAParameterBlockHolds) {
  Array x = array({1});
  launch(
      1,
      [](const Var& i, const Buffer& b) {
        Var hash = b[i];
        for (int k = 0; k < 150; ++k) hash = hash ^ (hash + (k - 75) * 1001);
        b[i] = hash;
      },
      x);
  std::uint32_t hash = 1;
  for (int k = 0; k < 150; ++k) hash ^= hash + (k - 75) * 1001;
  EXPECT_EQ(x.item<int>(), static_cast<int>(hash));
}

TEST(Launch, ThreadsRecordSideBySide) {
  std::vector<Array> arrays(4, array(Floats(100)));
  std::vector<std::thread> threads;
  threads.reserve(arrays.size());
  for (Array& x : arrays) {
    threads.emplace_back([&x] {
      for (int step = 0; step < 50; ++step) add_in_place(x, 1);
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (const Array& x : arrays) EXPECT_EQ(x.to_vector<float>(), Floats(100, 50));
}

TEST(Buffer, HasAShapeAndAnIndexForEachAxis) {
  Array out = array(Longs(6), {3, 2});
  launch(
      6,
      [](const Var& i, const Buffer& turned, const Buffer& given) {
        EXPECT_EQ(given.ndim(), 2);
        EXPECT_EQ(given.dtype(), int32);
        const Var row = i / given.shape(1);
        const Var column = i % given.shape(-1);
        turned(column, row) = given(row, column) + given(1, 0) * given.size() * given.shape(0);
      },
      out, array({1, 2, 3, 100, 5, 6}, {2, 3}));
  EXPECT_TRUE(holds(out, int64, {3, 2}, {1201, 1300, 1202, 1205, 1203, 1206}));
}

TEST(Buffer, AnElementIsAValueAndAssigningToItStores) {
  Array x = array<float>({1, 2, 0, 0, 0});
  launch(
      1,
      [](const Var& /*i*/, const Buffer& b) {
        auto first = b[0];
        b[0] = b[1];
        b[1] = first;
        first = 9;
        b[2] = b[3] = first + b[0];
        ++b[3];
        b[4] = b[2]--;
      },
      x);
  EXPECT_EQ(x.to_vector<float>(), Floats({2, 1, 10, 12, 11}));
}

TEST(Buffer, GetFallsBackOutsideIt) {
  const auto read = [](const Array& table) {
    return map([](const Var& i, const Buffer& b) { return b.get(i, -1); },
               array<std::int64_t>({INT64_MIN, -1, 0, 2, 3, 1LL << 32}), whole(table));
  };
  EXPECT_TRUE(holds(read(array<float>({5, 6, 7})), float32, {6}, {-1, -1, 5, 7, -1, -1}));
  EXPECT_TRUE(holds(read(zeros(0)), float32, {6}, {-1, -1, -1, -1, -1, -1}));
}

TEST(Buffer, OfNarrowTypes) {
  Array flags = array(std::vector{true, false, true});
  Array bytes = array<std::int8_t>({-128, 0, 127});
  Array halves = array<float>({1, 2, 2048}).astype(float16);
  launch(
      3,
      [](const Var& i, const Buffer& flag, const Buffer& byte, const Buffer& half) {
        flag[i] = !flag[i];
        byte[i] += i - 1;
        half[i] += 0.75;
      },
      flags, bytes, halves);
  EXPECT_TRUE(holds(flags, bool_, {3}, {false, true, false}));
  EXPECT_TRUE(holds(bytes, int8, {3}, {127, 0, -128}));
  EXPECT_TRUE(holds(halves, float16, {3}, {1.75, 2.75, 2048}));
}

TEST(Buffer, ALocalOneBelongsToOneThreadAndStartsAtZeroEachTime) {
  const auto repeated_digits = [](const Var& n) {
    Var repeats = 0;
    loop(2, [&] {
      const Buffer seen = local(10, int32);
      Var rest = n;
      loop_while([&] { return rest > 0; },
                 [&] {
                   repeats += atomic_add(seen, rest % 10, 1) > 0;
                   rest /= 10;
                 });
    });
    return repeats;
  };
  Longs expected;
  for (const std::int64_t n : count_to(3000)) {
    std::string digits = std::to_string(n);
    std::ranges::sort(digits);
    expected.push_back(2 * std::ssize(std::ranges::unique(digits)));
  }
  EXPECT_EQ(map(repeated_digits, array(count_to(3000))).to_vector<std::int64_t>(), expected);
}

}  // namespace
}  // namespace headroom::test
