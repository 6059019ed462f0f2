// A replay against the same lambda, called directly.

#include <atomic>
#include <thread>

#include "base/bytes.hpp"
#include "support/checks.hpp"
#include "support/memory.hpp"

namespace headroom::test {
namespace {

constexpr std::int64_t n = 1000;

testing::AssertionResult same(const Array& replayed, const Array& called) {
  return matches(replayed, download(called));
}

/// `steps` launches that each add 1.
auto counting(int steps) {
  return [steps](Array x) {
    for (int step = 0; step < steps; ++step) eval(x += 1);
    return x;
  };
}

/// Expressions, reductions, a map, a launch and both kinds of draws, in several command buffers.
std::tuple<Array, Array> a_little_of_everything(Array x, const Array& dt, Generator& gen) {
  const auto kick = [](const Var& at, const Var& by, Rng& rng) {
    return rng.sample(Normal(at, by));
  };
  const auto jitter = [](const Var& i, Buffer all, Rng& rng) {
    all[i] += rng.sample(Uniform(0, 1));
  };
  for (int step = 0; step < 40; ++step) {
    x = x - mean(x) * dt + gen.sample(Normal(0.0F, 1.0F), x.shape());
    eval(x);
    x = map(kick, x, dt, gen);
    launch(x.size(), jitter, x, gen);
  }
  return {x, max(x)};
}

TEST(Replay, EqualsTheCallForAnyNumberOfEncoders) {
  Generator replayed_gen(5);
  Generator called_gen(5);
  Array replayed = array(uniform(n));
  Array called = replayed;
  const Meter meter;
  auto step = record(a_little_of_everything, replayed, 0.1F, replayed_gen);
  EXPECT_EQ(meter.launches() + meter.kernels() + meter.allocations(), 0);
  EXPECT_EQ(replayed_gen.state(), called_gen.state());

  for (int encoders = 1; encoders <= 8; ++encoders) {
    step.set_encoders(encoders);
    for (const float dt : {0.25F, 1.0F / static_cast<float>(encoders)}) {
      Array top;
      Array expected_top;
      std::tie(replayed, top) = step(replayed, dt, replayed_gen);
      std::tie(called, expected_top) = a_little_of_everything(called, full({}, dt), called_gen);
      ASSERT_TRUE(same(replayed, called)) << encoders << " encoders";
      ASSERT_TRUE(same(top, expected_top));
      ASSERT_EQ(replayed_gen.state(), called_gen.state());
    }
  }
}

TEST(Replay, DrawsFromWhicheverGeneratorsItIsGiven) {
  const ForcedChunks chunks(1 << 20, 1 << 20);  // For the kernels that draw four at a time.
  const auto body = [](Generator& one, Generator& other) {
    const Array normals = one.sample(Normal(0.0F, 1.0F), {12, 8});
    Generator own(3);
    return std::tuple(normals + other.sample(Uniform(0, 1), 8) + own.sample(Uniform(0, 1), 8),
                      slice(ravel(transpose(normals)), {1}, {90}, {7}));
  };
  Generator a(1);
  Generator b(2);
  const auto step = record(body, a, b);
  using State = Generator::State;
  for (const State state : {State{9}, State{~0ULL, 0xffff'ffff, 1ULL << 35}, State{7, 3, 1001}}) {
    const auto results_of = [&](const auto& call) {
      Generator one(state);
      Generator other(4);
      return call(one, other);
    };
    const auto [sums, picks] = results_of(step);
    const auto [expected_sums, expected_picks] = results_of(body);
    EXPECT_TRUE(same(sums, expected_sums));
    EXPECT_TRUE(same(picks, expected_picks));
  }
  Generator worn_out(State{.use = 1ULL << 48});
  EXPECT_ERROR(step(worn_out, b), "2^48 uses");
  EXPECT_ERROR(step(a, a), "passed twice");
}

TEST(Replay, DrawsVectors) {
  const auto body = [](const Array& alpha, Generator& gen) {
    return gen.sample(Dirichlet(alpha), 50);
  };
  Generator replayed(1);
  Generator called(1);
  const Array alpha = array({0.5F, 2.0F, 3.0F});
  const auto step = record(body, alpha, replayed);
  for (int run = 0; run < 2; ++run) EXPECT_TRUE(same(step(alpha, replayed), body(alpha, called)));
}

TEST(Replay, WorksInSegmentsAndWindows) {
  const ForcedChunks chunks(100, 256);
  const auto body = [](const Array& x) {
    const Array y = transpose(x) + 1;
    eval(y);
    return y * sum(y, {0});
  };
  const Array x = reshape(arange(600, int32), {20, 30});
  EXPECT_TRUE(same(record(body, x)(x), body(x)));
}

TEST(Replay, LeavesItsInputsAndEarlierResultsAlone) {
  const auto add_one = [](Array x) {
    launch(x.size(), [](const Var& i, Buffer all) { all[i] += 1; }, x);
    return x;
  };
  std::vector<Array> history{filled(4 * n, 0)};
  const auto step = record(add_one, history[0]);
  for (int run = 0; run < 20; ++run) history.push_back(step(history.back()));
  for (int run = 0; run <= 20; ++run) EXPECT_TRUE(is_all(history[run], static_cast<float>(run)));
}

TEST(Replay, ReturnsInputsConstantsRepeatsAndEmptyArrays) {
  const Array outside = ones(2);
  const auto body = [&](const Array& x, const Array& count, const Array& nothing) {
    Array table = array({10.0F, 20.0F});
    launch(2, [](const Var& i, Buffer all) { all[i] += 1; }, table);
    return std::tuple(x, outside, table, table, count, nothing * 2, sum(nothing));
  };
  const auto step = record(body, zeros(2), 0, zeros({0, 3}));
  for (const int run : {1, 2}) {
    const auto [x, constant, table, again, count, nothing, total] =
        step(full(2, 1.5 * run), run, ones({0, 3}));
    EXPECT_TRUE(holds(x, float32, {2}, {1.5 * run, 1.5 * run}));
    EXPECT_TRUE(holds(constant, float32, {2}, {1, 1}));
    EXPECT_TRUE(holds(table, float32, {2}, {11, 21}));
    EXPECT_TRUE(holds(again, float32, {2}, {11, 21}));
    EXPECT_TRUE(holds(count, int64, {}, {run}));
    EXPECT_EQ(nothing.shape(), Shape({0, 3}));
    EXPECT_EQ(total.item<float>(), 0);
  }
}

TEST(Replay, KeepsCapturedArraysAsTheyWere) {
  Array stored = filled(4 * n, 1);
  Array lazy = sum(stored) + stored;
  const auto body = [&](const Array& x) {
    eval(lazy);
    return map([](const Var& at, const Buffer& all) { return at + all[0]; }, x + stored + lazy,
               whole(lazy));
  };
  const auto step = record(body, stored);
  EXPECT_TRUE(is_all(lazy, n + 1));
  lazy = {};
  launch(n, [](const Var& i, Buffer all) { all[i] += 1; }, stored);
  EXPECT_TRUE(is_all(step(stored), 2 + 1 + 2 * (n + 1)));
}

TEST(Replay, AFailureReachesOnlyThatRunsReaders) {
  const std::string first_line = "record_test.cpp:" + std::to_string(__LINE__ + 1);
  const auto look_up = [](const Var& i, const Buffer& table) { return table[i]; };
  const auto body = [&](const Array& first, const Array& second) {
    const Array found = map(look_up, first, whole(ones(3)));
    eval(found);
    return found + map([](const Var& i, const Buffer& table) { return table[i] * 2; }, second,
                       whole(ones(7)));
  };
  const auto step = record(body, 0, 0);
  const std::array results{step(0, 0), step(5, 9), step(2, 6), step(0, 8)};
  EXPECT_EQ(results[0].item<float>(), 3);
  EXPECT_ERROR(results[1].item<float>(), first_line, "index 5");
  EXPECT_EQ(results[2].item<float>(), 3);
  EXPECT_ERROR(results[3].item<float>(), "index 8");
  EXPECT_ERROR(record(counting(1), results[3])(results[3]).item<float>(), "index 8");
  synchronize();
}

TEST(Recording, RefusesWhatCannotBeReplayedAndLeavesNoTrace) {
  const Array x = filled(4 * n, 1);
  Array captured = filled(4 * n, 2);
  Generator gen(1);
  const auto step = record(counting(1), x);
  EXPECT_ERROR(record([](const Array& y) { return y * y.to_vector<float>()[0]; }, x),
               "reading an array", "hr::record");
  EXPECT_ERROR(record([&](const Array& y) { return gen.sample(Normal(y, 1)); }, x), "captured",
               "pass it");
  EXPECT_ERROR(record([](Generator& own) { return full({}, own.state().use); }, gen),
               "Generator::state");
  EXPECT_ERROR(record([&](const Array& y) { return step(y); }, x), "do not nest");
  const auto update_captured = [&](const Array& y) {
    launch(n, [](const Var& i, Buffer all) { all[i] += 1; }, captured);
    return y;
  };
  const Array copy = captured;
  EXPECT_ERROR(record(update_captured, x), "frozen");
  EXPECT_ERROR(record(
                   [](Generator& own) {
                     own = Generator(9);
                     return zeros(1);
                   },
                   gen),
               "assigns");
  EXPECT_ERROR(record([](Array& y, const Array& by) { return y += by; }, x, 1)(x, 0.5), "0.5",
               "int64");
  EXPECT_TRUE(is_all(captured, 2));
  EXPECT_EQ(gen.state().use, 0);

  record([&](const Array& y) { return captured = y + 1; }, x);
  EXPECT_ERROR(captured.to_vector<float>(), "escaped");
  EXPECT_ERROR(sum(captured).item<float>(), "escaped");
  record(
      [&](const Array& number) {
        captured = number + 1;
        return number;
      },
      5);
  EXPECT_ERROR(captured.item<int>(), "escaped");
  EXPECT_ERROR(step(ones(3)), "argument 1", "(3,)", "(1000,)");
  EXPECT_ERROR(step(ones(n, int32)), "int32", "float32");
  EXPECT_ERROR(Recorded<Array(Array)>(step).set_encoders(0), "at least 1");
  EXPECT_ERROR(Recorded<Array(Array)>()(x), "holds nothing");
  EXPECT_TRUE(is_all(step(x), 2));
}

TEST(Recording, PlansFourBuffersForAChainAndThenAsksForNothing) {
  constexpr std::uint64_t bytes = 64 * kib;
  const Meter all;
  Array x = filled(bytes, 0);
  const auto step = record(counting(1000), x);
  EXPECT_EQ(step.peak_bytes(), 4 * bytes);
  for (int run = 0; run < 2; ++run) x = step(x);
  const Meter steady;
  for (int run = 0; run < 3; ++run) x = step(x);
  EXPECT_TRUE(is_all(x, 5000));
  EXPECT_EQ(steady.launches(), 3000);
  EXPECT_EQ(steady.kernels() + steady.allocations(), 0);
  EXPECT_EQ(all.peak(), step.peak_bytes());
}

TEST(Recording, RunsInItsPeakAndNotInLess) {
  const Array x = filled(mib, 0);
  const auto step = record(counting(5), x);
  {
    const OnlyRoomFor room(step.peak_bytes() - mib - 1);
    const Meter meter;
    EXPECT_ERROR(step(x), "replay: out of memory");
    EXPECT_EQ(meter.launches() + meter.allocations(), 0);
  }
  const OnlyRoomFor room(step.peak_bytes() - mib);
  EXPECT_TRUE(is_all(step(x), 5));
}

TEST(Recording, MayGoWithItsInputsAndCapturesWhileWorkIsInFlight) {
  Array result;
  {
    const auto captured = std::make_unique<Array>(filled(4 * n, 1));
    auto step = record([&](const Array& x) { return counting(200)(x + *captured); }, *captured);
    step.set_encoders(3);
    result = step(step(filled(4 * n, 0)));
  }
  clear_cache();
  EXPECT_TRUE(is_all(result, 402));
}

TEST(Recording, ThreadsReplayItWhileItsEncodersChange) {
  auto step = record(counting(150), zeros(n));
  std::atomic<int> running = 2;
  const auto replay = [&](float start) {
    Array x = filled(4 * n, start);
    for (int run = 0; run < 10; ++run) x = step(x);
    EXPECT_TRUE(is_all(x, start + 1500));
    --running;
  };
  const std::jthread one(replay, 0.0F);
  const std::jthread other(replay, 0.5F);
  for (int turn = 0; running > 0; ++turn) {
    step.set_encoders(1 + turn % 5);
    std::this_thread::yield();
  }
}

}  // namespace
}  // namespace headroom::test
