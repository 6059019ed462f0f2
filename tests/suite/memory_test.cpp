// The memory governor, under a cap. Limits that the system sets are in drivers/memory_test.cpp.

#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>

#include <gmock/gmock.h>

#include "base/bytes.hpp"
#include "exec/collectors.hpp"
#include "os/environment.hpp"
#include "support/checks.hpp"
#include "support/memory.hpp"

namespace headroom::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// For a reduction's result and scratch.
constexpr std::uint64_t small_change = 256 * kib;

/// Stands for a garbage-collected heap, in which every array is dead.
class Garbage {
 public:
  void add(Array array) {
    const std::lock_guard lock(mutex_);
    arrays_.push_back(std::move(array));
  }
  void collect() {
    const std::lock_guard lock(mutex_);
    arrays_.clear();
  }

 private:
  std::mutex mutex_;
  std::vector<Array> arrays_;
};

TEST(Memory, ALoopOverSumOfExpPeaksNearItsInput) {
  const Meter meter;
  const Array x = reshape(filled(2 * mib, 0), {1024, 512});
  for (int pass = 0; pass < 300; ++pass) ASSERT_EQ(sum(exp(x)).item<float>(), 1024 * 512);
  for (int pass = 0; pass < 300; ++pass) eval(sum(exp(x)));
  EXPECT_LT(meter.peak(), 2 * mib + small_change);
}

TEST(Memory, ArraysKeptAliveEndInAnErrorThatTellsAllAndCanBeRetried) {
  const OnlyRoomFor room(9 * mib);
  std::vector<Array> kept{reshape(filled(3 * mib, 0), {3, -1}) + 1};
  eval(kept);
  for (int i = 1; i < 6; ++i) kept.push_back(filled(mib, static_cast<float>(i)));
  const Array doubled = kept[0] * 2;

  EXPECT_THROW(eval(doubled), OutOfMemory);
  EXPECT_ERROR(eval(doubled), "multiply: out of memory on " + default_device().name(),
               "3.00 MiB was requested", "8.00 MiB is live, 0 B cached and 0 B in flight",
               "The limit is 9.00 MiB", "set_memory_limit",
               "arrays:\n    3.00 MiB  float32 (3, 262144), from add\n    1.00 MiB", "and 1 more",
               "hr::add_collector", "raise the limit");
  for (int i = 1; i < 6; ++i) EXPECT_TRUE(is_all(kept[i], static_cast<float>(i)));

  kept.resize(4);
  eval(doubled);
  EXPECT_TRUE(is_all(doubled, 2));
  EXPECT_EQ(memory_stats().live, memory_stats().limit) << "the last byte can be had";
}

TEST(Memory, ImpossibleSizesAreRefusedWithoutTheDriver) {
  const Meter meter;
  EXPECT_ERROR(zeros({10'000'000'000, 10'000'000'000}), "too large");
  const Array petabytes = ones({1'000'000'000, 1'000'000});
  EXPECT_THROW(eval(petabytes), OutOfMemory);
  EXPECT_THROW(static_cast<void>(petabytes.to_vector<float>()), OutOfMemory);
  EXPECT_EQ(meter.allocations(), 0);
}

TEST(Memory, ALazyTotalOfFreshArraysFinishesWithRoomForFour) {
  // The small ones are found when memory runs short, the large ones as the graph grows.
  for (const std::uint64_t bytes : {256 * kib, 6 * mib}) {
    const OnlyRoomFor room(4 * bytes);
    Array total = filled(bytes, 0);
    for (int i = 1; i <= 20; ++i) total = total + filled(bytes, static_cast<float>(i));
    EXPECT_TRUE(is_all(total, 210));
  }
}

TEST(Memory, LazySumsGiveUpTheirInputsBeforeTheLastByteHasGone) {
  const OnlyRoomFor room(4 * mib);
  std::vector<Array> sums(12);
  for (int i = 0; i < 12; ++i) sums[i] = sum(filled(mib, static_cast<float>(i)));
  for (int i = 0; i < 12; ++i) EXPECT_EQ(sums[i].item<int>(), i << 18);
}

TEST(Memory, MakingRoomDoesNotTakeItFromTheArrayThatAsked) {
  const OnlyRoomFor room(3 * mib);
  const auto square = [](float value) { return transpose(reshape(filled(mib, value), {512, -1})); };
  const Array total = square(1) + square(2);
  EXPECT_TRUE(is_all(total, 3));
}

TEST(Memory, AnUpdateReusesTheBufferUnlessACopyNeedsIt) {
  const OnlyRoomFor room(mib);
  Array x = filled(mib, 0);
  const Meter meter;
  for (int step = 0; step < 20; ++step) eval(x += 1);
  EXPECT_EQ(meter.allocations(), 0);

  const Array copy = x;
  EXPECT_THROW(eval(x += 1), OutOfMemory);
  set_memory_limit(0);
  EXPECT_TRUE(is_all(x, 21));
  EXPECT_TRUE(is_all(copy, 20));
}

TEST(Cache, ServesNearbySizesButWastesNoLargeBuffer) {
  const OnlyRoomFor room(64 * mib);
  const Meter meter;
  for (const std::uint64_t bytes : {1024 * kib, 1000 * kib, 920 * kib}) filled(bytes, 1);
  EXPECT_EQ(meter.allocations(), 1);
  const Array half = filled(512 * kib, 1);
  EXPECT_EQ(meter.live(), 512 * kib);
  clear_cache();
  EXPECT_EQ(held_bytes(), memory_stats().live);
}

TEST(Cache, StaysSmallAndCountsAgainstTheLimit) {
  const OnlyRoomFor room(2 * mib);
  for (std::uint64_t i = 0; i < 2000; ++i) {
    filled(16 * kib + i * 7919 % 2000 * 64, 1);
    const MemoryStats stats = memory_stats();
    ASSERT_LE(stats.cached, stats.limit / 8);
  }
  const Array everything = filled(2 * mib, 1);
  EXPECT_EQ(held_bytes(), memory_stats().limit);
}

TEST(Collectors, RunEarlyFromThreeQuartersFull) {
  const OnlyRoomFor room(8 * mib + small_change);
  Garbage garbage;
  std::vector<Pressure> calls;
  const auto handle = add_collector([&](Pressure pressure) {
    calls.push_back(pressure);
    garbage.collect();
  });
  for (int i = 0; i < 6; ++i) garbage.add(filled(mib, 1));
  EXPECT_THAT(calls, IsEmpty());
  garbage.add(filled(mib, 1));
  EXPECT_THAT(calls, ElementsAre(Pressure::early));
  EXPECT_EQ(memory_stats().live, mib);
}

TEST(Collectors, HaveTheAllowanceOfCudaJl) {
  using exec::time_allowance;
  EXPECT_EQ(time_allowance(0.74, 1, false), 0);
  EXPECT_EQ(time_allowance(0.49, 1, true), 0);
  EXPECT_DOUBLE_EQ(time_allowance(0.75, 0, false), 0.05);
  EXPECT_DOUBLE_EQ(time_allowance(0.75, 0.11, false), 0.1);
  EXPECT_DOUBLE_EQ(time_allowance(0.5, 0, true), 0.1);
  EXPECT_DOUBLE_EQ(time_allowance(0.91, 0, false), 0.1);
  EXPECT_DOUBLE_EQ(time_allowance(0.96, 0.11, true), 0.8);
}

TEST(Collectors, ThatAreSlowWaitTheirTurn) {
  using namespace std::chrono_literals;
  const OnlyRoomFor room(10 * mib);
  const Array live = filled(8 * mib, 1);
  int calls = 0;
  const auto handle = add_collector([&](Pressure) {
    ++calls;
    std::this_thread::sleep_for(20ms);
  });
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < 30; ++i) {
    filled(64 * kib, 1);
    clear_cache();
  }
  // At 5% of the time, each call earns the next after 400 ms. A slow machine only loosens this.
  EXPECT_GE(calls, 1);
  EXPECT_LE(calls, 1 + (std::chrono::steady_clock::now() - start) / 400ms);
}

TEST(Collectors, HaveTheLastWordForAsLongAsTheyFreeSomething) {
  const OnlyRoomFor room(4 * mib);
  std::vector<Array> dead{filled(mib, 1), filled(mib, 1), filled(mib, 1)};
  int last_words = 0;
  auto handle = add_collector([&](Pressure pressure) {
    if (pressure == Pressure::early) return;
    ++last_words;
    if (!dead.empty()) dead.pop_back();
  });
  const Array wanted = filled(4 * mib, 1);
  EXPECT_EQ(last_words, 3);
  EXPECT_THROW(filled(mib, 1), OutOfMemory);
  EXPECT_EQ(last_words, 4);
  handle = {};
  EXPECT_THROW(filled(mib, 1), OutOfMemory);
  EXPECT_EQ(last_words, 4);
}

TEST(Collectors, MayAllocateThrowAndRemoveThemselves) {
  const OnlyRoomFor room(mib);
  EXPECT_ERROR(add_collector(nullptr), "add_collector", "empty");
  CollectorHandle handle;
  handle = add_collector([&](Pressure) {
    EXPECT_THROW(filled(2 * mib, 1), OutOfMemory);
    handle = {};
    throw std::logic_error("the host's own");
  });
  EXPECT_THROW(filled(mib, 1), std::logic_error);
  EXPECT_TRUE(is_all(filled(mib, 1), 1));
  EXPECT_EQ(memory_stats().live, 0);
}

void in_eight_threads(const std::function<void(int)>& work) {
  std::array<std::jthread, 8> threads;
  for (int i = 0; i < 8; ++i) threads[i] = std::jthread([&, i] { EXPECT_NO_THROW(work(i)); });
}

/// Needs twice `bytes` at once.
void double_and_check(std::uint64_t bytes, int value) {
  const Array x = filled(bytes, static_cast<float>(value));
  EXPECT_TRUE(is_all(x * 2, static_cast<float>(2 * value)));
}

TEST(MemoryThreads, AreNeverRefusedWhatFits) {
  const OnlyRoomFor room(8 * 2 * 128 * kib);
  const Meter meter;
  in_eight_threads([](int thread) {
    for (int round = 0; round < 30; ++round) double_and_check((128 >> round % 2) * kib, thread);
  });
  EXPECT_LE(meter.peak(), 8 * 2 * 128 * kib);
}

TEST(MemoryThreads, ThatWantFourTimesTheLimitAllFinish) {
  const OnlyRoomFor room(4 * 128 * kib);
  const Meter meter;
  in_eight_threads([](int thread) {
    for (int done = 0; done < 5;) {
      try {
        double_and_check(128 * kib, thread);
        ++done;
      } catch (const OutOfMemory&) {
        std::this_thread::yield();
      }
    }
  });
  EXPECT_LE(meter.peak(), 4 * 128 * kib);
  EXPECT_EQ(meter.live(), 0);
}

TEST(MemoryThreads, EvaluateEachOthersLazyTotalsWithoutHarm) {
  const OnlyRoomFor room(8 * 5 * 32 * kib);
  in_eight_threads([](int thread) {
    Array total = filled(32 * kib, static_cast<float>(thread));
    for (int i = 1; i <= 40; ++i) total = total + filled(32 * kib, static_cast<float>(i));
    EXPECT_TRUE(is_all(total, static_cast<float>(820 + thread)));
  });
}

TEST(MemoryThreads, ShareACollectorThatFreesOnAThreadOfItsOwn) {
  const OnlyRoomFor room(32 * 64 * kib);
  Garbage garbage;
  const auto handle =
      add_collector([&](Pressure) { std::thread([&] { garbage.collect(); }).join(); });
  in_eight_threads([&](int thread) {
    for (int round = 0; round < 30; ++round) {
      const Array x = filled(64 * kib, static_cast<float>(thread));
      garbage.add(x);
      EXPECT_TRUE(is_all(x, static_cast<float>(thread)));
    }
  });
}

// NVIDIA's OpenCL moves buffers to the host when the card is full, and so would fill the host too.
TEST(Memory, FillingARealCardEndsInOutOfMemoryAndWorkContinues) {
  const DeviceInfo& card = default_device().info();
  if (os::environment("HEADROOM_TEST_FILL_CARD") != "1" || !card.name.starts_with("cuda") ||
      card.unified) {
    GTEST_SKIP() << "takes HEADROOM_TEST_FILL_CARD=1, and a CUDA card with memory of its own";
  }
  const RoomFor host(64 * mib, device("cpu"));  // So that little can spill.
  const std::uint64_t limit = memory_stats().limit;
  std::vector<Array> kept;
  const auto fill = [&](std::uint64_t bytes) {
    while (held_bytes() <= card.memory_bytes) kept.push_back(generated(bytes, 1));
  };
  EXPECT_ERROR(fill(gib), "out of memory", "the device's free memory");
  EXPECT_THROW(fill(16 * mib), OutOfMemory);
  EXPECT_GT(memory_stats().live, limit / 100 * 98);

  kept.erase(kept.begin());
  EXPECT_EQ(sum(generated(512 * mib, 2)).item<float>(), 1 << 28);
  for (const Array& each : kept) EXPECT_EQ(sum(each).item<std::int64_t>(), each.size());
}

}  // namespace
}  // namespace headroom::test
