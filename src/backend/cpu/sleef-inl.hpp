// The transcendental routines, from SLEEF. Included once for each of Highway's instruction sets.

#if defined(HEADROOM_SLEEF_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEADROOM_SLEEF_INL
#undef HEADROOM_SLEEF_INL
#else
#define HEADROOM_SLEEF_INL
#endif

#include <array>
#include <cmath>
#include <cstring>

#include <hwy/highway.h>

#include "backend/cpu/tile.hpp"
#include "ir/evaluate.hpp"

// sleef.h declares only what the whole file is compiled for, so the names are put together here.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
#define SLEEF_VECTOR_BYTES 64
#define SLEEF_F32(name, ulp) Sleef_##name##f16_##ulp##avx512f
#define SLEEF_F64(name, ulp) Sleef_##name##d8_##ulp##avx512f
#elif HWY_TARGET == HWY_AVX2
#define SLEEF_VECTOR_BYTES 32
#define SLEEF_F32(name, ulp) Sleef_##name##f8_##ulp##avx2
#define SLEEF_F64(name, ulp) Sleef_##name##d4_##ulp##avx2
#else
#define SLEEF_VECTOR_BYTES 16
#define SLEEF_F32(name, ulp) Sleef_##name##f4_##ulp
#define SLEEF_F64(name, ulp) Sleef_##name##d2_##ulp
#endif

// Each function, with its error bound in tenths of a unit in the last place.
// clang-format off
#define SLEEF_UNARY(X)                                                                           \
  X(exp, u10) X(exp2, u10) X(expm1, u10) X(log, u10) X(log2, u10) X(log10, u10) X(log1p, u10)    \
  X(cbrt, u10) X(sin, u10) X(cos, u10) X(tan, u10) X(asin, u10) X(acos, u10) X(atan, u10)        \
  X(sinh, u10) X(cosh, u10) X(tanh, u10) X(asinh, u10) X(acosh, u10) X(atanh, u10)               \
  X(erf, u10) X(erfc, u15) X(lgamma, u10)
#define SLEEF_BINARY(X) X(pow, u10) X(atan2, u10) X(hypot, u05)
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace headroom::backend::cpu::HWY_NAMESPACE {

using Floats = float __attribute__((vector_size(SLEEF_VECTOR_BYTES)));
using Doubles = double __attribute__((vector_size(SLEEF_VECTOR_BYTES)));

extern "C" {
#define DECLARE_UNARY(name, ulp)       \
  Floats SLEEF_F32(name, ulp)(Floats); \
  Doubles SLEEF_F64(name, ulp)(Doubles);
#define DECLARE_BINARY(name, ulp)              \
  Floats SLEEF_F32(name, ulp)(Floats, Floats); \
  Doubles SLEEF_F64(name, ulp)(Doubles, Doubles);
SLEEF_UNARY(DECLARE_UNARY)
SLEEF_BINARY(DECLARE_BINARY)
}

/// SLEEF lets these overflow early, near the top of their range.
constexpr bool overflows_early(ir::Op op) {
  using enum ir::Op;
  return op == sinh || op == cosh || op == asinh || op == acosh || op == log1p || op == lgamma ||
         op == pow;
}

template <ir::Op Op, class T, class Vector>
void mend_overflow(Vector& result, const Vector& a, const Vector& b) {
  for (std::size_t i = 0; overflows_early(Op) && i < sizeof(Vector) / sizeof(T); ++i) {
    if (!std::isfinite(result[i]))
      result[i] = static_cast<T>(ir::evaluate_transcendental(Op, a[i], b[i]));
  }
}

template <ir::Op Op, class T, class Vector, Vector (*F)(Vector)>
void unary_routine(Operands operands, const Active& active) {
  constexpr std::size_t width = sizeof(Vector) / sizeof(T);
  const Register from = operands[0];
  const Register to = operands[1];
  for (const std::uint32_t first : active.blocks) {
    for (std::size_t lane = 0; lane < block_lanes; lane += width) {
      Vector x;
      std::memcpy(&x, from.block<T>(first) + lane, sizeof x);
      from.prefetch<T>(first);
      Vector y = F(x);
      mend_overflow<Op, T>(y, x, x);
      std::memcpy(to.block<T>(first) + lane, &y, sizeof y);
    }
  }
}

template <ir::Op Op, class T, class Vector, Vector (*F)(Vector, Vector)>
void binary_routine(Operands operands, const Active& active) {
  constexpr std::size_t width = sizeof(Vector) / sizeof(T);
  for (const std::uint32_t first : active.blocks) {
    for (std::size_t lane = 0; lane < block_lanes; lane += width) {
      Vector a;
      Vector b;
      std::memcpy(&a, operands[0].block<T>(first) + lane, sizeof a);
      std::memcpy(&b, operands[1].block<T>(first) + lane, sizeof b);
      Vector result = F(a, b);
      mend_overflow<Op, T>(result, a, b);
      std::memcpy(operands[2].block<T>(first) + lane, &result, sizeof result);
    }
  }
}

inline Routine transcendental(ir::Op op, Dtype type) {
#define CASE_UNARY(name, ulp)                                                                 \
  case ir::Op::name:                                                                          \
    return type == float32 ? unary_routine<ir::Op::name, float, Floats, SLEEF_F32(name, ulp)> \
                           : unary_routine<ir::Op::name, double, Doubles, SLEEF_F64(name, ulp)>;
#define CASE_BINARY(name, ulp)                                                                 \
  case ir::Op::name:                                                                           \
    return type == float32 ? binary_routine<ir::Op::name, float, Floats, SLEEF_F32(name, ulp)> \
                           : binary_routine<ir::Op::name, double, Doubles, SLEEF_F64(name, ulp)>;
  switch (op) {
    SLEEF_UNARY(CASE_UNARY)
    SLEEF_BINARY(CASE_BINARY)
    default: return nullptr;
  }
}

}  // namespace headroom::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#undef SLEEF_VECTOR_BYTES
#undef SLEEF_F32
#undef SLEEF_F64
#endif
