// Has the real NVRTC compile a broad sample of generated kernels. The driver is the simulated one,
// so this needs no GPU, and says nothing of what the kernels compute.

#include <array>
#include <vector>

#include "distributions/catalogue.hpp"
#include "drivers/processes.hpp"
#include "drivers/simulated_cuda/control.hpp"
#include "probe/pattern.hpp"
#include "runtime/registry.hpp"
#include "support/devices.hpp"

namespace headroom::test {
namespace {

namespace sim = simulated_cuda;
using Arrays = std::vector<Array>;

constexpr std::array dtypes{bool_,  int8,   int16,  int32,   int64,   uint8,
                            uint16, uint32, uint64, float16, float32, float64};

/// In memory, so that nothing about it is known to the compiler.
Array input(Dtype dtype, const Shape& shape = {1000}) {
  std::int64_t size = 1;
  for (const std::int64_t length : shape) size *= length;
  Array x = reshape(arange(size), shape).astype(dtype);
  eval(x);
  return x;
}

void append(Arrays& all, const Arrays& more) { all.insert(all.end(), more.begin(), more.end()); }

// clang-format off
Arrays for_every_type(const Array& a, const Array& b) {
  return {a + b, a * b, abs(a), maximum(a, b), minimum(a, b), fmax(a, b), fmin(a, b),
          a == b, a != b, a < b, a <= b, a > b, a >= b, a && b, a || b, logical_xor(a, b), !a,
          isnan(a), isinf(a), isfinite(a), where(a, a, b), clip(a, b, a * b), true_divide(a, b)};
}

Arrays for_numbers(const Array& a, const Array& b) {
  return {a - b, -a, +a, a / b, a % b, sign(a), square(a), reciprocal(a), power(a, b),
          floor_divide(a, b), remainder(a, b), floor(a), ceil(a), trunc(a), round(a), signbit(a),
          fma(a, b, a), nan_to_num(a), a + 3};
}

Arrays for_bits(const Array& a, const Array& b) { return {a & b, a | b, a ^ b, ~a}; }

Arrays for_integers(const Array& a, const Array& b) {
  return {a << b, a >> b, gcd(a, b), lcm(a, b)};
}

Arrays for_floats(const Array& a, const Array& b) {
  return {fabs(a), rint(a), sqrt(a), cbrt(a), hypot(a, b), copysign(a, b), nextafter(a, b),
          heaviside(a, b), exp(a), exp2(a), expm1(a), log(a), log2(a), log10(a), log1p(a),
          logaddexp(a, b), logaddexp2(a, b), sin(a), cos(a), tan(a), arcsin(a), arccos(a),
          arctan(a), arctan2(a, b), sinh(a), cosh(a), tanh(a), arcsinh(a), arccosh(a), arctanh(a),
          sinc(a), deg2rad(a), rad2deg(a), erf(a), erfc(a), erfinv(a), lgamma(a),
          ldexp(a, b.astype(int32)), isclose(a, b)};
}

Arrays reductions(const Array& x, const Axes& axes) {
  return {sum(x, axes), prod(x, axes), mean(x, axes), var(x, axes), hr::std(x, axes), min(x, axes),
          max(x, axes), argmin(x, axes), argmax(x, axes), any(x, axes), all(x, axes),
          logsumexp(x, axes)};
}
// clang-format on

void compile_functions(Dtype dtype) {
  SCOPED_TRACE(name(dtype));
  const Array a = input(dtype);
  const Array b = input(dtype);
  Arrays all = for_every_type(a, b);
  if (dtype != bool_) append(all, for_numbers(a, b));
  if (dtype < float16) append(all, for_bits(a, b));
  if (dtype < float16 && dtype != bool_) append(all, for_integers(a, b));
  if (dtype >= float16) append(all, for_floats(a, b));
  eval(all);
}

void compile_casts(Dtype from) {
  SCOPED_TRACE(name(from));
  const Array x = input(from);
  Arrays all;
  for (const Dtype to : dtypes) all.push_back(x.astype(to));
  eval(all);
}

void compile_reductions(Dtype dtype, const Shape& shape) {
  SCOPED_TRACE(name(dtype));
  const Array x = input(dtype, shape);
  for (const Axes& axes : {Axes{0}, Axes{1}, Axes{0, 1}}) eval(reductions(x, axes));
}

void compile_views() {
  const Array x = input(float32, {12, 20, 16});
  eval(transpose(x) + 1, slice(x, {1, 19}, {12, 0}, {2, -3}) * 2, x + input(int8, {20, 1}),
       ravel(transpose(x, {1, 0, 2})) + 1, sum(x, {0, 2}), max(transpose(x), {1}),
       eye(9) + linspace(0, 1, 9));
  // Offsets and counts past 32 bits.
  eval(sum(broadcast_to(input(float32, {3}), {std::int64_t{1} << 32, 3})));
}

void compile_distributions(Dtype dtype) {
  SCOPED_TRACE(name(dtype));
  const Array x = input(dtype);
  Generator generator(1);
  Arrays all;
  for (const Listing& entry : catalogue()) {
    std::vector<Parameter> parameters(entry.example.begin(), entry.example.end());
    parameters.front() = x * 0 + entry.example.front();
    const Distribution distribution = entry.make(parameters);
    all.push_back(generator.sample(distribution));
    if (entry.has_log_prob && dtype == float32) all.push_back(distribution.log_prob(x));
  }
  eval(all);
}

void compile_vector_distributions() {
  const Array shares = input(float32, {3}) / 3;
  const Array x = input(float32, {10, 3});
  Generator generator(1);
  const auto compile = [&](const auto& distribution) {
    eval(generator.sample(distribution, {10}), distribution.log_prob(x));
  };
  compile(Categorical(shares));
  compile(Dirichlet(shares));
  compile(Multinomial(5, shares));
  compile(MultivariateNormal(shares, eye(3)));
}

class Nvrtc : public Processes {
 protected:
  void expect_to_compile(const std::function<void()>& build) {
    Environment environment = only("driver", "driver");
    environment.erase("CUDA_HOME");
    environment.erase("CUDA_PATH");
    in_new_process(with(environment, {{"HEADROOM_DEVICE", "cuda"}}), [&] {
      sim::install({.driver_major = 99});
      build();
      EXPECT_GT(counters().compilations, 0U);
      EXPECT_EQ(sim::calls("nvrtcCompileProgram"), 0) << "that was the simulated NVRTC";
      EXPECT_THAT(sim::misuses(), testing::IsEmpty());
    });
  }
};

TEST_F(Nvrtc, CompilesEveryFunctionInEveryType) {
  expect_to_compile([] {
    for (const Dtype dtype : dtypes) compile_functions(dtype);
    eval(input(int64) < input(uint64));
  });
}

TEST_F(Nvrtc, CompilesEveryCast) {
  expect_to_compile([] {
    for (const Dtype dtype : dtypes) compile_casts(dtype);
  });
}

TEST_F(Nvrtc, CompilesEveryReduction) {
  expect_to_compile([] {
    for (const Dtype dtype : {bool_, int8, uint64, float16, float32, float64}) {
      compile_reductions(dtype, {300, 700});
    }
    compile_reductions(float32, {100'000, 3});
  });
}

TEST_F(Nvrtc, CompilesViews) { expect_to_compile(compile_views); }

TEST_F(Nvrtc, CompilesScansAndSorts) {
  expect_to_compile([] {
    for (const Dtype dtype : {int8, float32, float64}) {
      const Array x = input(dtype, {100'000, 4});
      eval(cumsum(x), cumprod(x, 0), argsort(x, 0));
      for (const std::int64_t length : {100, 4000, 8000})
        eval(sort(input(dtype, {50, length})), argsort(input(dtype, {50, length})));
    }
  });
}

TEST_F(Nvrtc, CompilesTheFormsForLongRows) {
  expect_to_compile([] {
    const ForcedChunks unrolled(1 << 30, 1 << 26);
    for (const Dtype dtype : {float16, float64}) {
      for (const std::int64_t length : {8192, 20'001}) {
        const Array x = input(dtype, {16, length});
        eval(x / max(x, {1}, true), cumsum(x, 1), transpose(x) + 1);
      }
    }
  });
}

TEST_F(Nvrtc, CompilesCountsAndStatistics) {
  expect_to_compile([] {
    const ForcedChunks unrolled(1 << 30, 1 << 26);
    for (const Dtype dtype : {float16, float64}) {
      const Array x = input(dtype, {64, 96});
      eval(var(x, {0}), logsumexp(x), logsumexp(x, {1}), histogram(x, 10, {0, 1}).counts);
      eval(sum(exp(x - max(x))));
    }
    flatnonzero(input(bool_, {64, 96}));
  });
}

TEST_F(Nvrtc, CompilesTheProbesPattern) {
  expect_to_compile([] { const probing::PatternKernels kernels(runtime::default_device()); });
}

TEST_F(Nvrtc, CompilesEveryDistribution) {
  expect_to_compile([] {
    for (const Dtype dtype : {float32, float64}) compile_distributions(dtype);
  });
}

TEST_F(Nvrtc, CompilesTheDistributionsOverVectors) {
  expect_to_compile(compile_vector_distributions);
}

TEST_F(Nvrtc, CompilesTheFormsForHugeArrays) {
  expect_to_compile([] {
    const ForcedChunks chunks(1024, 4096);
    for (const Dtype dtype : dtypes) compile_casts(dtype);
    compile_functions(int32);
    compile_reductions(float32, {64, 96});
    const Array x = input(float32, {64, 96});
    eval(transpose(x) + 1, slice(x, {1, 1}, {60, 90}, {2, 3}) * 2, x + input(int8, {96}));
    const ForcedChunks whole(1 << 20, 1 << 20);
    const Array y = input(float64, {64, 96});
    eval((y - mean(y, {1}, true)) * argmax(y, {1}, true), transpose(y) + 1);
  });
}

}  // namespace
}  // namespace headroom::test
