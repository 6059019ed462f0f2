// Replays on a simulated card, which reports a graph that is leaked, freed twice or freed too soon.

#include <headroom/headroom.hpp>

#include "drivers/processes.hpp"
#include "drivers/simulated_cuda/control.hpp"

namespace headroom::test {
namespace {

namespace sim = simulated_cuda;
using testing::HasSubstr;

Array chain(Array x) {
  for (int step = 0; step < 200; ++step) eval(x += 1);
  return x;
}

class CudaGraphs : public Processes {
 protected:
  void on_a_card(const std::function<void(const Array&)>& step) {
    in_new_process(with(simulated(), {{"HEADROOM_DEVICE", "cuda"}}), [&] {
      sim::hold_work();
      step(array({1.0F, 2.0F}));
      EXPECT_EQ(sim::held().graphs, 0);
      EXPECT_THAT(sim::misuses(), testing::IsEmpty());
    });
  }
};

TEST_F(CudaGraphs, AreBuiltOnceAndOnlyTheirEndsAreRebound) {
  on_a_card([](Array x) {
    auto step = record(chain, x);
    step.set_encoders(3);
    for (int run = 0; run < 5; ++run) x = step(x);
    EXPECT_EQ(sim::unfinished_launches(), 1000);
    EXPECT_EQ(sim::calls("cuGraphInstantiateWithFlags"), 4);
    EXPECT_EQ(sim::calls("cuGraphLaunch"), 5 * 4);
    EXPECT_EQ(sim::calls("cuGraphExecKernelNodeSetParams"), 4 * 2);
    EXPECT_EQ(sim::calls("cuLaunchKernel"), 0);
  });
}

TEST_F(CudaGraphs, AreReleasedOnceAfterTheirWork) {
  on_a_card([](const Array& x) {
    auto step = record(chain, x);
    for (const int encoders : {2, 2, 1, 4}) {
      step.set_encoders(encoders);
      step(x);
      EXPECT_EQ(sim::held().graphs, 2 * (1 + encoders));
    }
    EXPECT_EQ(sim::calls("cuGraphExecDestroy"), 3 + 2);
  });
}

TEST_F(CudaGraphs, TheHostStaysOnlyAFewReplaysAhead) {
  on_a_card([](Array x) {
    const auto step = record(chain, x);
    for (int run = 0; run < 100; ++run) x = step(x);
    EXPECT_LE(sim::unfinished_launches(), 10 * 200);
  });
}

TEST_F(CudaGraphs, ACallThatFailsIsNamedAndTheNextRunWorks) {
  on_a_card([](const Array& x) {
    auto step = record(chain, x);
    step.set_encoders(4);
    for (const char* function :
         {"cuGraphCreate", "cuGraphAddKernelNode", "cuGraphInstantiateWithFlags", "cuGraphLaunch",
          "cuGraphExecKernelNodeSetParams"}) {
      sim::fail_every(function, sim::unknown_error);
      EXPECT_THAT(message_of([&] { step(x); }), HasSubstr(function));
      sim::stop_failing();
    }
    step(x);
    EXPECT_EQ(sim::unfinished_launches(), 200);
  });
}

}  // namespace
}  // namespace headroom::test
