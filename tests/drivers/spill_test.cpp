// Spilling from a simulated discrete card, which copies but does not compute.

#include "base/bytes.hpp"
#include "drivers/processes.hpp"
#include "drivers/simulated_cuda/control.hpp"
#include "support/memory.hpp"

namespace headroom::test {
namespace {

namespace sim = simulated_cuda;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr std::uint64_t each = 2 * mib;

class CudaSpill : public Processes {
 protected:
  /// With room on the card for two arrays.
  void on_a_small_card(const std::function<void()>& step) {
    in_new_process(with(simulated(), {{"HEADROOM_DEVICE", "cuda"}}), [&] {
      set_memory_limit(each * 11 / 4);
      step();
      EXPECT_THAT(sim::misuses(), IsEmpty());
    });
  }

  static std::uint64_t on_host() { return memory_stats(device("cpu")).live; }
};

TEST_F(CudaSpill, GoesToPinnedMemoryOnTheHostsLedger) {
  on_a_small_card([] {
    std::vector<Array> arrays;
    for (const float value : {0.0F, 1.0F, 2.0F, 3.0F, 4.0F}) arrays.push_back(filled(each, value));
    EXPECT_EQ(memory_stats().spilled, 3 * each);
    EXPECT_EQ(on_host(), 3 * each);
    EXPECT_EQ(sim::held().pins, 3);
    for (int i = 0; i < 5; ++i) {
      eval(arrays[i]);
      EXPECT_TRUE(is_all(arrays[i], static_cast<float>(i)));
    }
    arrays.clear();
    clear_cache();
    EXPECT_EQ(on_host(), 0);
    EXPECT_EQ(sim::held().pins, 0);
    EXPECT_EQ(sim::held().streams, 1);
  });
}

TEST_F(CudaSpill, StaysWithinTheHostsHeadroom) {
  on_a_small_card([] {
    set_memory_limit(each * 3 / 2, device("cpu"));
    const std::vector arrays{filled(each, 0), filled(each, 1), filled(each, 2)};
    EXPECT_THAT(message_of<OutOfMemory>([] { filled(each, 3); }), HasSubstr("on cuda:0"));
    EXPECT_EQ(on_host(), each);
    for (int i = 0; i < 3; ++i) EXPECT_TRUE(is_all(arrays[i], static_cast<float>(i)));
  });
}

TEST_F(CudaSpill, TheHostTakesBackACopyThatIsOnTheCardAgain) {
  on_a_small_card([] {
    set_memory_limit(each * 3 / 2, device("cpu"));
    std::vector arrays{filled(each, 7), filled(each, 1), filled(each, 2)};
    arrays.resize(1);
    eval(arrays[0]);
    EXPECT_EQ(on_host(), each);
    EXPECT_TRUE(is_all(generated(each, 5, device("cpu")), 5));
    EXPECT_EQ(on_host(), 0);
    EXPECT_TRUE(is_all(arrays[0], 7));
  });
}

TEST_F(CudaSpill, ADriverThatWillNotPinCostsOnlySpeed) {
  on_a_small_card([] {
    sim::fail_every("cuMemHostRegister_v2", sim::out_of_memory);
    const std::vector arrays{filled(each, 0), filled(each, 1), filled(each, 2)};
    eval(arrays[0]);
    for (int i = 0; i < 3; ++i) EXPECT_TRUE(is_all(arrays[i], static_cast<float>(i)));
  });
}

TEST_F(CudaSpill, ACopyThatFailsInMidStreamLeaksNothing) {
  on_a_small_card([] {
    const Array large = filled(8 * each, 1);
    sim::fail_every("cuMemcpyHtoDAsync_v2", sim::unknown_error);
    EXPECT_THAT(message_of([&] { eval(sum(large)); }), HasSubstr("cuMemcpyHtoDAsync"));
    sim::stop_failing();
    EXPECT_EQ(memory_stats().live, 0);
    eval(sum(large));
    EXPECT_TRUE(is_all(large, 1));
  });
}

}  // namespace
}  // namespace headroom::test
