// The OpenCL back end, on the machine's first OpenCL device.

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include <fmt/format.h>

#include "backend/backend.hpp"
#include "backend/opencl/api.hpp"
#include "base/bytes.hpp"
#include "drivers/kernels.hpp"
#include "drivers/opencl_faults.hpp"
#include "drivers/processes.hpp"
#include "ir/kernel.hpp"
#include "os/environment.hpp"
#include "support/devices.hpp"
#include "support/memory.hpp"

namespace headroom::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;

const Environment on_opencl{{"HEADROOM_DEVICE", "opencl"}};
const std::vector<float> values{1, 2, 3, 4};

/// A device with one kernel, written by hand: `out[i] = in[i] * scale + shift`.
struct Rig {
  std::unique_ptr<backend::Backend> device = std::move(backend::discover_opencl().devices.at(0));
  ir::Kernel kernel = with_groups_of(device->describe().capacity.group_size);
  std::size_t size = std::size_t{2} * kernel.skeleton.group_size;
  std::unique_ptr<backend::Program> program = device->compile(kernel, fmt::format(R"(
      typedef struct {{ ulong scale, shift; }} Words;
      kernel __attribute__((reqd_work_group_size({}, 1, 1)))
      void headroom_kernel(global ulong* out, global ulong* in, Words p) {{
        out[get_global_id(0)] = in[get_global_id(0)] * p.scale + p.shift;
      }})",
                                                                                  size / 2));

  std::unique_ptr<backend::Buffer> filled(std::uint64_t value) const {
    const std::vector<std::uint64_t> words(size, value);
    auto buffer = device->allocate(size * sizeof value);
    device->write(*buffer, 0, std::as_bytes(std::span(words)));
    return buffer;
  }

  void launch(backend::Buffer& out, backend::Buffer& in, std::uint64_t scale,
              std::uint64_t shift) const {
    const std::array buffers{&out, &in};
    const std::array parameters{scale, shift};
    device->submit(std::array{backend::Dispatch{program.get(), buffers, parameters, 2}});
  }

  std::uint64_t last_of(backend::Buffer& buffer) const {
    std::uint64_t word = 0;
    device->read(buffer, (size - 1) * sizeof word, std::as_writable_bytes(std::span(&word, 1)));
    return word;
  }

  void expect_to_work() const {
    const auto in = filled(5);
    const auto out = filled(0);
    launch(*out, *in, 3, 1);
    launch(*out, *out, 2, 0);
    const auto fence = device->fence();
    while (!fence->reached()) std::this_thread::yield();
    EXPECT_EQ(last_of(*out), 32U);
  }
};

std::uint64_t resident_bytes() { return process_bytes("VmRSS"); }

using OpenclBackend = Processes;

TEST_F(OpenclBackend, ExplainsAMissingDriver) {
  in_new_process(simulated(), [] {
    const backend::Discovery found = backend::discover_opencl();
    EXPECT_TRUE(found.devices.empty());
    EXPECT_THAT(found.reason, HasSubstr("no driver"));
    EXPECT_THAT(found.remedy, AllOf(HasSubstr("apt install"), HasSubstr("nvidia.icd")));
  });
}

TEST_F(OpenclBackend, ExplainsPoclsUnusableCache) {
  const fs::path pocl = "/etc/OpenCL/vendors/pocl.icd";
  if (!fs::exists(pocl)) GTEST_SKIP() << "PoCL is not installed";
  const Environment broken{{"OCL_ICD_VENDORS", scratch()}, {"POCL_CACHE_DIR", "/dev/null/pocl"}};
  in_new_process(broken, [&] {
    fs::copy(pocl, scratch());
    EXPECT_THAT(backend::discover_opencl().remedy,
                HasSubstr("POCL_CACHE_DIR (now /dev/null/pocl)"));
  });
}

TEST_F(OpenclBackend, LeavesTheListOfDriversWholeForChildProcesses) {
  const std::string drivers = "libpocl.so.2:libabsent.so.1";
  in_new_process({{"OCL_ICD_FILENAMES", drivers}}, [&] {
    intercept_opencl();
    EXPECT_FALSE(backend::discover_opencl().devices.empty());
    EXPECT_EQ(os::environment("OCL_ICD_FILENAMES"), drivers);
  });
}

TEST_F(OpenclBackend, RunsAKernelFromSourceAndFromItsBinary) {
  in_new_process({}, [] {
    Rig rig;
    rig.expect_to_work();
    rig.program = rig.device->load(rig.kernel, rig.program->binary());
    rig.expect_to_work();
    EXPECT_THAT(message_of([&] { rig.device->compile(ir::Kernel{}, "no_such_type x;"); }),
                HasSubstr("no_such_type"));
    const std::uint64_t too_much = rig.device->describe().info.max_buffer_bytes + 1;
    EXPECT_THAT(message_of<OutOfMemory>([&] { rig.device->allocate(too_much); }),
                HasSubstr("at most"));
  });
}

TEST_F(OpenclBackend, ThreadsShareAKernel) {
  in_new_process({}, [] {
    const Rig rig;
    std::array<std::jthread, 8> threads;
    for (std::uint64_t i = 0; i < threads.size(); ++i) {
      threads[i] = std::jthread([&rig, i] {
        const auto total = rig.filled(0);
        for (int round = 0; round < 200; ++round) rig.launch(*total, *total, 1, i);
        EXPECT_EQ(rig.last_of(*total), 200 * i);
      });
    }
  });
}

TEST_F(OpenclBackend, FreedBuffersGoBackToTheSystem) {
  in_new_process({}, [] {
    Rig rig;
    rig.expect_to_work();
    rig.size = mib;
    std::vector<std::unique_ptr<backend::Buffer>> buffers(16);
    for (auto& buffer : buffers) {
      buffer = rig.filled(1);
      rig.launch(*buffer, *buffer, 1, 1);
    }
    rig.device->fence()->wait();
    const std::uint64_t before = resident_bytes();
    buffers.clear();
    if (rig.device->describe().info.unified) {
      EXPECT_LT(resident_bytes(), before - 100 * mib);
    }
  });
}

TEST_F(OpenclBackend, ARefusalIsOutOfMemoryButFailedWorkIsNot) {
  in_new_process({}, [] {
    intercept_opencl();
    const Rig rig;
    const auto buffer = rig.filled(1);
    for (const int status :
         {CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_RESOURCES, CL_OUT_OF_HOST_MEMORY}) {
      fail_opencl("clEnqueueNDRangeKernel", status);
      EXPECT_THAT(message_of<OutOfMemory>([&] { rig.launch(*buffer, *buffer, 1, 1); }),
                  HasSubstr("opencl:0: clEnqueueNDRangeKernel failed with CL_"));
    }
    fail_opencl("clEnqueueNDRangeKernel", 0);
    rig.expect_to_work();

    fail_opencl("clEnqueueReadBuffer", CL_OUT_OF_RESOURCES);
    fail_opencl("clGetEventInfo", CL_OUT_OF_RESOURCES);
    fail_opencl("clWaitForEvents", CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    const auto is_lost = AllOf(HasSubstr("CL_OUT_OF_RESOURCES"), HasSubstr("results are lost"));
    EXPECT_THAT(message_of([&] { rig.last_of(*buffer); }), is_lost);
    EXPECT_THAT(message_of([&] { rig.device->fence()->reached(); }), is_lost);
    EXPECT_THAT(message_of([&] { rig.device->fence()->wait(); }), is_lost);
  });
}

TEST_F(OpenclBackend, LeavesSignalHandlersAlone) {
  in_new_process({{"POCL_CACHE_DIR", scratch() / "pocl"}}, [] {
    const auto handlers = [] {
      std::vector<void (*)(int)> all;
      for (int number = 1; number <= SIGSYS; ++number) {
        struct sigaction action{};
        sigaction(number, nullptr, &action);
        all.push_back(action.sa_handler);
      }
      return all;
    };
    std::signal(SIGINT, [](int) {});
    std::signal(SIGHUP, SIG_IGN);
    const auto before = handlers();
    const Rig rig;
    rig.expect_to_work();
    EXPECT_EQ(handlers(), before);
  });
}

using OpenclRuntime = Processes;

void compute() { EXPECT_EQ(hr::sum(hr::array(values) * 2).item<float>(), 20); }

TEST_F(OpenclRuntime, AForkedChildGetsAnErrorAndNotAHang) {
  in_new_process(on_opencl, [] {
    compute();
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      _exit(message_of(compute).find("fork") == std::string::npos ? 1 : 0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    compute();
  });
}

TEST_F(OpenclRuntime, ASecondProcessCompilesNothingUnlessTheCacheIsDamaged) {
  const auto compiles = [] {
    compute();
    EXPECT_GT(hr::counters().compilations, 0U);
    EXPECT_EQ(hr::counters().disk_cache_hits, 0U);
  };
  const auto loads = [] {
    compute();
    EXPECT_EQ(hr::counters().compilations, 0U);
    EXPECT_GT(hr::counters().disk_cache_hits, 0U);
  };
  in_new_process(on_opencl, compiles);
  in_new_process(with(on_opencl, {{"POCL_CACHE_DIR", scratch() / "pocl"}}), loads);
  in_new_process(on_opencl, [&] {
    for (const fs::directory_entry& entry : fs::directory_iterator(kernel_cache())) {
      fs::resize_file(entry, entry.file_size() / 2);
    }
    compiles();
  });
  in_new_process(on_opencl, loads);
}

Array global;

TEST_F(OpenclRuntime, MainCanReturnWithGlobalArraysAndWorkInFlight) {
  // With a cache of its own that is empty, PoCL is still compiling when main returns.
  const auto cold = [&](const char* name) {
    return with(on_opencl,
                {{"POCL_CACHE_DIR", scratch() / name}, {"HEADROOM_CACHE_DIR", "/dev/null"}});
  };
  const auto start = [] {
    global = hr::exp(hr::array(values));
    hr::eval(global);
    EXPECT_GT(hr::counters().launches, 0U);
  };
  in_new_process(cold("main"), start);
  in_new_process(cold("worker"), [&] { std::thread(start).join(); });
}

}  // namespace
}  // namespace headroom::test
