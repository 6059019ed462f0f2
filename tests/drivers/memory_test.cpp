// The memory governor against simulated systems, simulated cards and the real OpenCL driver.

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "base/bytes.hpp"
#include "drivers/processes.hpp"
#include "drivers/simulated_cuda/control.hpp"
#include "os/environment.hpp"
#include "runtime/host_memory.hpp"
#include "support/memory.hpp"
#include "support/sysroot.hpp"

namespace headroom::test {
namespace {

namespace sim = simulated_cuda;
using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

/// What a process takes beside its arrays: code, stacks and the heap.
constexpr std::uint64_t overhead = 32 * mib;

/// The system that this process believes it runs on. Make it before using a device.
struct SimulatedSystem : Sysroot {
  explicit SimulatedSystem(std::uint64_t available, std::uint64_t total = 1024 * gib) {
    set_available(available, total);
    setenv("HEADROOM_SYSROOT", path().c_str(), 1);
  }
};

/// Growth in the real resident size since this was made.
class Resident {
 public:
  [[nodiscard]] std::uint64_t now() const { return growth("VmRSS"); }
  [[nodiscard]] std::uint64_t peak() const { return growth("VmHWM"); }

 private:
  [[nodiscard]] std::uint64_t growth(const std::string& key) const {
    return std::max(process_bytes(key), start_) - start_;
  }

  std::uint64_t start_ = process_bytes("VmRSS");
};

bool soon(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + 30s;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(1ms);
  }
  return true;
}

std::string refusal_of(std::uint64_t bytes) {
  return message_of<OutOfMemory>([&] { generated(bytes, 1); });
}

/// Keeps arrays alive until one is refused, and returns the message.
std::string keep_until_refused(std::vector<Array>& kept, std::uint64_t bytes) {
  return message_of<OutOfMemory>([&] {
    while (kept.size() < 24) kept.push_back(generated(bytes, static_cast<float>(kept.size())));
  });
}

Environment on_device(const std::string& name, const std::string& limit = "") {
  // AddressSanitizer's quarantine would count as growth.
  return {{"HEADROOM_DEVICE", name},
          {"HEADROOM_MEMORY_LIMIT", limit},
          {"ASAN_OPTIONS", os::environment("ASAN_OPTIONS").value_or("") + ":quarantine_size_mb=0"}};
}

using MemoryOfTheHost = Processes;

TEST_F(MemoryOfTheHost, ArraysKeptAliveStopShortOfAContainersLimit) {
  for (const bool v2 : {false, true}) {
    in_new_process(on_device("cpu"), [&] {
      const SimulatedSystem system(1000 * gib);
      v2 ? system.join_cgroup_v2("/pod/job") : system.join_cgroup_v1("/pod/job");
      v2 ? system.set_cgroup_v2("/pod", {512 * mib}) : system.set_cgroup_v1("/pod", {512 * mib});
      const auto names_it = AllOf(HasSubstr("the container's limit of 512.0 MiB (cgroup /pod,"),
                                  HasSubstr("give the container more"));
      const Resident resident;
      EXPECT_THAT(refusal_of(gib), names_it);
      EXPECT_EQ(counters().driver_allocations, 0);
      EXPECT_THAT(message_of<OutOfMemory>([] { std::ignore = ones(gib, uint8).to_vector<int>(); }),
                  AllOf(HasSubstr("to_vector"), HasSubstr("the container's limit")));

      std::vector<Array> kept;
      EXPECT_THAT(keep_until_refused(kept, 64 * mib), names_it);
      EXPECT_EQ(kept.size(), 6);
      EXPECT_LT(resident.peak(), 6 * 64 * mib + overhead);
      for (std::size_t i = 0; i < kept.size(); ++i) {
        EXPECT_EQ(slice(kept[i], {-1}, {kept[i].size()}).item<std::size_t>(), i);
      }
    });
  }
}

TEST_F(MemoryOfTheHost, CleanPageCacheIsRoomButSharedMemoryIsNot) {
  in_new_process(on_device("cpu"), [] {
    const SimulatedSystem system(1000 * gib);
    system.join_cgroup_v2("/job");
    system.set_cgroup_v2("/job", {.limit = gib, .shared = 900 * mib});
    EXPECT_THAT(refusal_of(500 * mib), HasSubstr("memory.max"));
    system.set_cgroup_v2("/job", {.limit = gib, .page_cache = 900 * mib});
    EXPECT_NO_THROW(generated(500 * mib, 1));
  });
}

TEST_F(MemoryOfTheHost, SixProcessesThatEachNeedFifteenPercentAllFinish) {
  in_new_process(on_device("cpu"), [] {
    constexpr std::uint64_t total = 640 * mib;
    constexpr std::uint64_t share = total / 100 * 15 / mib * mib;
    const SimulatedSystem system(total, total);
    auto* holding = new (mmap(nullptr, sizeof(std::atomic<int>), PROT_READ | PROT_WRITE,
                              MAP_SHARED | MAP_ANONYMOUS, -1, 0)) std::atomic<int>;
    const auto work = [&] {
      const Resident resident;
      const Array mine = generated(share, 1);
      system.set_available(total - ++*holding * share, total);
      return soon([&] { return *holding == 6; }) && resident.peak() < share + overhead;
    };
    std::array<pid_t, 6> children{};
    for (pid_t& child : children) {
      if (child = fork(); child == 0) _exit(work() ? 0 : 1);
    }
    for (const pid_t child : children) {
      int status = -1;
      waitpid(child, &status, 0);
      EXPECT_EQ(status, 0);
    }
  });
}

TEST_F(MemoryOfTheHost, ResourceLimitsApplyEvenWithOvercommit) {
  for (const bool data : {false, true}) {
    in_new_process(with(on_device("cpu"), {{"HEADROOM_OVERCOMMIT", data ? "1" : "0"}}), [&] {
      generated(mib, 1);  // The threads' stacks count too.
      const rlim_t most = process_bytes(data ? "VmData" : "VmSize") + 512 * mib;
      const rlimit limit{most, most};
      ASSERT_EQ(setrlimit(data ? RLIMIT_DATA : RLIMIT_AS, &limit), 0);
      std::vector<Array> kept;
      EXPECT_THAT(keep_until_refused(kept, 32 * mib),
                  AllOf(HasSubstr(data ? "RLIMIT_DATA" : "RLIMIT_AS"), Not(HasSubstr("refused"))));
      EXPECT_GE(kept.size(), 7);
      EXPECT_NO_THROW(std::vector<char>(64 * mib)) << "the rest of the program has a reserve";
    });
  }
}

TEST_F(MemoryOfTheHost, TheLimitIsReadInEveryFormOrRefused) {
  in_new_process(on_device("cpu"), [] {
    const SimulatedSystem system(6 * gib, 8 * gib);
    for (const char* text : {"lots", "2 GiBs", "-1G", "0", "150%", "1e9", "1.2.3M"}) {
      setenv("HEADROOM_MEMORY_LIMIT", text, 1);
      EXPECT_THAT(message_of([] { filled(kib, 1); }),
                  AllOf(HasSubstr("HEADROOM_MEMORY_LIMIT"), HasSubstr(text),
                        HasSubstr("2GiB, 512M, 1.5 gb or 50%")));
    }
    unsetenv("HEADROOM_MEMORY_LIMIT");
    setenv("HEADROOM_OVERCOMMIT", "yes", 1);
    EXPECT_THAT(message_of([] { filled(kib, 1); }), HasSubstr("'yes' is neither 0 nor 1"));
  });
  const std::map<std::string, std::uint64_t> limits{
      {"512M", 512 * mib}, {"1.5 gb", 1536 * mib}, {"50%", 4 * gib}, {"1TiB", 6 * gib - 384 * mib}};
  for (const auto& limit : limits) {
    in_new_process(on_device("cpu", limit.first), [&] {
      const SimulatedSystem system(6 * gib, 8 * gib);
      EXPECT_EQ(memory_stats().limit, limit.second) << memory_stats().limit_reason;
    });
  }
}

TEST_F(MemoryOfTheHost, OddSignalsLeaveTheInstalledMemoryAsTheLimit) {
  in_new_process(on_device("cpu"), [] {
    const SimulatedSystem system(0);
    system.write("proc/meminfo", "MemAvailable: plenty\n");
    system.write("proc/self/cgroup", "\xff::");
    EXPECT_TRUE(is_all(filled(mib, 1), 1));
    EXPECT_THAT(refusal_of(default_device().info().memory_bytes), HasSubstr("the system's RAM"));
  });
}

TEST_F(MemoryOfTheHost, OvercommitGoesPastTheHeadroomButNotPastACap) {
  in_new_process(on_device("cpu", "48M"), [] {
    const SimulatedSystem system(16 * mib);
    EXPECT_THAT(refusal_of(32 * mib), HasSubstr("HEADROOM_OVERCOMMIT=1"));
    set_overcommit(true);
    EXPECT_NO_THROW(generated(32 * mib, 1));
    EXPECT_THAT(refusal_of(64 * mib), HasSubstr("HEADROOM_MEMORY_LIMIT"));
  });
}

TEST_F(MemoryOfTheHost, RequestsAndTheCacheFollowWhatIsAvailable) {
  in_new_process(on_device("cpu"), [] {
    const SimulatedSystem system(4 * gib);
    const Resident resident;
    generated(128 * mib, 1);
    EXPECT_GT(resident.now(), 120 * mib) << "it is cached";
    system.set_available(64 * mib);
    EXPECT_THAT(refusal_of(256 * mib), HasSubstr("MemAvailable"));
    EXPECT_LT(resident.now(), overhead);
    EXPECT_NO_THROW(generated(40 * mib, 1));
    system.set_available(4 * gib);
    EXPECT_NO_THROW(generated(256 * mib, 1));
  });
}

TEST_F(MemoryOfTheHost, ALargeArrayIsGivenUpIfOthersTakeTheRoomMeanwhile) {
  in_new_process(on_device("cpu"), [] {
    const SimulatedSystem system(8 * gib);
    const Resident resident;
    const std::jthread others([&] {
      EXPECT_TRUE(soon([&] { return resident.now() > overhead; }));
      system.set_available(0);
    });
    EXPECT_THAT(refusal_of(2 * gib), HasSubstr("MemAvailable"));
    EXPECT_LT(resident.peak(), 2 * gib);
    EXPECT_LT(resident.now(), overhead);
    EXPECT_EQ(held_bytes(), 0);
  });
}

TEST_F(MemoryOfTheHost, AFreeThatTheSystemReportsLateCausesNoRefusal) {
  in_new_process(on_device("cpu"), [] {
    const SimulatedSystem system(80 * mib);
    Array x = generated(48 * mib, 1);
    system.set_available(32 * mib);
    x = {};
    const std::jthread kernel([&] {
      std::this_thread::sleep_for(300ms);
      system.set_available(80 * mib);
    });
    EXPECT_NO_THROW(generated(48 * mib, 1));
  });
}

TEST_F(MemoryOfTheHost, AnIdleProgramGivesItsCacheBack) {
  in_new_process(on_device("cpu"), [] {
    const SimulatedSystem system(4 * gib);
    const Resident resident;
    const auto is_returned = [&] { return resident.now() < overhead; };
    generated(64 * mib, 1);
    EXPECT_FALSE(is_returned());
    EXPECT_TRUE(soon(is_returned)) << "with age";

    // A buffer that is in steady use never ages, so only the system's want can take it away.
    const auto is_taken_away = [] {
      const std::uint64_t before = counters().driver_allocations;
      generated(kib, 1);
      std::this_thread::sleep_for(50ms);
      return counters().driver_allocations > before;
    };
    generated(kib, 1);
    for (int i = 0; i < 10; ++i) EXPECT_FALSE(is_taken_away());
    system.set_pressure(40);
    EXPECT_TRUE(soon(is_taken_away)) << "when tasks stall";
    system.set_pressure(0);
    generated(kib, 1);
    system.set_available(0);
    EXPECT_TRUE(soon([] { return runtime::host_ledger().stats().cached == 0; }));
  });
}

/// Sizes from 1 to 16 MiB, with which malloc keeps what is freed.
void expect_a_flat_resident_size() {
  generated(mib, 1);
  synchronize();
  const Resident resident;
  std::array<Array, 3> recent;
  for (std::uint64_t i = 0; i < 200; ++i)
    recent[i % 3] = generated(mib + i * 7919 % 240 * 64 * kib, 1);
  EXPECT_LT(resident.peak(), 256 * mib + overhead);
  recent = {};
  clear_cache();
  EXPECT_TRUE(soon([&] { return resident.now() < overhead; }));
}

TEST_F(MemoryOfTheHost, ChangingShapesKeepAFlatResidentSize) {
  in_new_process(on_device("cpu"), expect_a_flat_resident_size);
}

using MemoryOfACard = Processes;

void install_integrated(std::uint64_t memory_bytes) {
  sim::install({.cards = {{.integrated = true,
                           .memory_bytes = memory_bytes,
                           .reported_free_bytes = gib,
                           .never_refuses = true}}});
}

void expect_nothing_held() {
  clear_cache();
  EXPECT_EQ(held_bytes(), 0);
  EXPECT_EQ(sim::held().bytes, 0);
  EXPECT_THAT(sim::misuses(), IsEmpty());
}

TEST_F(MemoryOfACard, ThatIsIntegratedFollowsTheSystemAndNotItsDriver) {
  in_new_process(simulated(), [] {
    const SimulatedSystem system(20 * gib, 32 * gib);
    install_integrated(32 * gib);
    EXPECT_THAT(refusal_of(96 * gib), HasSubstr("MemAvailable"));
    EXPECT_THAT(refusal_of(24 * gib), HasSubstr("MemAvailable"));
    EXPECT_EQ(sim::calls("cuMemAlloc_v2"), 0);
    const Array granted = generated(8 * gib, 1);
    EXPECT_EQ(memory_stats(device("cpu")).live, 8 * gib) << "one ledger";
  });
}

TEST_F(MemoryOfACard, ThatIsIntegratedCountsAgainstAContainerThatCannotSeeIt) {
  in_new_process(simulated(), [] {
    const SimulatedSystem system(1000 * gib);
    system.join_cgroup_v2("/job");
    system.set_cgroup_v2("/job", {.limit = 2 * gib, .anonymous = gib});
    install_integrated(32 * gib);
    generated(64 * mib, 1, device("cpu"));
    std::vector<Array> kept;
    EXPECT_THAT(keep_until_refused(kept, 256 * mib), HasSubstr("the container's limit"));
    EXPECT_EQ(kept.size(), 3);
    EXPECT_EQ(memory_stats().cached, 0) << "the cpu's cache goes too";
  });
}

TEST_F(MemoryOfACard, ThatIsIntegratedKeepsToItsPartOfTheMemory) {
  in_new_process(simulated(), [] {
    const SimulatedSystem system(1000 * gib);
    install_integrated(256 * mib);
    std::vector<Array> kept;
    EXPECT_THAT(keep_until_refused(kept, 64 * mib), HasSubstr("the device's driver offers"));
    EXPECT_EQ(sim::held().bytes, 256 * mib);
    EXPECT_EQ(memory_stats().limit, 256 * mib);
    EXPECT_NO_THROW(generated(mib, 1, device("cpu")));
    kept.clear();
    EXPECT_NO_THROW(generated(256 * mib, 1));
  });
}

TEST_F(MemoryOfACard, ThatIsFullIsRefusedBeforeItsDriverWouldBe) {
  in_new_process(simulated(), [] {
    const SimulatedSystem system(256 * mib);
    std::vector<Array> kept;
    EXPECT_THAT(keep_until_refused(kept, gib), HasSubstr("the device's free memory"));
    EXPECT_EQ(kept.size(), 7);
    EXPECT_EQ(sim::calls("cuMemAlloc_v2"), 7);
    kept.pop_back();
    EXPECT_NO_THROW(generated(gib, 1));
  });
  in_new_process(with(simulated(), {{"HEADROOM_MEMORY_LIMIT", "25%"}}),
                 [] { EXPECT_EQ(memory_stats().limit, 2 * gib); });
}

TEST_F(MemoryOfACard, ThatRefusesAtLaunchIsGivenRoomAndThenReported) {
  in_new_process(simulated(), [] {
    const Array x = filled(mib, 1);
    generated(8 * mib, 1);
    sim::fail_every("cuLaunchKernel", sim::out_of_memory);
    EXPECT_THAT(message_of<OutOfMemory>([&] { eval(x + 1); }),
                AllOf(HasSubstr("add: out of memory on cuda:0"), HasSubstr("cuLaunchKernel"),
                      HasSubstr("0 B cached"), HasSubstr("The largest live arrays")));
  });
}

TEST_F(MemoryOfACard, IsInFlightUntilTheDeviceHasFinishedAndTheHostWaitsForIt) {
  in_new_process(simulated(), [] {
    sim::hold_work();
    generated(64 * mib, 1);
    EXPECT_EQ(memory_stats().in_flight, 64 * mib);
    sim::finish_work();
    EXPECT_EQ(memory_stats().in_flight, 0);

    // Each is too large for any buffer before it, and together they are three times the card.
    for (std::uint64_t bytes = 65 * mib; bytes < 230 * mib; bytes += mib) {
      generated(bytes, 1);
      ASSERT_LT(sim::held().bytes, 3 * gib);
    }
    expect_nothing_held();
  });
}

TEST_F(MemoryOfACard, SurvivesTheFailureOfEachCallWhileRoomIsMade) {
  in_new_process(with(simulated(), {{"HEADROOM_MEMORY_LIMIT", "1M"}}), [] {
    const auto work_in_little_room = [] {
      Array total = filled(256 * kib, 0);
      for (int i = 0; i < 3; ++i) total = total + filled(256 * kib, 1);
      eval(total);
      for (const std::uint64_t bytes : {300 * kib, 500 * kib}) generated(bytes, 1);
    };
    sim::hold_work();
    for (const unsigned code : {sim::out_of_memory, sim::unknown_error}) {
      const Array bystander = filled(kib, 7);
      int n = 0;
      for (bool has_failed = true; has_failed;) {
        clear_cache();
        sim::fail_nth_call(++n, code);
        try {
          work_in_little_room();
        } catch (const Error& error) {
          EXPECT_THAT(error.what(), HasSubstr("failed with"));
        }
        has_failed = sim::stop_failing().has_value();
        work_in_little_room();
        ASSERT_TRUE(is_all(bystander, 7));
        ASSERT_EQ(memory_stats().live, kib) << "call " << n;
      }
      EXPECT_GT(n, 50);
    }
    expect_nothing_held();
  });
}

TEST_F(MemoryOfACard, AnUpdateInPlaceIsNeverAppliedTwice) {
  in_new_process(simulated(), [] {
    Array x = filled(kib, 0);
    int updates = 0;
    // The queue places a fence every so often, and is refused it.
    sim::fail_every("cuEventCreate", sim::out_of_memory);
    EXPECT_THROW(for (; updates < 1000; ++updates) eval(x += 1), OutOfMemory);
    sim::stop_failing();
    eval(x);
    EXPECT_EQ(sim::calls("cuLaunchKernel"), updates + 1);
    EXPECT_EQ(sim::calls("cuMemAlloc_v2"), 1);
  });
}

using OpenclMemory = Processes;

/// Only then do its buffers show in the resident size.
bool shares_the_hosts_memory() { return default_device().info().unified; }

TEST_F(OpenclMemory, AHostFarAheadOfASlowKernelStaysWithinTheLimit) {
  in_new_process(on_device("opencl", "512M"), [] {
    if (!shares_the_hosts_memory()) GTEST_SKIP();
    const std::vector<float> values(16 * mib, 0);
    const auto slow = [](const Array& x) { return sum(exp(x)); };
    eval(slow(array(values)), generated(64 * mib, 0));
    clear_cache();
    const Resident resident;

    // The first are queued, and the rest left lazy, which keeps their uploads alive.
    std::vector<Array> sums;
    for (int i = 0; i < 16; ++i) {
      sums.push_back(slow(array(values)));
      if (i < 4) eval(sums.back());
    }
    // No buffer that is in flight is large enough to be used again.
    for (std::uint64_t i = 1; i <= 12; ++i) eval(slow(generated((64 + i) * mib, 0)));
    for (const Array& each : sums) EXPECT_EQ(each.item<std::uint64_t>(), values.size());
    EXPECT_LT(resident.peak(), 512 * mib + overhead);
  });
}

TEST_F(OpenclMemory, ChangingShapesKeepAFlatResidentSize) {
  in_new_process(on_device("opencl"), [] {
    if (!shares_the_hosts_memory()) GTEST_SKIP();
    expect_a_flat_resident_size();
  });
}

TEST_F(OpenclMemory, AnArrayOverTheCapForOneBufferIsHeldInPieces) {
  in_new_process(with(on_device("opencl"), {{"POCL_MEMORY_LIMIT", "1"}}), [] {
    if (default_device().info().max_buffer_bytes > 256 * mib) GTEST_SKIP() << "it is not PoCL";
    constexpr int count = 65 << 20;
    const Array x = arange(count, int32);
    eval(x);
    constexpr int edge = 64 << 20;
    EXPECT_THAT(slice(x, {edge - 1}, {edge + 1}).to_vector<int>(),
                testing::ElementsAre(edge - 1, edge));
    EXPECT_EQ(sum(x).item<std::int64_t>(), std::int64_t{count} * (count - 1) / 2);
    EXPECT_THAT(refusal_of(gib), HasSubstr("the device's driver offers"));
  });
}

}  // namespace
}  // namespace headroom::test
