// The CUDA back end on its own, against the simulated driver.

#include <array>
#include <set>
#include <thread>

#include "backend/backend.hpp"
#include "backend/cuda/api.hpp"
#include "base/bytes.hpp"
#include "drivers/kernels.hpp"
#include "drivers/processes.hpp"
#include "drivers/simulated_cuda/control.hpp"
#include "ir/kernel.hpp"

namespace headroom::backend {
namespace {

namespace sim = simulated_cuda;
using test::message_of;
using test::with;
using test::with_groups_of;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::unique_ptr<Backend> first_card() { return std::move(discover_cuda().devices.at(0)); }

std::unique_ptr<Program> three_buffer_kernel(Backend& card) {
  return card.compile(with_groups_of(256),
                      "void headroom_kernel(int* a, int* b, int* c, Words p) {}");
}

void launch(Backend& card, Program& program, Buffer& buffer, std::int64_t groups = 1) {
  const std::array buffers{&buffer, &buffer, &buffer};
  const std::array<std::uint64_t, 1> parameters{};
  card.submit(std::array{Dispatch{&program, buffers, parameters, groups}});
}

/// Uses every method that reaches the driver.
void do_everything(Backend& card) {
  EXPECT_GT(card.free_memory(), 0U);
  const auto buffer = card.allocate(64);
  const std::array<std::uint32_t, 3> sent{1, 2, 3};
  card.write(*buffer, 8, std::as_bytes(std::span(sent)));
  const auto program = card.load(with_groups_of(256), three_buffer_kernel(card)->binary());
  launch(card, *program, *buffer);
  const auto fence = card.fence();
  fence->wait();
  EXPECT_TRUE(fence->reached());
  std::array<std::uint32_t, 2> received{};
  card.read(*buffer, 12, std::as_writable_bytes(std::span(received)));
  EXPECT_THAT(received, ElementsAre(2, 3));
}

void expect_nothing_left() {
  EXPECT_EQ(sim::held(), sim::Held{});
  EXPECT_THAT(sim::misuses(), IsEmpty());
  EXPECT_THAT(sim::context_stack(), testing::AnyOf(IsEmpty(), ElementsAre(0)))
      << "a thread keeps only the first card's";
}

void expect_absent(const std::string& reason, const std::string& remedy) {
  const Discovery found = discover_cuda();
  EXPECT_THAT(found.devices, IsEmpty());
  EXPECT_THAT(found.reason, HasSubstr(reason));
  EXPECT_THAT(found.remedy, HasSubstr(remedy));
}

using CudaDiscovery = test::Processes;

TEST_F(CudaDiscovery, DescribesEachCardWithoutMakingAContext) {
  in_new_process(simulated(), [] {
    sim::install({.cards = {{.model = "Big", .memory_bytes = 80 * gib}, {.integrated = true}}});
    const Discovery found = discover_cuda();
    ASSERT_EQ(found.devices.size(), 2U);
    const DeviceInfo& big = found.devices[0]->describe().info;
    EXPECT_EQ(big.name, "cuda:0");
    EXPECT_EQ(big.model, "Big");
    EXPECT_EQ(big.driver, "CUDA 13.0, NVRTC 13.0");
    EXPECT_EQ(big.memory_bytes, 80 * gib);
    EXPECT_TRUE(big.gpu && big.float64 && !big.unified);
    EXPECT_TRUE(found.devices[1]->describe().info.unified);
    EXPECT_EQ(found.devices[1]->free_memory(), std::nullopt);
    EXPECT_EQ(found.devices[0]->fence(), nullptr);
    expect_nothing_left();
    EXPECT_EQ(found.devices[0]->free_memory(), 80 * gib);
  });
}

TEST_F(CudaDiscovery, ExplainsAMissingDriver) {
  in_new_process(only("no_driver", "nvrtc"), [] { expect_absent("libcuda.so.1", "apt install"); });
}

TEST_F(CudaDiscovery, ExplainsADriverThatDoesNotStart) {
  in_new_process(simulated(), [] {
    sim::fail_every("cuInit", sim::stub_library);
    expect_absent("cuInit failed with CUDA_ERROR_STUB_LIBRARY", "stubs folder");
    sim::fail_every("cuInit", sim::no_device);
    expect_absent("CUDA_ERROR_NO_DEVICE", "CUDA_VISIBLE_DEVICES");
    sim::fail_every("cuInit", 12345);
    expect_absent("CUDA error 12345", "nvidia-smi");
  });
}

TEST_F(CudaDiscovery, ExplainsAMissingNvrtc) {
  in_new_process(only("driver", "no_nvrtc"), [] { expect_absent("libnvrtc.so.13", "CUDA_HOME"); });
}

TEST_F(CudaDiscovery, FindsNvrtcInTheToolkit) {
  for (const std::string variable : {"CUDA_HOME", "CUDA_PATH"}) {
    const auto toolkit = scratch() / variable;
    in_new_process(with(only("driver", "no_nvrtc"), {{variable, toolkit}}), [&] {
      std::filesystem::create_directory(toolkit);
      std::filesystem::create_directory_symlink(libraries("nvrtc"), toolkit / "lib64");
      do_everything(*first_card());
    });
  }
}

TEST_F(CudaDiscovery, RefusesAnNvrtcThatDoesNotSuitTheCardOrTheDriver) {
  in_new_process(simulated(), [] {
    sim::install({.cards = {{.architecture = 120}}, .nvrtc_major = 12});
    expect_absent("NVRTC 12.0 cannot compile for sm_120", "supports sm_120");
    sim::install({.cards = {{.architecture = 61}}});
    expect_absent("NVRTC 13.0 cannot compile for sm_61", "supports sm_61");
    sim::install({.driver_major = 12});
    expect_absent("too new for a CUDA 12 driver", "CUDA 12 or earlier");
  });
}

TEST_F(CudaDiscovery, ACardKeepsItsNumberWhenAnotherIsUnusable) {
  in_new_process(simulated(), [] {
    sim::install({.cards = {{.architecture = 61}, {}}});
    EXPECT_EQ(first_card()->describe().info.name, "cuda:1");
  });
}

TEST_F(CudaDiscovery, SurvivesTheFailureOfEachCall) {
  in_new_process(simulated(), [] {
    for (int n = 1;; ++n) {
      sim::fail_nth_call(n, sim::unknown_error);
      const Discovery found = discover_cuda();
      const auto failed = sim::stop_failing();
      if (!failed) {
        EXPECT_GT(n, 10);
        break;
      }
      // After one NVRTC fails there are others to try.
      EXPECT_EQ(found.devices.empty(), failed->starts_with("cu")) << *failed;
      if (!found.devices.empty()) continue;
      EXPECT_THAT(found.reason, HasSubstr(*failed));
      EXPECT_NE(found.remedy, "");
    }
  });
}

using CudaBackend = test::Processes;

TEST_F(CudaBackend, CompilesForTheCardWithExactArithmetic) {
  in_new_process(simulated(), [] {
    sim::install({.cards = {{.architecture = 90}, {.architecture = 75}}});
    const Discovery found = discover_cuda();
    three_buffer_kernel(*found.devices[0]);
    EXPECT_THAT(sim::last_compiler_options(),
                testing::IsSupersetOf({"--gpu-architecture=sm_90", "--fmad=false", "--ftz=false",
                                       "--prec-div=true", "--prec-sqrt=true"}));
    EXPECT_NE(found.devices[0]->toolchain(), found.devices[1]->toolchain());
    EXPECT_THAT(message_of([&] { found.devices[0]->compile(ir::Kernel{}, "nonsense"); }),
                HasSubstr("simulated error: no kernel"));
  });
}

TEST_F(CudaBackend, PassesTheBuffersAndThenTheParameters) {
  in_new_process(simulated(), [] {
    const auto card = first_card();
    const auto program = three_buffer_kernel(*card);
    const auto a = card->allocate(0);
    const auto b = card->allocate(16);
    const std::array buffers{a.get(), b.get(), a.get()};
    const std::array<std::uint64_t, 2> parameters{42, 43};
    card->submit(std::array{Dispatch{program.get(), buffers, parameters, 7}});
    const sim::Launch seen = sim::last_launch();
    EXPECT_EQ(seen.groups, 7U);
    EXPECT_EQ(seen.group_size, 256U);
    EXPECT_EQ(seen.buffers.at(0), seen.buffers.at(2));
    EXPECT_NE(seen.buffers.at(0), seen.buffers.at(1));
    EXPECT_EQ(seen.first_parameter, 42U);

    launch(*card, *program, *a, 0);
    EXPECT_THAT(message_of([&] { launch(*card, *program, *a, (std::int64_t{1} << 32) + 1); }),
                HasSubstr("4294967297 groups"));
    EXPECT_EQ(sim::calls("cuLaunchKernel"), 1);
  });
}

TEST_F(CudaBackend, AFenceFollowsOnlyTheWorkBeforeIt) {
  in_new_process(simulated(), [] {
    sim::hold_work();
    const auto card = first_card();
    const auto program = three_buffer_kernel(*card);
    const auto buffer = card->allocate(16);
    launch(*card, *program, *buffer);
    const auto first = card->fence();
    launch(*card, *program, *buffer);
    const auto second = card->fence();
    EXPECT_FALSE(first->reached());
    first->wait();
    EXPECT_TRUE(first->reached());
    EXPECT_FALSE(second->reached());
    std::array<std::byte, 1> byte{};
    card->read(*buffer, 0, byte);
    EXPECT_TRUE(second->reached());
  });
}

TEST_F(CudaBackend, EachFailedCallIsNamedLeaksNothingAndCanBeRetried) {
  for (const unsigned code : {sim::out_of_memory, sim::unknown_error}) {
    in_new_process(simulated(), [code] {
      std::set<std::string> reported;
      for (int n = 1;; ++n) {
        auto card = first_card();
        sim::fail_nth_call(n, code);
        std::string message;
        try {
          do_everything(*card);
        } catch (const Error& error) {
          message = error.what();
          EXPECT_EQ(dynamic_cast<const OutOfMemory*>(&error) != nullptr, code == sim::out_of_memory)
              << message;
        }
        const auto failed = sim::stop_failing();
        if (!failed) break;
        if (message.empty()) {
          EXPECT_EQ(*failed, "cuCtxPushCurrent_v2") << "only a destructor may pass over a failure";
        } else {
          EXPECT_THAT(message, testing::StartsWith("cuda:0: " + *failed));
          reported.insert(*failed);
        }
        do_everything(*card);
        card.reset();
        expect_nothing_left();
      }
      EXPECT_THAT(reported, testing::IsSupersetOf({"cuDevicePrimaryCtxRetain", "cuMemAlloc_v2",
                                                   "nvrtcCompileProgram", "cuModuleGetFunction",
                                                   "cuLaunchKernel", "cuEventQuery"}));
    });
  }
}

TEST_F(CudaBackend, ALostContextIsReportedAsSuch) {
  in_new_process(simulated(), [] {
    {
      const auto card = first_card();
      const auto buffer = card->allocate(16);
      const auto fence = card->fence();
      sim::lose_contexts(sim::illegal_address);
      const auto is_clear = AllOf(HasSubstr("CUDA_ERROR_ILLEGAL_ADDRESS"), HasSubstr("restarted"));
      EXPECT_THAT(message_of([&] { fence->reached(); }), is_clear);
      EXPECT_THAT(message_of([&] { fence->wait(); }), is_clear);
      EXPECT_THAT(message_of([&] { card->allocate(16); }), is_clear);
    }
    expect_nothing_left();
  });
}

TEST_F(CudaBackend, LeavesTheProgramsOwnContextCurrent) {
  in_new_process(simulated(), [] {
    sim::install({.cards = {{}, {}}});
    const cuda::DriverApi api{os::Library("libcuda.so.1")};
    cuda::ContextHandle theirs = nullptr;
    api.retain_context(&theirs, 1);
    api.push_context(theirs);
    do_everything(*first_card());
    EXPECT_THAT(sim::context_stack(), ElementsAre(1));
    EXPECT_THAT(sim::misuses(), IsEmpty());
  });
}

TEST_F(CudaBackend, AnyThreadCanUseAnyCard) {
  in_new_process(simulated(), [] {
    sim::install({.cards = {{}, {}}});
    {
      const Discovery found = discover_cuda();
      std::array<std::jthread, 8> threads;
      std::size_t started = 0;
      for (std::jthread& thread : threads) {
        thread = std::jthread([&card = *found.devices[started++ % 2]] {
          for (int round = 0; round < 20; ++round) do_everything(card);
        });
      }
    }
    EXPECT_EQ(sim::calls("cuStreamCreate"), 2);
    expect_nothing_left();
  });
}

}  // namespace
}  // namespace headroom::backend
