// Counts heap allocations. It replaces `operator new`, and so is a program of its own.

#include <atomic>
#include <cstdlib>
#include <new>

#include "support/checks.hpp"

namespace {

std::atomic<long> on_any_thread = 0;
thread_local long on_this_thread = 0;

}  // namespace

void* operator new(std::size_t bytes) {
  ++on_any_thread;
  ++on_this_thread;
  if (void* block = std::malloc(bytes)) return block;
  throw std::bad_alloc();
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t /*bytes*/) noexcept { std::free(block); }

namespace headroom::test {
namespace {

/// The least over several replays, since queues grow now and then. A driver's threads allocate as
/// they please, so on a GPU only the caller's count.
long allocations_in_a_replay(int steps, int encoders) {
  const auto body = [&](Array x, const Array& rate, Generator& gen) {
    for (int step = 0; step < steps; ++step) {
      x = x * rate + gen.sample(Normal(x, 1.0F));
      eval(x);
    }
    return std::tuple(x, sum(x));
  };
  Generator gen(1);
  Array x = array(uniform(1024));
  auto step = record(body, x, 0.0F, gen);
  step.set_encoders(encoders);
  const auto count = [] { return compiles_kernels() ? on_this_thread : on_any_thread.load(); };
  long least = std::numeric_limits<long>::max();
  for (int run = 0; run < 6; ++run) {
    const long before = count();
    x = std::get<0>(step(x, -0.5F, gen));
    least = std::min(least, count() - before);
    synchronize();
  }
  return least;
}

TEST(Heap, AReplayAllocatesTheSameForTenLaunchesAsForAThousand) {
  const long for_ten = allocations_in_a_replay(10, 1);
  EXPECT_GT(for_ten, 0);
  EXPECT_LE(for_ten, 32);
  EXPECT_EQ(allocations_in_a_replay(1000, 1), for_ten);
  EXPECT_EQ(allocations_in_a_replay(1000, 4), for_ten);
}

}  // namespace
}  // namespace headroom::test
