#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <numbers>
#include <random>
#include <span>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "backend/cpu/routines.hpp"
#include "backend/cpu/transfers.hpp"
#include "backend/cpu/workspace.hpp"

namespace headroom::backend::cpu {
namespace {

using ir::Op;

constexpr std::array<std::uint32_t, 7> in_order{0, 1, 2, 3, 4, 5, 6};

/// Over a whole tile. The last register takes the result.
void run(Routine routine, const std::vector<Register>& registers) {
  routine({registers.data(), in_order.data()}, {.blocks = {~std::uint64_t{0}}});
}

template <class T>
bool is_same(T a, T b) {
  return to_word(a) == to_word(b) || (std::isnan(a) && std::isnan(b));
}

/// The greatest error in last places, over some edges and many results of `next()`.
template <class T>
double worst_error(Op op, long double (*exact)(long double), auto next) {
  Workspace workspace;
  const std::vector<Register> registers = workspace.tiles(2);
  const std::span x(registers[0].block<T>(0), tile_lanes);
  const T* y = registers[1].block<T>(0);
  using Limits = std::numeric_limits<T>;
  constexpr T infinity = Limits::infinity();
  constexpr std::array edges{
      T{0}, -T{0}, T{1}, T{-1}, infinity, -infinity, Limits::denorm_min(), Limits::max()};
  double worst = 0;
  for (int tile = 0; tile < 256; ++tile) {
    std::ranges::generate(x, std::ref(next));
    std::ranges::copy(edges, x.begin());
    run(routines().approximate(op, dtype_of<T>), registers);
    for (std::size_t lane = 0; lane < x.size(); ++lane) {
      const long double wanted = exact(x[lane]);
      const auto rounded = static_cast<T>(wanted);
      if (is_same(rounded, y[lane])) continue;
      if (!std::isfinite(y[lane] - rounded) || std::signbit(y[lane]) != std::signbit(rounded))
        return infinity;
      const long double place =
          std::ldexp(1.0L, std::max(std::ilogb(wanted) + 1, Limits::min_exponent) - Limits::digits);
      worst = std::max(worst, static_cast<double>(std::abs(y[lane] - wanted) / place));
    }
  }
  return worst;
}

/// Over floats of every sign and size.
double worst_error(Op op, long double (*exact)(long double)) {
  return worst_error<float>(
      op, exact, [bits = 0U]() mutable { return std::bit_cast<float>(bits += 0x9e37'79b9U); });
}

TEST(CpuRoutines, PolynomialsAreGoodToTheLastPlace) {
  EXPECT_LE(worst_error(Op::exp, expl), 1);
  EXPECT_LE(worst_error(Op::log, logl), 1);
  EXPECT_LE(worst_error(Op::log1p, log1pl), 1);
  // Without a fused multiply-add these are SLEEF's, which reach 1.00000002 and 1.8.
  EXPECT_LE(worst_error(Op::tanh, tanhl), 1.0000001);
  EXPECT_LE(worst_error(Op::erf, erfl), 2);
}

// It takes a short cut where all the neighbours are normal too.
TEST(CpuRoutines, ALogarithmIsAsGoodAmongPositiveNumbers) {
  auto positive = [bits = 0U]() mutable {
    return std::bit_cast<float>((bits += 0x9e37'79b9U) / 2);
  };
  EXPECT_LE(worst_error<float>(Op::log, logl, positive), 1);
}

TEST(CpuRoutines, BoxMullersFactorsAreAccurateUpToTheirEdges) {
  Workspace workspace;
  const std::vector<Register> registers = workspace.tiles(2);
  const std::span words(registers[0].block<std::uint32_t>(0), tile_lanes);
  const float* results = registers[1].block<float>(0);
  // Around each eighth of the range, and where u is the root of 1/2.
  std::vector<std::uint32_t> middles{0xb504'f334};
  for (std::uint32_t eighth = 0; eighth < 8; ++eighth) middles.push_back(eighth << 29);
  for (const std::uint32_t middle : middles) {
    for (const std::uint32_t step : {1U, 1021U, 0x8'0001U}) {
      for (std::uint32_t i = 0; i < words.size(); ++i) words[i] = middle + (i - 512) * step;
      run(routines().approximate(Op::normal_radius, float32), registers);
      for (std::size_t i = 0; i < words.size(); ++i) {
        const double radius = std::sqrt(-2 * std::log((words[i] + 0.5) * 0x1p-32));
        ASSERT_NEAR(results[i], radius, 4e-7 * radius) << words[i];
      }
      run(routines().approximate(Op::turn_sine, float32), registers);
      for (std::size_t i = 0; i < words.size(); ++i)
        ASSERT_NEAR(results[i], std::sin(words[i] * 0x1p-31 * std::numbers::pi), 4e-7) << words[i];
    }
  }
}

TEST(CpuRoutines, AWideExponentialIsGoodToTheLastPlace) {
  std::mt19937_64 random(1);  // NOLINT(cert-msc*)
  EXPECT_LE(worst_error<double>(Op::exp, expl, [&] { return std::bit_cast<double>(random()); }), 1);
  // Near 1, over all that is moderate, where it overflows, and through the subnormal results.
  for (const auto& [low, high] : {std::pair{-1, 1}, {-707, 707}, {705, 711}, {-747, -705}}) {
    std::uniform_real_distribution<double> within(low, high);
    EXPECT_LE(worst_error<double>(Op::exp, expl, [&] { return within(random); }), 1) << low;
  }
  // Neighbours, across the last finite result and the first that is not zero.
  for (const double edge : {709.782712893384, -745.1332191019412}) {
    auto next = [bits = std::bit_cast<std::uint64_t>(edge) - 1000]() mutable {
      return std::bit_cast<double>(bits++);
    };
    EXPECT_LE(worst_error<double>(Op::exp, expl, next), 1) << edge;
  }
}

/// Computes a fusion's terms one instruction at a time.
class Unfused {
 public:
  struct Value {
    Register lanes;
    Dtype type;
  };

  Unfused(std::span<const Term> terms, const std::vector<Register>& operands)
      : terms_(terms), operands_(operands) {}

  Value next() {
    const Term term = terms_.front();
    terms_ = terms_.subspan(1);
    if (term.op == Op::input) return {operands_[term.operand], term.type};
    std::vector<Register> registers;
    Dtype operand{};
    while (registers.size() < arity(term.op)) {
      const Value value = next();
      registers.push_back(value.lanes);
      operand = value.type;
    }
    registers.push_back(workspace_.tile());
    const Dtype type = term.op == Op::cast        ? term.type
                       : is_comparison(term.op)   ? int32
                       : term.op == Op::turn_sine ? float32
                                                  : operand;
    if (term.op == Op::cast && widened(operand) == type) return {registers.front(), type};
    run(is_exact(term.op) ? routines().exact(term.op, operand, type)
                          : routines().approximate(term.op, type),
        registers);
    return {registers.back(), type};
  }

 private:
  static std::size_t arity(Op op) {
    if (op == Op::select || op == Op::fma) return 3;
    return op == Op::cast || op == Op::fabs || op == Op::exp || op == Op::turn_sine ? 1 : 2;
  }

  std::span<const Term> terms_;
  const std::vector<Register>& operands_;
  Workspace workspace_;
};

/// Integers are small enough to shift by. Floats have ties, and a few NaNs.
void fill_at_random(Register lanes, Dtype type, bool is_limit, std::mt19937& random) {
  with_computed_type(type, [&]<class T>(T) {
    for (T& lane : std::span(lanes.block<T>(0), tile_lanes)) {
      lane = static_cast<T>(random() % 32);
      if constexpr (std::floating_point<T>)
        lane = is_limit    ? lane / 7
               : lane == 0 ? std::numeric_limits<T>::quiet_NaN()
                           : (lane - 9) / 7;
    }
  });
}

std::vector<Register> random_operands(const Fusion& fusion, Workspace& workspace,
                                      std::mt19937& random) {
  // A float is cast to an integer between limits, which must be in range themselves.
  const bool has_limits = std::ranges::any_of(
      fusion.terms, [](const Term& term) { return term.op == Op::cast && !is_float(term.type); });
  std::vector<Register> registers;
  for (const Term& term : fusion.terms) {
    if (term.op != Op::input) continue;
    while (registers.size() <= term.operand) registers.push_back(workspace.tile());
    fill_at_random(registers[term.operand], term.type, has_limits && term.operand > 0, random);
  }
  return registers;
}

TEST(CpuRoutines, FusionsGiveTheBitsOfTheirInstructions) {
  std::mt19937 random(1);  // NOLINT(cert-msc*)
  ASSERT_FALSE(routines().fusions.empty());
  for (const Fusion& fusion : routines().fusions) {
    SCOPED_TRACE(&fusion - routines().fusions.data());
    Workspace workspace;
    std::vector<Register> registers = random_operands(fusion, workspace, random);
    Unfused unfused(fusion.terms, registers);
    const Unfused::Value wanted = unfused.next();
    registers.push_back(workspace.tile());
    run(fusion.routine, registers);
    with_computed_type(wanted.type, [&]<class T>(T) {
      for (std::uint32_t lane = 0; lane < tile_lanes; ++lane) {
        const T a = wanted.lanes.lane<T>(lane);
        const T b = registers.back().lane<T>(lane);
        ASSERT_TRUE(is_same(a, b)) << a << " " << b;
      }
    });
  }
}

/// From anywhere in a line, it must store the `wanted` lanes and touch nothing else.
void expect_writes(Writer writer, const std::vector<Register>& operands, Register wanted,
                   Dtype stored) {
  with_stored_type(stored, [&]<class T>(T) {
    for (const int start : {0, 1, 7, 15, 63}) {
      for (const int count : {1, 9, 16, 17, 64, 130, tile_lanes}) {
        alignas(line_bytes) std::array<T, tile_lanes + 2 * line_bytes> memory;
        memory.fill(to_stored<T>(99));
        auto expected = memory;
        for (int lane = 0; lane < count; ++lane)
          expected[start + lane] = to_stored<T>(wanted.lane<Lane<T>>(lane));
        writer({operands.data(), in_order.data()}, count,
               reinterpret_cast<std::byte*>(&memory[start]));
        routines().flush_writes();
        ASSERT_TRUE(std::ranges::equal(memory, expected, is_same<Lane<T>>, to_lane<T>, to_lane<T>))
            << count << " " << name(stored) << " from " << start;
      }
    }
  });
}

TEST(CpuRoutines, WritersStoreWhatTheirRoutinesCompute) {
  std::mt19937 random(1);  // NOLINT(cert-msc*)
  int tested = 0;
  for (const Fusion& fusion : routines().fusions) {
    if (fusion.writers.whole == nullptr) continue;
    SCOPED_TRACE(&fusion - routines().fusions.data());
    Workspace workspace;
    std::vector<Register> registers = random_operands(fusion, workspace, random);
    const Dtype type = fusion.terms.back().type;
    if (++tested % 2 == 0) {
      const Register varying = std::exchange(registers.back(), workspace.uniform());
      routines().transfers(type).gather(varying.data, {block_lanes, 0}, registers.back().data, 0);
    }
    registers.push_back(workspace.tile());
    run(fusion.routine, registers);
    expect_writes(fusion.writers.whole, registers, registers.back(), type);
    if (fusion.writers.halves != nullptr)
      expect_writes(fusion.writers.halves, registers, registers.back(), float16);
  }
  EXPECT_GT(tested, 0);
}

TEST(CpuRoutines, EveryTypeIsWrittenPastTheCache) {
  std::mt19937 random(1);  // NOLINT(cert-msc*)
  for (const Dtype type : {int8, uint8, int16, float16, int32, float32, int64, float64}) {
    Workspace workspace;
    const Register lanes = workspace.tile();
    fill_at_random(lanes, type, false, random);
    expect_writes(routines().transfers(type).write, {lanes}, lanes, type);
  }
}

}  // namespace
}  // namespace headroom::backend::cpu
