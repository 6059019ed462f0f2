#include "codegen/helpers.hpp"

#include <algorithm>
#include <set>
#include <span>
#include <string_view>
#include <utility>

#include "codegen/spelling.hpp"
#include "ir/erf.hpp"
#include "ir/philox.hpp"

namespace headroom::codegen {
namespace {

using ir::Op;

void emit_philox(Writer& out) {
  out.line("typedef struct {{ u32 w0, w1, w2, w3; }} Block;");
  out.open("FUNCTION Block philox(u32 w0, u32 w1, u32 w2, u32 w3, u32 key0, u32 key1)");
  out.verbatim("#pragma unroll\n");
  out.open("for (int n = 0; n < {}; ++n)", ir::philox_rounds);
  out.line("u32 low0, high0, low2, high2;");
  // Most of the counter stays the same through a loop. The compiler moves plain C out of one.
  out.open("if (n < 2)");
  out.line("const u64 first = (u64)w0 * {:#x}u, second = (u64)w2 * {:#x}u;",
           ir::philox_multipliers[0], ir::philox_multipliers[1]);
  out.line(
      "low0 = (u32)first, high0 = (u32)(first >> 32), low2 = (u32)second, high2 = (u32)(second >> "
      "32);");
  out.close();
  out.open("else");
  out.line("multiply_wide(w0, {:#x}u, low0, high0);", ir::philox_multipliers[0]);
  out.line("multiply_wide(w2, {:#x}u, low2, high2);", ir::philox_multipliers[1]);
  out.close();
  out.line("w0 = high2 ^ w1 ^ key0, w1 = low2, w2 = high0 ^ w3 ^ key1, w3 = low0;");
  out.line("key0 += {:#x}u, key1 += {:#x}u;", ir::philox_key_steps[0], ir::philox_key_steps[1]);
  out.close();
  out.line("const Block block = {{w0, w1, w2, w3}};");
  out.line("return block;");
  out.close();
}

/// A quick logarithm has a fixed absolute error, which would swamp its value near u = 1.
constexpr std::string_view box_muller =
    R"(FUNCTION f32 normal_radius(u32 word) {
  const f32 below_one = (f32)(i32)word;
  const f32 series = fma(below_one, fma(below_one, 0x1p-64f, -0x1p-31f), -0x1p-32f);
  const f32 logarithm = quick_log2(fma((f32)word, 0x1p-32f, 0x1p-33f)) * -1.38629436f;
  return quick_sqrt(word >= 0xfe000000u ? series : logarithm);
}
FUNCTION f32 turn_sine(u32 word) { return quick_sin((f32)(i32)word * 1.46291808e-9f); }
#ifdef quick_cos
FUNCTION f32 turn_cosine(u32 word) { return quick_cos((f32)(i32)word * 1.46291808e-9f); }
#else
FUNCTION f32 turn_cosine(u32 word) { return turn_sine(word + 0x40000000u); }
#endif
)";

/// The hardware's estimate, and one step of Newton's method.
///
/// For float16s that step gives the reciprocal a second part, so a row that shares its divisor
/// takes two instructions for each element. They have so few digits that this rounds correctly. The
/// first part falls short, so that both have one sign and zeros and infinities come out right.
constexpr std::string_view ordinary = R"(#ifdef quick_reciprocal
FUNCTION f32 ordinary_divide(f32 a, f32 b) {
  const f32 inverse = quick_reciprocal(b), guess = a * inverse;
  return fma(fma(-guess, b, a), inverse, guess);
}
FUNCTION f32 ordinary_sqrt(f32 x) {
  const f32 inverse = quick_rsqrt(x), guess = x * inverse;
  return fma(fma(-guess, guess, x), 0.5f * inverse, guess);
}
FUNCTION f32 divide_halves(f32 a, f32 b) {
  const f32 high = quick_reciprocal(b) * 0x1.fffffp-1f;
  return fma(a, high, a * (high * fmax(fma(-b, high, 1.0f), 0x1p-30f)));
}
#else
FUNCTION f32 divide_halves(f32 a, f32 b) { return a / b; }
FUNCTION f32 ordinary_divide(f32 a, f32 b) { return a / b; }
FUNCTION f32 ordinary_sqrt(f32 x) { return sqrt(x); }
#endif
FUNCTION f32 ordinary_log(f32 x) { return quick_log2(x) * 0.693147181f; }
)";

/// NVIDIA's division finds the reciprocal afresh each time, and takes a long detour for a tiny
/// dividend. Here the reciprocal has two parts, as for float16s. The result is within 2^-100 before
/// it is rounded to float64, so one that lies on a tie between float32s stays there, and no other
/// comes near one.
constexpr std::string_view shared_division = R"(#ifdef QUICK_F64
FUNCTION f32 divide_by_shared(f32 a, f32 b) {
  const double high = 0x1.ffffffffffffcp-1 / b;
  const double low = high * fmax(fma(-high, (double)b, 1.0), 0x1p-60);
  return (f32)fma((double)a, high, a * low);
}
#else
FUNCTION f32 divide_by_shared(f32 a, f32 b) { return a / b; }
#endif
)";

/// By Horner's rule.
std::string polynomial(std::string_view x, std::span<const float> coefficients) {
  std::string last = literal(float32, to_word(coefficients.back()));
  if (coefficients.size() == 1) return last;
  return fmt::format("fma({}, {}, {})", polynomial(x, coefficients.first(coefficients.size() - 1)),
                     x, last);
}

/// NVIDIA's own chooses each coefficient in turn, which takes longer than both polynomials.
void emit_erf(Writer& out, const Dialect& dialect) {
  out.open("FUNCTION f32 single_erf(f32 x)");
  out.verbatim("#ifdef quick_reciprocal\n");
  out.line("const f32 a = fmin(fabs(x), {}), square = x * x;",
           literal(float32, to_word(ir::erf_fit::end)));
  out.line("const f32 near = fma({}, x, x);", polynomial("square", ir::erf_fit::near));
  out.line("const f32 far = 1.0f - quick_exp2(fma({}, a, -a));", polynomial("a", ir::erf_fit::far));
  out.line(
      "return fabs(x) > 1.0f ? as_f32(bits_of_f32(far) | (bits_of_f32(x) & 0x80000000u)) : near;");
  out.verbatim("#else\n");
  out.line("return erf{}(x);", dialect.float32_suffix);
  out.verbatim("#endif\n");
  out.close();
}

/// Fills an `ir::FailureRecord`, unless another thread has.
constexpr std::string_view report =
    R"(FUNCTION void report(GLOBAL u64* record, u32 check, u64 value, u64 limit) {
  if (compare_swap_u32((GLOBAL u32*)record, 0u, check) == 0) record[1] = value, record[2] = limit;
}
)";

/// Where many threads meet, each pass of a loop would let only one through. NVIDIA's float32
/// instruction takes subnormal numbers for 0, which changes no sum with a term of 2^-100 or more.
void try_native_addition(Writer& out, Dtype type) {
  out.verbatim(fmt::format("#ifdef NATIVE_ADD_{}\n", value_type(type)));
  out.open("if ({})", type == float32 ? "fabs(x) >= 0x1p-100f" : "true");
  out.line("NATIVE_ADD_{}(at, x);", value_type(type));
  out.line("return x;");
  out.close();
  out.verbatim("#endif\n");
}

/// Compares bits, not values, so that a NaN ends the loop too.
void emit_atomic(Writer& out, std::string_view name, Op op, Dtype type) {
  const std::string_view value = value_type(type);
  const std::string_view bits = itemsize(type) == 4 ? "u32" : "u64";
  out.open("FUNCTION {0} {1}(GLOBAL {0}* at, {0} x)", value, name);
  if (op == Op::atomic_add) try_native_addition(out, type);
  out.line("{} seen = 0;", bits);
  out.open("for (;;)");
  out.line("const {} old = {};", value, from_parameter(type, "seen"));
  if (op == Op::atomic_add) {
    out.line("const {} next = old + x;", value);
  } else {
    out.line("const {} next = old {} x || old != old ? old : x;", value,
             op == Op::atomic_min ? '<' : '>');
  }
  out.line("const {0} found = compare_swap_{0}((GLOBAL {0}*)at, seen, {1}(next));", bits,
           is_float(type) ? fmt::format("bits_of_{}", value) : "(u64)");
  out.line("if (found == seen) return old;");
  out.line("seen = found;");
  out.close();
  out.close();
}

}  // namespace

bool is_quick(const ir::Instruction& instruction) {
  const Op op = instruction.op;
  return (op == Op::divide || op == Op::sqrt || op == Op::log) &&
         instruction.immediate == ir::quick;
}

bool has_shared_divisor(const ir::Instruction& instruction) {
  return instruction.op == Op::divide && instruction.immediate == ir::by_shared_divisor;
}

bool is_single_erf(const ir::Instruction& instruction) {
  return instruction.op == Op::erf && instruction.type == float32;
}

bool divides_halves(const ir::Function& function, const ir::Instruction& instruction) {
  return instruction.op == Op::divide && instruction.type == float32 &&
         std::ranges::all_of(instruction.operands(), [&](ir::ValueId operand) {
           const ir::Instruction& source = function.code[operand];
           return source.op == Op::cast && function.type_of(source.operand[0]) == float16;
         });
}

std::string atomic_name(const Dialect& dialect, Op op, Dtype type) {
  const std::string_view native = dialect.native_atomic(op, type);
  return native.empty() ? fmt::format("{}_{}", name(op), value_type(type)) : std::string(native);
}

void emit_helpers(Writer& out, const Dialect& dialect, const ir::Function& function) {
  if (function.has(Op::philox)) emit_philox(out);
  if (function.has(Op::normal_radius) || function.has(Op::turn_sine)) out.verbatim(box_muller);
  const auto is_ordinary = [&](const ir::Instruction& instruction) {
    return is_quick(instruction) || divides_halves(function, instruction);
  };
  if (std::ranges::any_of(function.code, is_ordinary)) out.verbatim(ordinary);
  if (std::ranges::any_of(function.code, has_shared_divisor)) out.verbatim(shared_division);
  if (std::ranges::any_of(function.code, is_single_erf)) emit_erf(out, dialect);
  if (!function.checks.empty()) out.verbatim(report);
  std::set<std::pair<Op, Dtype>> defined;
  for (const ir::Instruction& instruction : function.code) {
    const Op op = instruction.op;
    const Dtype type = instruction.type;
    if (is_atomic(op) && dialect.native_atomic(op, type).empty() &&
        defined.emplace(op, type).second) {
      emit_atomic(out, atomic_name(dialect, op, type), op, type);
    }
  }
}

}  // namespace headroom::codegen
