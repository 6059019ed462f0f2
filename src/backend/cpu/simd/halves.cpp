// Short cuts for float16, on a processor that has instructions to convert it.

#include <cstdint>

#include "backend/cpu/expression.hpp"
#include "backend/cpu/routines.hpp"
#include "backend/cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/halves.cpp"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include <hwy/highway.h>

#include "backend/cpu/simd/polynomials-inl.hpp"
#include "backend/cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace headroom::backend::cpu::HWY_NAMESPACE {
namespace {

using ir::Op;

constexpr int step = lanes_of<float>;
constexpr int halves_in_line = line_bytes / sizeof(Half);

struct Round {
  template <int N>
  HWY_INLINE Floats<N> operator()(Floats<N> x) const {
    HWY_UNROLL(4)
    for (int i = 0; i < N; ++i)
      x.parts[i] = hn::PromoteTo(Tag<float>{}, hn::DemoteTo(HalfTag{}, x.parts[i]));
    return x;
  }
};

void widen(Register lanes, Blocks blocks) {
  const hn::Rebind<std::uint16_t, Tag<float>> narrow;
  for (const auto [begin, end] : blocks) {
    for (std::uint32_t first = begin; first < end; first += step) {
      const auto bits =
          hn::DemoteTo(narrow, hn::LoadU(Tag<std::int32_t>{}, lanes.block<std::int32_t>(first)));
      hn::StoreU(hn::PromoteTo(Tag<float>{}, hn::BitCast(HalfTag{}, bits)), Tag<float>{},
                 lanes.block<float>(first));
    }
  }
}

template <Op Operation>
HWY_INLINE Vector<float> apply(Vector<float> a, Vector<float> b) {
  if constexpr (Operation == Op::add) return hn::Add(a, b);
  if constexpr (Operation == Op::subtract) return hn::Sub(a, b);
  if constexpr (Operation == Op::multiply) return hn::Mul(a, b);
  return hn::Div(a, b);
}

template <Op Operation>
struct RoundResult {
  template <int N>
  HWY_INLINE Floats<N> operator()(Floats<N> a, const Floats<N>& b) const {
    HWY_UNROLL(4)
    for (int i = 0; i < N; ++i) a.parts[i] = apply<Operation>(a.parts[i], b.parts[i]);
    return Round{}(a);
  }
};

struct RoundExpOfDifference {
  template <int N>
  HWY_INLINE Floats<N> operator()(const Floats<N>& a, const Floats<N>& b) const {
    return Round{}(Exp{}(RoundResult<Op::subtract>{}(a, b)));
  }
};

/// A block is a line of halves.
template <Op Operation>
void densewise(Operands operands, const Active& active) {
  const Tag<float> tag;
  const Register left = operands[0];
  const Register right = operands[1];
  const Register result = operands[2];
  for (const auto [begin, end] : active.blocks) {
    for (std::uint32_t first = begin; first < end; first += block_lanes) {
      const auto line_of = [&](Register lanes) HWY_ATTR {
        auto* line = reinterpret_cast<Half*>(lanes.block<std::uint32_t>(first));
        prefetch(line, lanes.ahead);
        return line;
      };
      const Half* a = line_of(left);
      const Half* b = line_of(right);
      Half* to = line_of(result);
      HWY_UNROLL(4)
      for (int i = 0; i < halves_in_line; i += step)
        store_halves(apply<Operation>(load_lanes(tag, a + i), load_lanes(tag, b + i)), to + i);
    }
  }
}

/// From a uniform float to a line of it.
void repeat_densely(Operands operands, const Active&) {
  const Vector<float> value = hn::Set(Tag<float>{}, *operands[0].block<float>(0));
  for (int i = 0; i < halves_in_line; i += step)
    store_halves(value, operands[1].block<Half>(0) + i);
}

Routine dense(Op op) {
  switch (op) {
    case Op::add: return densewise<Op::add>;
    case Op::subtract: return densewise<Op::subtract>;
    case Op::multiply: return densewise<Op::multiply>;
    case Op::divide: return densewise<Op::divide>;
    default: return repeat_densely;
  }
}

using namespace expression;  // NOLINT(google-build-using-namespace)

template <Op Operation>
Fusion with_rounding() {
  return {terms_of<Rounded<Do<Operation, A, B>>, float, float>(),
          bundled<RoundResult<Operation>, float, 0, 1>};
}

void provide(Routines& all) {
  if (!is_native_half<Half>) return;
  all.halves = {bundled<Round, float, 0>, widen, dense};
  using Difference = Cast<float, Rounded<Do<Op::subtract, A, B>>>;
  all.fusions.insert(all.fusions.end(),
                     {with_rounding<Op::add>(),
                      with_rounding<Op::subtract>(),
                      with_rounding<Op::multiply>(),
                      with_rounding<Op::divide>(),
                      {terms_of<Rounded<Do<Op::exp, Difference>>, float, float>(),
                       bundled<RoundExpOfDifference, float, 0, 1>}});
}

}  // namespace
}  // namespace headroom::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
HEADROOM_EXPORT_PROVIDER(provide_halves)
#endif
