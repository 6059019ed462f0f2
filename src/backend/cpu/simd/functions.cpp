// The functions that are not exact.

#include <cstdint>

#include "backend/cpu/expression.hpp"
#include "backend/cpu/routines.hpp"
#include "backend/cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/functions.cpp"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include <hwy/highway.h>

#include "backend/cpu/simd/polynomials-inl.hpp"
#include "backend/cpu/simd/sleef-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace headroom::backend::cpu::HWY_NAMESPACE {
namespace {

using ir::Op;

Routine approximate(Op op, Dtype type) {
  if (op == Op::normal_radius) return bundled<NormalRadius, float, 0>;
  if (op == Op::turn_sine) return bundled<TurnSine, float, 0>;
  if (type == float32 && HWY_NATIVE_FMA) {
    if (op == Op::exp) return bundled<Exp, float, 0>;
    if (op == Op::log) return bundled<Log, float, 0>;
    if (op == Op::log1p) return bundled<Log1p, float, 0>;
    if (op == Op::erf) return bundled<Erf, float, 0>;
    if (op == Op::tanh) return bundled<Tanh, float, 0>;
  }
  if (type == float64 && HWY_NATIVE_FMA && op == Op::exp) return bundled<Exp, double, 0>;
  return transcendental(op, type);
}

struct ExpOfDifference {
  template <class Reals>
  HWY_INLINE Reals operator()(const Reals& a, const Reals& b) const {
    return Exp{}(a - b);
  }
};

struct ScaledSine {
  template <int N>
  HWY_INLINE Floats<N> operator()(const Floats<N>& length, const Floats<N>& word) const {
    return length * TurnSine{}(word);
  }
  template <int N>
  HWY_INLINE Floats<N> operator()(const Floats<N>& length, const Floats<N>& word,
                                  const Floats<N>& phase) const {
    return length * TurnSine{}(from_bits(bits(word) + bits(phase)));
  }
};

void provide(Routines& all) {
  using namespace expression;  // NOLINT(google-build-using-namespace)
  using std::uint32_t;
  all.approximate = approximate;
  all.fusions.push_back({terms_of<Do<Op::multiply, A, Do<Op::turn_sine, B>>, float, uint32_t>(),
                         bundled<ScaledSine, float, 0, 1>});
  all.fusions.push_back({terms_of<Do<Op::multiply, A, Do<Op::turn_sine, Do<Op::add, B, C>>>, float,
                                  uint32_t, uint32_t>(),
                         bundled<ScaledSine, float, 0, 1, 2>});
  if (HWY_NATIVE_FMA) {
    all.fusions.push_back({terms_of<Do<Op::exp, Do<Op::subtract, A, B>>, float, float>(),
                           bundled<ExpOfDifference, float, 0, 1>});
    all.fusions.push_back({terms_of<Do<Op::exp, Do<Op::subtract, A, B>>, double, double>(),
                           bundled<ExpOfDifference, double, 0, 1>});
  }
}

}  // namespace
}  // namespace headroom::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
HEADROOM_EXPORT_PROVIDER(provide_functions)
#endif
