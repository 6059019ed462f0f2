// What cannot work in a kernel says why, and leaves the library usable.
// tests/diagnostics has the mistakes that do not compile.

#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "distributions/catalogue.hpp"
#include "support/checks.hpp"

namespace headroom::test {
namespace {

std::string place(int line) { return fmt::format("kernel_errors_test.cpp:{}", line); }

Array three() { return array<float>({1, 2, 3}); }

/// Records `body`, and runs nothing.
void record(const std::function<void(Var)>& body) {
  map(
      [&](const Var& x) {
        body(x);
        return x;
      },
      three());
}

constexpr int look_up_line = __LINE__ + 2;
Array look_up(const std::vector<std::int64_t>& indices, const Array& table = three()) {
  return map([](const Var& i, const Buffer& b) { return b[i]; }, array(indices), whole(table));
}

/// A kernel is recorded and run as if nothing had happened.
class KernelErrors : public testing::Test {
 protected:
  void TearDown() override {
    EXPECT_TRUE(holds(look_up({2, 0}), float32, {2}, {3, 1}));
    EXPECT_NO_THROW(synchronize());
  }
};

TEST_F(KernelErrors, AssigningAHigherKind) {
  EXPECT_ERROR(record([](const Var&) {
                 Var s = 0;
                 s += 0.5F;
               }),
               "float32", "int64", "Var s = 0.0f");
  EXPECT_ERROR(record([](const Var& x) {
                 Var b = false;
                 b = x.astype(int8);
               }),
               "int8", "bool");
  EXPECT_ERROR(record([](const Var&) { Var(300, uint8); }), "300", "uint8");
  EXPECT_ERROR(record([](const Var& x) { local(1, int32)[0] = x; }), place(__LINE__), "astype");
  EXPECT_ERROR(record([](const Var& x) { x + 1 = x; }), "temporary", "buffer[i]");
}

TEST_F(KernelErrors, AVarThatEscapedItsKernel) {
  std::optional<Var> kept;
  std::optional<Buffer> buffer;
  record([&](const Var& x) {
    kept.emplace(x);
    buffer = local(1);
  });
  EXPECT_ERROR(record([&](const Var& x) { x + *kept; }), "Var escaped", "kernel", "arrays");
  EXPECT_ERROR(record([&](const Var&) { (*buffer)[0]; }), "Buffer escaped", "kernel");
  EXPECT_ERROR(*kept + 1, "outside a kernel", "hr::map");
  EXPECT_ERROR(Var(1), "outside a kernel");
}

TEST_F(KernelErrors, AVarThatEscapedItsBranchOrLoop) {
  std::optional<Var> kept;
  const auto keep = [&] { kept.emplace(1); };
  const auto use = [&] { *kept + 1; };
  const int line = __LINE__;
  const auto after_branch = [&](const Var& x) { when(x > 0, keep), use(); };
  const auto in_other_branch = [&](const Var& x) { when(x > 0, keep, use); };
  const auto after_loop = [&](const Var&) { loop(2, keep), use(); };
  EXPECT_ERROR(record(after_branch), "escaped from the branch", place(line + 1), "Make it before");
  EXPECT_ERROR(record(in_other_branch), "escaped from the branch", place(line + 2));
  EXPECT_ERROR(record(after_loop), "escaped from the loop", place(line + 3));
}

TEST_F(KernelErrors, AnArrayOrGeneratorThatWasNotPassed) {
  const Array outside = three();
  Generator gen(1);
  EXPECT_ERROR(record([&](const Var& x) { x + outside; }), "without being passed", "hr::whole");
  EXPECT_ERROR(record([&](Var x) { x = local(1).get(0, outside); }), "without being passed");
  EXPECT_ERROR(record([&](const Var& x) { static_cast<void>(Normal(outside).log_prob(x)); }),
               "without being passed");
  EXPECT_ERROR(
      map([](const Normal& law, Rng& rng) { return rng.sample(law); }, Normal(outside), gen),
      "without being passed");
  EXPECT_ERROR(record([&](const Var& x) { gen.sample(Normal(x)); }), "inside a kernel",
               "pass the Generator", "rng.sample");
  EXPECT_ERROR(record([&](const Var&) { gen.sample(Dirichlet({1, 2})); }), "inside a kernel");
  EXPECT_ERROR(record([](const Var&) { look_up({0}); }), "map", "inside a kernel");
  EXPECT_EQ(gen.state().use, 0U);
}

TEST_F(KernelErrors, AHostLoopThatUnrollsTooFar) {
  const auto endless = [](Var x) {
    for (;;) x = sin(x);
  };
  EXPECT_ERROR(record(endless), "32768 instructions", "unrolled", "hr::loop");
  const auto only_copies = [](Var x) {
    for (;;) x = Var(x);
  };
  EXPECT_ERROR(record(only_copies), "hr::loop");
}

TEST_F(KernelErrors, MisusedControlFlowAndBuffers) {
  EXPECT_ERROR(record([](const Var& x) { break_if(x > 0); }), place(__LINE__), "hr::when");
  EXPECT_ERROR(record([](const Var& x) { loop(x, [] {}); }), place(__LINE__), "float32", "astype");
  EXPECT_ERROR(record([](const Var& x) { local(2)[x]; }), place(__LINE__), "float32", "astype");
  EXPECT_ERROR(record([](const Var&) { local(2)(0, 0); }), "2 indices", "1 axes");
  EXPECT_ERROR(record([](const Var&) { static_cast<void>(local(2).shape(1)); }), "shape", "1");
  EXPECT_ERROR(record([](const Var&) { local(0); }), place(__LINE__), "at least 1");
  EXPECT_ERROR(record([](const Var&) { local(4096), local(1); }), "16384 bytes");
  EXPECT_ERROR(record([](const Var&) { atomic_add(local(1, int8), 0, 1); }), "int8", "32- or 64");
  EXPECT_ERROR(launch(-1, [](const Var&) {}), "launch", "-1");
  EXPECT_ERROR(map([](const Var& a, const Var&) { return a; }, three(), ones(2)), "(3,)", "(2,)");
  EXPECT_ERROR(map([](const Var& a) { return a; }, Array()), "Array");
}

TEST_F(KernelErrors, AStoreThatWouldBeLost) {
  const int line = __LINE__ + 1;
  const auto store = [](const Var& i, const Buffer& b, const auto&...) { b[i] = 0; };
  const Array constant = three();
  Array x = three();
  EXPECT_ERROR(launch(3, store, constant), place(line), "const");
  EXPECT_ERROR(launch(3, store, x * 2), "temporary");
  EXPECT_ERROR(launch(3, store, whole(x)), "hr::whole", "read-only");
  EXPECT_ERROR(launch(3, store, x, x), "passed twice");
  EXPECT_ERROR(map([](const Buffer& b) { return atomic_add(b, 0, 1); }, whole(x)), "read-only");
  EXPECT_TRUE(holds(x, float32, {3}, {1, 2, 3}));
}

TEST_F(KernelErrors, AnArrayTooLargeToIndexWhole) {
  const ForcedChunks chunks(100, 256);
  EXPECT_THROW(look_up({0}, zeros(65)), OutOfMemory);
  EXPECT_ERROR(look_up({0}, zeros(65)), "one buffer", "256", "slices");
}

TEST_F(KernelErrors, AnExceptionInTheLambdaChangesNothing) {
  Array x = three();
  Generator gen(1);
  const auto throws = [](const Var& i, const Buffer& b, Rng& rng) {
    b[i] = rng.sample(Normal());
    loop(2, [&] { when(i > 0, [] { throw std::logic_error("mine"); }); });
  };
  EXPECT_THROW(launch(3, throws, x, gen), std::logic_error);
  EXPECT_TRUE(holds(x, float32, {3}, {1, 2, 3}));
  EXPECT_EQ(gen.state().use, 0U);
  EXPECT_ERROR(Var(1), "outside a kernel");

  const auto swallows = [](const Var& v) {
    EXPECT_THROW(when(v > 0, [] { throw std::logic_error("mine"); }), std::logic_error);
  };
  EXPECT_ERROR(record(swallows), "half recorded");
}

TEST_F(KernelErrors, AnIndexOutOfRange) {
  for (const std::int64_t index :
       {std::int64_t{3}, std::int64_t{-1}, INT64_C(1) << 32, INT64_MIN}) {
    const Array y = look_up({0, index, 1});
    EXPECT_THROW(download(y), KernelError);
    EXPECT_ERROR(y.to_vector<float>(), place(look_up_line), fmt::format("index {} ", index),
                 "size 3", "buffer.get");
  }
  EXPECT_ERROR(look_up({0}, zeros(0)).item<float>(), "index 0", "size 0");
}

TEST_F(KernelErrors, AnIndexPastItsAxisThoughInsideTheArray) {
  const auto read = [](const Var& j, const Buffer& b) { return b(0, j); };
  EXPECT_ERROR(map(read, array({3}), whole(array({0, 1, 2, 3, 4, 5}, {2, 3}))).item<int>(),
               "index 3", "axis 1", "size 3");
}

TEST_F(KernelErrors, AStoreOutOfRangeTouchesNoMemory) {
  const Array before = three();
  Array x = three();
  const Array after = three();
  launch(1 << 20, [](const Var& i, const Buffer& b) { b[i] = -1; }, x);
  EXPECT_ERROR(x.to_vector<float>(), "out of range", "size 3");
  EXPECT_TRUE(holds(before, float32, {3}, {1, 2, 3}));
  EXPECT_TRUE(holds(after, float32, {3}, {1, 2, 3}));
}

TEST_F(KernelErrors, AFailedElementStopsEvenDeepInALongLoop) {
  // Only element 700 never leaves by itself. By then the CPU has moved its lane several times.
  const auto body = [](const Var& start, const Buffer& table) {
    Var step = 0;
    Var total = 0.0F;
    loop_while([&] { return step < start % 61 || start == 700; },
               [&] { when(++step % 2 == 0, [&] { total += exp(table[step]); }); });
    return total;
  };
  EXPECT_ERROR(map(body, arange(2000), whole(array(uniform(99)))).to_vector<float>(), "index 100 ",
               "size 99");
}

TEST_F(KernelErrors, AFailureReachesDependantsOrElseSynchronizeOnce) {
  const Array failed = look_up({5});
  eval(failed);
  const Array dependant = look_up({0}, failed);
  EXPECT_ERROR(dependant.item<float>(), "index 5");
  EXPECT_NO_THROW(synchronize());

  eval(look_up({6}));
  EXPECT_TRUE(holds(look_up({1}), float32, {1}, {2}));
  EXPECT_ERROR(synchronize(), "index 6");
}

TEST_F(KernelErrors, AnInvalidParameter) {
  EXPECT_ERROR(Normal(0, -1), "Normal", "sd is -1", "at least 0");
  Generator gen(1);
  const int line = __LINE__ + 1;
  const auto draw = [](const Var& p, Rng& rng) { return rng.sample(Geometric(p)); };
  EXPECT_ERROR(map(draw, array({0.5F, nan}), gen).to_vector<int>(), place(line), "p is nan");
  EXPECT_ERROR(sum(gen.sample(Normal(0, array({1.0F, -2.5F})), {64, 2})).item<float>(),
               "sd is -2.5");
}

/// While it lives, the default device says that it has no float64, as many GPUs do.
class SimulatedLackOfFloat64 {
 public:
  SimulatedLackOfFloat64() = default;
  SimulatedLackOfFloat64(const SimulatedLackOfFloat64&) = delete;
  SimulatedLackOfFloat64& operator=(const SimulatedLackOfFloat64&) = delete;
  ~SimulatedLackOfFloat64() { has_it_ = had_it_; }

 private:
  bool& has_it_ = const_cast<DeviceInfo&>(default_device().info()).float64;
  bool had_it_ = std::exchange(has_it_, false);
};

TEST_F(KernelErrors, Float64OnADeviceWithoutIt) {
  const SimulatedLackOfFloat64 lack;
  Generator gen(1);
  const auto widens = [](const Var& x) { return (x.astype(float64) / 3).astype(float32); };
  EXPECT_ERROR(map(widens, three()), "map", "has no float64", "use float32");
  EXPECT_ERROR(launch(1, [](const Var& i) { local(1, float64)[i] = 1; }), "has no float64");
  EXPECT_ERROR(gen.sample(Normal(), 3, float64), "sample", "has no float64");
  EXPECT_ERROR(gen.sample(Dirichlet({1, 2}), 3, float64), "has no float64");
  EXPECT_EQ(gen.state().use, 0U);
  // C++'s doubles are only host numbers.
  EXPECT_NO_THROW(map([](const Var& x, const Var& y) { return x * 0.1 + sqrt(y); }, three(), 0.2));
  for (const Listing& entry : catalogue()) {
    const std::vector<Parameter> numbers(entry.example.begin(), entry.example.end());
    EXPECT_NO_THROW(gen.sample(entry.make(numbers), 3)) << entry.name;
  }
}

}  // namespace
}  // namespace headroom::test
