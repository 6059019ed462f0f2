// Random expression graphs. HEADROOM_TEST_SCALE multiplies their number, and HEADROOM_TEST_SEED
// runs only the one that a failure names.

#include <cmath>
#include <cstdlib>
#include <string>

#include <fmt/format.h>

#include "base/bytes.hpp"
#include "support/checks.hpp"
#include "support/dice.hpp"
#include "support/memory.hpp"
#include "support/random_program.hpp"
#include "support/surroundings.hpp"

namespace headroom::test {
namespace {

struct Count {
  int on_cpu;
  int compiled;
};

/// Checks programs from `first_seed` on, and stops at the first that fails.
void for_programs(std::uint64_t first_seed, Count count, const Recipe& recipe,
                  const std::function<void(const Program&, Dice&)>& check) {
  auto cases = std::ceil(scale() * (compiles_kernels() ? count.compiled : count.on_cpu));
  if (const char* seed = std::getenv("HEADROOM_TEST_SEED")) {
    first_seed = std::stoull(seed);
    cases = 1;
  }
  for (std::uint64_t seed = first_seed; cases-- > 0 && !testing::Test::HasFailure(); ++seed) {
    const Program program = random_program(seed, recipe);
    SCOPED_TRACE(fmt::format("HEADROOM_TEST_SEED={}\n{}", seed, program.listing()));
    Dice dice(seed);
    EXPECT_NO_THROW(check(program, dice));
  }
}

void expect_oracle(const Program& program, const std::vector<Array>& results) {
  for (std::size_t i = 0; i < results.size(); ++i) {
    const std::size_t step = program.results[i];
    EXPECT_TRUE(matches(results[i], program.steps[step].expected)) << "in v" << step;
  }
}

void in_chunks(Dice& dice, const std::function<void()>& check) {
  const std::int64_t window = dice.pick({3, 7, 16, 64, 100, 257});
  const std::uint64_t segment = dice.pick({16, 64, 256, 4096});
  SCOPED_TRACE(fmt::format("ForcedChunks({}, {})", window, segment));
  const ForcedChunks chunks(window, segment);
  check();
}

void check_fused(const Program& program, Dice& /*dice*/) { expect_oracle(program, program.run()); }

TEST(RandomGraphs, MatchTheOracle) {
  for_programs(1'000'000, {.on_cpu = 3000, .compiled = 4}, {}, check_fused);
}

TEST(RandomGraphs, MatchTheOracleWhenLong) {
  for_programs(2'000'000, {.on_cpu = 100, .compiled = 1},
               {.operations = exhaustive() ? 80 : 20, .max_size = 300}, check_fused);
}

TEST(RandomGraphs, MatchTheOracleWhenLarge) {
  for_programs(3'000'000, {.on_cpu = 60, .compiled = 1}, {.operations = 5, .max_size = 300'000},
               check_fused);
}

TEST(RandomGraphs, MatchTheOracleInTinyChunks) {
  for_programs(4'000'000, {.on_cpu = 1000, .compiled = 2}, {.operations = 8, .max_size = 1100},
               [](const Program& program, Dice& dice) {
                 in_chunks(dice, [&] { check_fused(program, dice); });
               });
}

/// Moves each input to a file, some as Fortran would have written them.
Program reading_files(Program program, const TemporaryFolder& folder, Dice& dice) {
  for (int files = 0; Step & step : program.steps) {
    if (!step.is_input()) continue;
    const auto arrange = [is_fortran = dice.pick({false, true})](const Array& x) {
      return is_fortran ? transpose(x) : x;
    };
    const std::filesystem::path path = folder.path() / std::to_string(++files);
    save(path, arrange(upload(step.expected)));
    step.call = [=](const std::vector<Array>&) { return arrange(load(path)); };
  }
  return program;
}

constexpr Recipe larger_than_memory{.operations = 7, .max_size = 50'000};

TEST(RandomGraphs, MatchTheOracleFromFilesWithLittleRoom) {
  const auto check = [](const Program& original, Dice& dice) {
    const TemporaryFolder folder;
    Program program = reading_files(original, folder, dice);
    for (Step& step : program.steps) step.evaluated = false;
    const ForcedTiles tiles(dice.pick({300, 4000, 1 << 20}));
    const ForcedChunks chunks(dice.pick({1000, 1 << 20}), dice.pick({4 * kib, mib}));
    const OnlyRoomFor limit(192 * kib);
    expect_oracle(program, program.build());
  };
  for_programs(6'000'000, {.on_cpu = 300, .compiled = 2}, larger_than_memory, check);
}

TEST(RandomGraphs, MatchTheOracleWhenSpilled) {
  const SpillFolder folder;
  for_programs(7'000'000, {.on_cpu = 150, .compiled = 1}, larger_than_memory,
               [](const Program& program, Dice& dice) {
                 const RoomFor limit(256 * kib);
                 expect_oracle(program, program.run(dice.pick({false, true})));
               });
}

TEST(RandomGraphs, GiveTheSameBitsFusedStepByStepAndInChunks) {
  const auto check = [](const Program& program, Dice& dice) {
    std::vector<oracle::Tensor> stepwise;
    for (const Array& result : program.run(/*step_by_step=*/true)) {
      stepwise.push_back(download(result));
    }
    const auto expect_stepwise = [&] {
      const std::vector<Array> results = program.run();
      for (std::size_t i = 0; i < results.size(); ++i) {
        EXPECT_TRUE(matches(results[i], stepwise[i])) << "in v" << program.results[i];
      }
    };
    expect_stepwise();
    in_chunks(dice, expect_stepwise);
  };
  for_programs(5'000'000, {.on_cpu = 500, .compiled = 1},
               {.operations = 8, .max_size = 1100, .inexact = true}, check);
}

}  // namespace
}  // namespace headroom::test
