// Short cuts for float16, on a processor that has instructions to convert it.

#include <cstdint>

#include "backend/cpu/routines.hpp"
#include "backend/cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/halves.cpp"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include <hwy/highway.h>

#include "backend/cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace headroom::backend::cpu::HWY_NAMESPACE {
namespace {

using ir::Op;

constexpr int step = lanes_of<float>;
constexpr int halves_in_line = line_bytes / sizeof(Half);

void round_to_half(Operands operands, const Active& active) {
  const Register from = operands[0];
  auto* to = operands[1].block<float>(0);
  for (const auto [begin, end] : active.blocks) {
    for (std::uint32_t lane = begin; lane < end; lane += lanes_of<float>) {
      const auto halves = hn::DemoteTo(HalfTag{}, hn::LoadU(Tag<float>{}, from.block<float>(lane)));
      hn::StoreU(hn::PromoteTo(Tag<float>{}, halves), Tag<float>{}, to + lane);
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

void provide(Routines& all) {
  if (is_native_half<Half>) all.halves = {round_to_half, dense};
}

}  // namespace
}  // namespace headroom::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
HEADROOM_EXPORT_PROVIDER(provide_halves)
#endif
