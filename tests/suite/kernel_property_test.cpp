// Random kernels against plain scalar code, so that the back ends also agree with each other.
// HEADROOM_TEST_SCALE multiplies their number, and HEADROOM_TEST_SEED runs only the one that a
// failure names.

#include <cmath>
#include <cstdlib>
#include <optional>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "support/checks.hpp"
#include "support/dice.hpp"
#include "support/random_kernel.hpp"

namespace headroom::test {
namespace {

using oracle::Stream;
using Results = std::vector<std::uint64_t>;

struct Case {
  RandomKernel kernel;
  Generator::State state;
  std::vector<std::uint32_t> inputs;

  /// A fill has no inputs, so it draws them.
  [[nodiscard]] Results expected(Stream::Call call) const {
    Results results;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      Stream stream(call, state, i);
      results.push_back(
          kernel.compute(call == Stream::Call::fill ? stream.bits() : inputs[i], stream));
    }
    return results;
  }

  Var sample(Rng& rng) const { return kernel.record(rng.bits(), nullptr, rng); }
};

/// The CPU takes 16 lanes at a time, in tiles of 512, and fills four elements from each block if
/// the size allows it. So the sizes lie around those.
void for_cases(std::uint64_t first_seed, int on_cpu, int compiled,
               const std::function<void(const Case&)>& check) {
  auto count = std::ceil(scale() * (compiles_kernels() ? compiled : on_cpu));
  if (const char* seed = std::getenv("HEADROOM_TEST_SEED")) {
    first_seed = std::stoull(seed);
    count = 1;
  }
  for (std::uint64_t seed = first_seed; count-- > 0 && !testing::Test::HasFailure(); ++seed) {
    Dice dice(seed);
    Case each{RandomKernel(seed, exhaustive() ? dice.pick({6, 12, 24}) : 12),
              {seed, seed % 3, dice.pick<std::uint64_t>({0, 0, 3, (1ULL << 34) - 100})},
              std::vector<std::uint32_t>(dice.pick({17, 64, 511, 512, 513, 1100, 2052}))};
    for (std::uint32_t& input : each.inputs)
      input = static_cast<std::uint32_t>(dice.between(0, UINT32_MAX));
    std::optional<ForcedChunks> chunks;
    if (seed % 3 == 0) chunks.emplace(dice.pick({7, 100, 600}), 1 << 15);
    SCOPED_TRACE(fmt::format("HEADROOM_TEST_SEED={}\n{}", seed, each.kernel.listing()));
    EXPECT_NO_THROW(check(each));
  }
}

void expect_agreement(const Array& actual, const Results& expected) {
  const Results results = actual.to_vector<std::uint64_t>();
  ASSERT_EQ(results.size(), expected.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    ASSERT_TRUE(RandomKernel::agree(results[i], expected[i])) << fmt::format(
        "element {} of {} is {:x}, not {:x}", i, results.size(), results[i], expected[i]);
  }
}

TEST(RandomKernels, InMap) {
  for_cases(1'000'000, 400, 3, [](const Case& c) {
    const auto body = [&](const Var& input, const Buffer& table, Rng& rng) {
      return c.kernel.record(input, &table, rng);
    };
    expect_agreement(
        map(body, array(c.inputs), whole(array(RandomKernel::table())), Generator(c.state)),
        c.expected(Stream::Call::kernel));
  });
}

TEST(RandomKernels, InLaunch) {
  for_cases(2'000'000, 200, 2, [](const Case& c) {
    Array cells = array(Results(c.inputs.begin(), c.inputs.end()));
    const auto body = [&](const Var& i, const Buffer& cell, const Buffer& table, Rng& rng) {
      cell[i] = c.kernel.record(cell[i], &table, rng);
    };
    launch(cells.size(), body, cells, array(RandomKernel::table()), Generator(c.state));
    expect_agreement(cells, c.expected(Stream::Call::kernel));
  });
}

TEST(RandomKernels, AsADistribution) {
  for_cases(3'000'000, 300, 2, [](const Case& c) {
    expect_agreement(Generator(c.state).sample(c, c.inputs.size()), c.expected(Stream::Call::fill));
  });
}

TEST(RandomKernels, FusedIntoAReduction) {
  for_cases(4'000'000, 100, 1, [](const Case& c) {
    std::uint64_t total = 0;
    for (const std::uint64_t result : c.expected(Stream::Call::fill)) total += result >> 32;
    const Array draws = Generator(c.state).sample(c, c.inputs.size());
    EXPECT_EQ(sum(draws >> 32).item<std::uint64_t>(), total);
  });
}

}  // namespace
}  // namespace headroom::test
