// Arrays larger than the memory that they may use. tests/cli runs the same at full size.

#include <cmath>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <thread>

#include <gmock/gmock.h>

#include "base/bytes.hpp"
#include "exec/progress.hpp"
#include "support/checks.hpp"
#include "support/memory.hpp"
#include "support/surroundings.hpp"

namespace headroom::test {
namespace {

using testing::DoubleNear;
using testing::Pointwise;
using Doubles = std::vector<double>;

constexpr std::uint64_t room = 400 * kib;
/// Ten times the room.
constexpr std::int64_t rows = 1000;
constexpr std::int64_t columns = 1024;
constexpr std::int64_t count = rows * columns;

class Streaming : public testing::Test {
 protected:
  Streaming() { save(input, array(values, {rows, columns}, device("cpu"))); }

  static Doubles read_back(const std::filesystem::path& path) {
    return load(path, device("cpu")).to_vector<double>();
  }

  static double mean_of(const auto& all) {
    return std::accumulate(all.begin(), all.end(), 0.0) / static_cast<double>(all.size());
  }

  const TemporaryFolder folder;
  const std::filesystem::path input = folder.path() / "x.npy";
  const std::filesystem::path output = folder.path() / "y.npy";
  const std::vector<float> values = uniform(count);
};

TEST_F(Streaming, ReducesAFileOverAnyAxes) {
  double total = 0;
  Doubles column_means(columns);
  for (std::int64_t i = 0; i < count; ++i) {
    total += std::exp(double{values[i]});
    column_means[i % columns] += values[i] / double{rows};
  }
  const OnlyRoomFor limit(room);
  const Meter meter;
  const Array x = load(input);
  EXPECT_NEAR(sum(exp(x)).item<double>(), total, 1e-6 * total);
  EXPECT_THAT(mean(x, {0}).to_vector<double>(), Pointwise(DoubleNear(2e-7), column_means));
  EXPECT_EQ(argmax(x).item<std::int64_t>(), std::ranges::max_element(values) - values.begin());
  EXPECT_LE(meter.peak(), room);
}

TEST_F(Streaming, StandardisesAFileOverItself) {
  const double centre = mean_of(values);
  Doubles expected(values.begin(), values.end());
  Doubles squares;
  for (double& value : expected) squares.push_back(std::pow(value -= centre, 2));
  const double spread = std::sqrt(mean_of(squares));
  for (double& value : expected) value /= spread;
  {
    const OnlyRoomFor limit(room);
    const Array x = load(input);
    save(input, (x - mean(x)) / std(x));
  }
  EXPECT_THAT(read_back(input), Pointwise(DoubleNear(1e-6), expected));
}

// With rows of two, the maxima and the sums are each five times the room.
TEST_F(Streaming, TakesASoftmaxOfRowsOfAnyLength) {
  for (const std::int64_t length : {std::int64_t{2}, count / 2}) {
    Doubles expected;
    for (auto row = values.begin(); row != values.end(); row += length) {
      const auto add_exp = [](double total, double value) { return total + std::exp(value); };
      const double total = std::accumulate(row, row + length, 0.0, add_exp);
      for (std::int64_t i = 0; i < length; ++i)
        expected.push_back(std::exp(double{row[i]}) / total);
    }
    const OnlyRoomFor limit(room);
    const Array x = reshape(load(input), {-1, length});
    const Array e = exp(x - max(x, {1}, true));
    EXPECT_THAT((e / sum(e, {1}, true)).to_vector<double>(),
                Pointwise(DoubleNear(1e-6 / static_cast<double>(length)), expected));
  }
}

TEST_F(Streaming, TransposesInBlocks) {
  std::vector<float> expected(count);
  for (std::int64_t i = 0; i < count; ++i) expected[i] = values[i % rows * columns + i / rows];
  {
    const OnlyRoomFor limit(room);
    save(output, transpose(load(input)));
  }
  EXPECT_TRUE(load(output, device("cpu")).to_vector<float>() == expected);
}

TEST_F(Streaming, GivesTheSameBitsWithAndWithoutALimit) {
  const auto compute = [&] {
    Generator gen(7);
    const Array x = load(input);
    const auto kick = [](const Var& at, Rng& rng) { return rng.sample(Normal(sin(at), 1.0F)); };
    const Array noise = gen.sample(Normal(0.0F, 1.0F), x.shape());
    return (map(kick, x, gen) + noise).to_vector<float>();
  };
  const std::vector<float> unlimited = compute();
  const OnlyRoomFor limit(room);
  EXPECT_TRUE(compute() == unlimited);
}

TEST_F(Streaming, CutsAChainTooLongForOneKernel) {
  const int steps = compiles_kernels() ? 300 : 1000;
  const OnlyRoomFor limit(room);
  Array x = (load(input) * 100).astype(int32);
  for (int step = 0; step < steps; ++step) x = x + 1;
  std::int64_t expected = steps * count;
  for (const float value : values) expected += static_cast<int>(value * 100);
  EXPECT_EQ(sum(x).item<std::int64_t>(), expected);
}

TEST_F(Streaming, TakesNoMoreMemoryForMoreDraws) {
  const auto peak_for = [](std::int64_t draws) {
    Generator gen(1);
    const Meter meter;
    EXPECT_NEAR(mean(gen.sample(Normal(0.0F, 1.0F), draws)).item<double>(), 0,
                5 / std::sqrt(draws));
    return meter.peak();
  };
  const ForcedTiles tiles(1 << 20);
  const std::int64_t for_one_tile = peak_for(1 << 20);
  EXPECT_LE(peak_for(1 << 25), for_one_tile + 16 * kib);
}

TEST_F(Streaming, ReportsProgressOverAllPasses) {
  std::vector<exec::Progress> reports;
  const exec::ProgressObserver observer([&](const exec::Progress& now) { reports.push_back(now); });
  const OnlyRoomFor limit(room);
  const Array x = load(input);
  save(output, x - mean(x));
  ASSERT_GT(reports.size(), 20);
  EXPECT_TRUE(std::ranges::is_sorted(reports, {}, &exec::Progress::done));
  EXPECT_EQ(reports.front().total, 2 * count);
  EXPECT_NEAR(reports.back().done, 2 * count, 1);
  EXPECT_EQ(reports.back().bytes, 3 * count * sizeof(float));
}

TEST_F(Streaming, AnInputThatChangesMidwayLeavesTheOutputAlone) {
  save(output, array({1, 2, 3}));
  bool has_changed = false;
  const exec::ProgressObserver observer([&](const exec::Progress&) {
    if (!std::exchange(has_changed, true)) std::filesystem::resize_file(input, mib);
  });
  const OnlyRoomFor limit(room);
  EXPECT_ERROR(save(output, load(input) * 2), "x.npy", "has changed");
  EXPECT_EQ(read_back(output), Doubles({1, 2, 3}));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 2);
}

TEST_F(Streaming, AKernelThatFailsInOneTileLeavesNoOutput) {
  const OnlyRoomFor limit(room);
  const auto look_up = [](const Var& i, const Buffer& table) { return table[i / (count - 1)]; };
  const Array looked_up = map(look_up, arange(count), whole(array({5.0F})));
  EXPECT_THROW(save(output, looked_up), KernelError);
  EXPECT_FALSE(std::filesystem::exists(output));
}

TEST_F(Streaming, AFailureInWorkThatIsAbandonedIsNotBlamedOnTheNext) {
  const auto look_up = [](const Var& x, const Buffer& table) { return table[x.astype(int32)]; };
  const Array table = array({5.0F});
  {
    const exec::ProgressObserver observer(
        [&](const exec::Progress&) { std::filesystem::resize_file(input, mib); });
    const OnlyRoomFor limit(room);
    EXPECT_ERROR(save(output, map(look_up, load(input) + 2, whole(table))), "has changed");
  }
  EXPECT_TRUE(holds(map(look_up, zeros({2}), whole(table)), float32, {2}, {5, 5}));
}

TEST_F(Streaming, WhatNeedsAWholeArraySaysSo) {
  const OnlyRoomFor limit(room);
  Array x = load(input);
  const auto first = [](const Var& i, const Buffer& all) { return all[i]; };
  EXPECT_ERROR(sum(map(first, arange(3), whole(x * 2))).item<float>(), "whole", "out of memory");
  EXPECT_ERROR(launch(1, [](const Var& i, Buffer all) { all[i] = 0; }, x), "launch: out of memory");
  EXPECT_THROW(eval(x * 2), OutOfMemory);
  eval(x);
  EXPECT_EQ(max(x).item<float>(), std::ranges::max(values));
}

TEST_F(Streaming, ALoadedArrayGoesBackToItsFileUnlessThatHasChanged) {
  constexpr std::uint64_t bytes = count * sizeof(float);
  const OnlyRoomFor limit(bytes * 3 / 2);
  const Array x = load(input);
  const auto largest = [&] { return max(x).item<float>(); };
  const Meter meter;
  EXPECT_EQ(largest(), std::ranges::max(values));
  EXPECT_GE(meter.live(), bytes);
  EXPECT_TRUE(is_all(generated(bytes, 3), 3));
  EXPECT_LT(meter.live(), bytes);

  EXPECT_EQ(largest(), std::ranges::max(values));
  std::filesystem::remove(input);
  EXPECT_THROW(generated(bytes, 3), OutOfMemory);
  EXPECT_EQ(largest(), std::ranges::max(values));
}

TEST_F(Streaming, AnArrayThatHasBeenReadOutlastsASaveOverItsFile) {
  const OnlyRoomFor limit(room);
  const Array evaluated = load(input);
  const Array corner = slice(load(input), {0, 0}, {1, 2});
  const Array unread = load(input);
  eval(evaluated, corner);
  Array state = load(input);
  for (const float factor : {2.0F, 4.0F}) {
    save(input, state *= 2);
    EXPECT_EQ(max(state).item<float>(), factor * std::ranges::max(values));
  }
  EXPECT_EQ(max(evaluated).item<float>(), std::ranges::max(values));
  EXPECT_TRUE(holds(corner, float32, {1, 2}, {values[0], values[1]}));
  EXPECT_ERROR(max(unread).item<float>(), "has changed");
}

TEST_F(Streaming, ReadsTheViewsOfAStencilTogether) {
  std::uint64_t bytes_read = 0;
  const exec::ProgressObserver observer([&](const exec::Progress& now) { bytes_read = now.bytes; });
  const OnlyRoomFor limit(4 * room);
  const Array x = (load(input) * 100).astype(int32);
  const auto shifted = [&](int down, int right) {
    return slice(x, {down, right}, {rows - 2 + down, columns - 2 + right});
  };
  const Array edges = abs(shifted(0, 1) + shifted(2, 1) - shifted(1, 0) - shifted(1, 2));
  std::int64_t expected = 0;
  const auto at = [&](std::int64_t i) { return static_cast<int>(values[i] * 100); };
  for (std::int64_t i = columns; i < count - columns; ++i) {
    if ((i + 1) % columns > 1)
      expected += std::abs(at(i - columns) + at(i + columns) - at(i - 1) - at(i + 1));
  }
  EXPECT_EQ(sum(edges).item<std::int64_t>(), expected);
  EXPECT_LT(bytes_read, 1.25 * count * sizeof(float));
}

TEST_F(Streaming, AResultPassesThroughWhenWhatItNeedsHasTakenTheRoom) {
  std::vector<float> expected;
  for (auto row = values.begin(); row != values.end(); row += 4)
    expected.push_back(*std::max_element(row, row + 4) - *std::min_element(row, row + 4));
  const OnlyRoomFor limit(count * 5 / 2);
  const Array x = reshape(load(input), {-1, 4});
  EXPECT_TRUE((max(x, {1}) - min(x, {1})).to_vector<float>() == expected);
}

TEST_F(Streaming, OneResultOfAMapIsStoredWithoutSiblingsThatDoNotFit) {
  const OnlyRoomFor limit(room);
  const auto [a, b] = map([](const Var& x) { return std::tuple(x + 1, x + 2); }, zeros(room / 6));
  eval(a);
  EXPECT_TRUE(is_all(a, 1));
  EXPECT_TRUE(is_all(b, 2));
}

TEST_F(Streaming, MovesBetweenDevicesWithoutACopy) {
  const OnlyRoomFor limit(room);
  const Array moved = load(input, device("cpu")).to(default_device());
  EXPECT_EQ(max(moved).item<float>(), std::ranges::max(values));
}

/// To the host from a discrete GPU, and from any other device to a folder.
class Spilling : public testing::Test {
 protected:
  static constexpr std::uint64_t each = 2 * mib;

  static std::vector<Array> numbered(int arrays) {
    std::vector<Array> all;
    while (std::ssize(all) < arrays) all.push_back(generated(each, static_cast<float>(all.size())));
    return all;
  }

  const SpillFolder folder;
  const RoomFor limit{each * 9 / 2};
};

TEST_F(Spilling, TakesTheArraysUsedLeastRecentlyAndBringsThemBack) {
  const std::vector<Array> arrays = numbered(4);
  EXPECT_EQ(max(arrays[0]).item<int>(), 0);
  EXPECT_EQ(memory_stats().spilled, 0);
  Array fifth = generated(each, 4);
  EXPECT_EQ(memory_stats().spilled, each);
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));

  fifth = {};
  EXPECT_EQ(max(arrays[0]).item<int>(), 0);
  EXPECT_EQ(memory_stats().spilled, each);
  EXPECT_EQ(max(arrays[1]).item<int>(), 1);
  EXPECT_EQ(memory_stats().spilled, 0);
}

TEST_F(Spilling, AnUpdateOutdatesTheSpilledCopy) {
  std::vector<Array> arrays = numbered(6);
  launch(arrays[0].size(), [](const Var& i, Buffer all) { all[i] += 10; }, arrays[0]);
  arrays[1] = arrays[1] + 10;
  eval(arrays[1]);
  numbered(4);
  EXPECT_EQ(memory_stats().spilled, 6 * each);
  EXPECT_TRUE(is_all(arrays[0], 10));
  EXPECT_TRUE(is_all(arrays[1], 11));
}

TEST_F(Spilling, HoldsSingleArraysLargerThanTheLimit) {
  Array x = filled(8 * each, 1);
  for (int pass = 0; pass < 3; ++pass) {
    x = x * 2;
    eval(x);
  }
  EXPECT_EQ(memory_stats().spilled, 8 * each);
  EXPECT_TRUE(is_all(x, 8));
  x = {};
  EXPECT_EQ(memory_stats().spilled, 0);
}

TEST_F(Spilling, AFolderThatIsMissingIsNamedAndNothingIsLost) {
  const RoomFor host(default_device().info().unified ? each * 9 / 2 : kib, device("cpu"));
  const std::vector<Array> arrays = numbered(4);
  std::filesystem::remove(folder.path());
  EXPECT_ERROR(generated(each, 4), "HEADROOM_SPILL_DIR", folder.path().native(), "No such file");
  for (int i = 0; i < 4; ++i) EXPECT_TRUE(is_all(arrays[i], static_cast<float>(i)));
}

TEST_F(Spilling, ThreadsEvictEachOthersArrays) {
  std::vector<std::jthread> threads(3);
  for (std::jthread& thread : threads) {
    thread = std::jthread([] {
      std::vector<Array> arrays = numbered(3);
      for (int pass = 0; pass < 9; ++pass) {
        Array& x = arrays[pass % 3];
        x = x + 1;
        eval(x);
      }
      for (int i = 0; i < 3; ++i) EXPECT_TRUE(is_all(arrays[i], static_cast<float>(i + 3)));
    });
  }
}

}  // namespace
}  // namespace headroom::test
