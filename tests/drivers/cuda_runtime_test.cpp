// The public interface over the simulated CUDA driver.

#include <thread>

#include "drivers/processes.hpp"
#include "drivers/simulated_cuda/control.hpp"
#include "support/devices.hpp"

namespace headroom::test {
namespace {

namespace sim = simulated_cuda;
using testing::HasSubstr;
using testing::IsEmpty;

const std::vector<float> values{1, 2, 3, 4};

/// Uploads, compiles, launches, waits and reads. The simulation computes nothing, so only what
/// was uploaded can be checked.
void do_everything() {
  const Array x = hr::array(values);
  const Array y = hr::exp(x);
  hr::eval(y, hr::sum(x * x));
  hr::synchronize();
  EXPECT_EQ(y.to_vector<float>().size(), values.size());
  EXPECT_EQ(x.to_vector<float>(), values);
}

void expect_memory_returned() {
  hr::clear_cache();
  const MemoryStats stats = hr::memory_stats();
  EXPECT_EQ(stats.live + stats.cached + stats.in_flight, 0U);
  EXPECT_EQ(sim::held().bytes, 0U);
  EXPECT_EQ(sim::held().nvrtc_programs, 0);
  EXPECT_THAT(sim::misuses(), IsEmpty());
}

using CudaRuntime = Processes;

TEST_F(CudaRuntime, IsTheDefaultWhereItWorks) {
  in_new_process(simulated(), [] {
    EXPECT_EQ(hr::default_device().name(), "cuda:0");
    do_everything();
    EXPECT_GT(sim::calls("cuLaunchKernel"), 0);
    expect_memory_returned();
  });
}

TEST_F(CudaRuntime, TheDefaultFallsBackToTheCpuButANamedDeviceDoesNot) {
  const auto check = [&](const Environment& machine, bool starts, const std::string& reason) {
    in_new_process(machine, [&] {
      if (!starts) sim::fail_every("cuInit", sim::stub_library);
      EXPECT_EQ(hr::default_device().name(), "cpu");
      EXPECT_EQ(hr::sum(hr::array(values)).item<float>(), 10);
      EXPECT_THAT(message_of([] { hr::device("cuda"); }), HasSubstr(reason));
      EXPECT_THAT(hr::absent_backends(),
                  testing::Contains(testing::Field(&AbsentBackend::reason, HasSubstr(reason))));
    });
    in_new_process(with(machine, {{"HEADROOM_DEVICE", "cuda"}}), [&] {
      if (!starts) sim::fail_every("cuInit", sim::stub_library);
      EXPECT_THAT(message_of([] { hr::array(values); }), HasSubstr(reason));
    });
  };
  check(only("no_driver", "nvrtc"), true, "libcuda.so.1");
  check(only("driver", "no_nvrtc"), true, "libnvrtc.so.13");
  check(simulated(), false, "CUDA_ERROR_STUB_LIBRARY");
}

TEST_F(CudaRuntime, ACardIsFoundByItsOwnNumber) {
  in_new_process(simulated(), [] {
    sim::install({.cards = {{.architecture = 61}, {}}});
    EXPECT_EQ(hr::device("cuda:1").name(), "cuda:1");
    EXPECT_EQ(hr::device("cuda").name(), "cuda:1");
    EXPECT_THAT(message_of([] { hr::device("cuda:0"); }), HasSubstr("cuda:0"));
  });
}

/// Fails the `n`th call of a process that has done nothing but find the card. Returns whether
/// there were that many.
bool recovers_from_failure(int n, unsigned code) {
  hr::default_device();
  sim::hold_work();
  sim::fail_nth_call(n, code);
  std::string message;
  try {
    do_everything();
  } catch (const Error& error) {
    message = error.what();
    EXPECT_EQ(dynamic_cast<const OutOfMemory*>(&error) != nullptr, code == sim::out_of_memory)
        << message;
  }
  const auto failed = sim::stop_failing();
  if (!failed) return false;
  SCOPED_TRACE(*failed);
  // Want of memory may be cured by making room, and a destructor cannot report anything.
  if (!message.empty() || (code != sim::out_of_memory && *failed != "cuCtxPushCurrent_v2")) {
    EXPECT_THAT(message, HasSubstr(*failed));
  }
  do_everything();
  expect_memory_returned();
  return true;
}

TEST_F(CudaRuntime, EachFailedCallIsNamedLeaksNothingAndCanBeRetried) {
  constexpr int more_than_all_calls = 80;
  const Environment uncached = with(simulated(), {{"HEADROOM_CACHE_DIR", "/dev/null"}});
  for (const unsigned code : {sim::out_of_memory, sim::unknown_error}) {
    for (int n = 1; n <= more_than_all_calls; ++n) {
      in_new_process(uncached, [=] {
        const bool reached = recovers_from_failure(n, code);
        EXPECT_TRUE(n == 1 ? reached : n < more_than_all_calls || !reached);
      });
    }
  }
}

TEST_F(CudaRuntime, ARefusalAtAllocationOrAtLaunchIsTheSameOutOfMemory) {
  for (const char* function : {"cuMemAlloc_v2", "cuModuleLoadData", "cuLaunchKernel"}) {
    in_new_process(with(simulated(), {{"HEADROOM_CACHE_DIR", "/dev/null"}}), [&] {
      {
        const Array x = hr::array(values);
        const Array y = x + 1;
        sim::fail_every(function, sim::out_of_memory);
        EXPECT_THROW(hr::eval(y), OutOfMemory);
        sim::stop_failing();
        const int launches = sim::calls("cuLaunchKernel");
        hr::eval(y);
        EXPECT_EQ(sim::calls("cuLaunchKernel"), launches + 1);
        EXPECT_EQ(x.to_vector<float>(), values);
      }
      expect_memory_returned();
    });
  }
}

TEST_F(CudaRuntime, CompilesAnEvaluationsKernelsBeforeTheFirstRuns) {
  in_new_process(with(simulated(), {{"HEADROOM_CACHE_DIR", "/dev/null"}}), [] {
    const Array x = hr::array(values);
    const Array y = x / hr::sum(x - hr::max(x));
    sim::fail_every("cuLaunchKernel", sim::out_of_memory);
    EXPECT_THROW(hr::eval(y), OutOfMemory);
    EXPECT_EQ(hr::counters().compilations, 3U);
    sim::stop_failing();
    hr::eval(y);
    EXPECT_EQ(hr::counters().compilations, 3U);
  });
}

TEST_F(CudaRuntime, CompilesARoutinesKernelsBeforeTheFirstRuns) {
  const auto expect_kernels = [&](std::uint64_t count, void (*routine)(const Array& x)) {
    in_new_process(with(simulated(), {{"HEADROOM_CACHE_DIR", "/dev/null"}}), [&] {
      const Array x = hr::array(std::vector<float>(100));
      sim::fail_every("cuLaunchKernel", sim::out_of_memory);
      EXPECT_THROW(routine(x), OutOfMemory);
      EXPECT_EQ(hr::counters().compilations, count);
      sim::stop_failing();
      routine(x);
      EXPECT_EQ(hr::counters().compilations, count);
    });
  };
  // The keys, their sort, and the values.
  expect_kernels(3, [](const Array& x) { hr::sort(x); });
  // A tally, a scan and a partition.
  expect_kernels(3, [](const Array& /*x*/) { hr::sort(hr::array(std::vector<float>(10'000))); });
  // A scan and a scatter.
  expect_kernels(2, [](const Array& x) { hr::extract(x > 0, x); });
  // The zeros and the count.
  expect_kernels(2, [](const Array& x) { hr::histogram(x, 10, {0, 1}); });
  // Before those, the two extremes, the edges and the check of their places.
  expect_kernels(5, [](const Array& x) { hr::histogram(x, 10); });
}

TEST_F(CudaRuntime, EvalDoesNotWaitAndMemoryOutlivesItsKernels) {
  in_new_process(simulated(), [] {
    sim::hold_work();
    hr::eval(hr::array(values) + 1);
    EXPECT_EQ(sim::unfinished_launches(), 1);
    expect_memory_returned();
    EXPECT_EQ(sim::unfinished_launches(), 0);
  });
}

TEST_F(CudaRuntime, ALostDeviceLeavesTheCpuWorking) {
  in_new_process(simulated(), [] {
    sim::hold_work();
    const Array y = hr::array(values) + 1;
    hr::eval(y);
    sim::lose_contexts(sim::illegal_address);
    EXPECT_THAT(message_of([&] { std::ignore = y.to_vector<float>(); }), HasSubstr("is lost"));
    EXPECT_EQ(hr::sum(hr::array(values, {4}, hr::device("cpu"))).item<float>(), 10);
  });
}

TEST_F(CudaRuntime, WorksFromManyThreads) {
  in_new_process(simulated(), [] {
    sim::hold_work();
    {
      std::array<std::jthread, 8> threads;
      for (std::jthread& thread : threads) {
        thread = std::jthread([] {
          for (int round = 0; round < 10; ++round) do_everything();
          EXPECT_THAT(sim::context_stack(), testing::ElementsAre(0));
        });
      }
    }
    expect_memory_returned();
  });
}

TEST_F(CudaRuntime, ASecondProcessCompilesNothing) {
  in_new_process(simulated(), [] {
    do_everything();
    EXPECT_GT(sim::calls("nvrtcCompileProgram"), 0);
  });
  in_new_process(simulated(), [] {
    do_everything();
    EXPECT_EQ(sim::calls("nvrtcCompileProgram"), 0);
  });
  in_new_process(simulated(), [] {
    sim::install({.cards = {{.architecture = 90}}});
    do_everything();
    EXPECT_EQ(hr::counters().disk_cache_hits, 0U) << "another card needs other cubins";
  });
  in_new_process(simulated(), [] {
    hr::eval(hr::array(values));
    sim::fail_every("cuModuleLoadData", sim::unknown_error);
    EXPECT_THROW(do_everything(), Error);
    EXPECT_GT(sim::calls("nvrtcCompileProgram"), 0) << "a cubin that is refused is built again";
  });
}

TEST_F(CudaRuntime, TheProbeIsNotFooledByADeviceThatRunsNoKernel) {
  in_new_process(simulated(), [] {
    do_everything();
    const ProbeReport report = probe(default_device(), {.max_bytes = 8 << 20});
    EXPECT_EQ(name(report.stopped_by), "corruption") << report.stop_reason;
    EXPECT_EQ(report.committed_bytes, 0);
  });
}

Array global;

TEST_F(CudaRuntime, MainCanReturnWithGlobalArraysAndWorkInFlight) {
  in_new_process(simulated(), [] {
    sim::hold_work();
    global = hr::exp(hr::array(values));
    hr::eval(global);
    EXPECT_EQ(sim::unfinished_launches(), 1);
  });
}

}  // namespace
}  // namespace headroom::test
