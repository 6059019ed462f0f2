// The float32 functions that are too hot for a call to SLEEF on each vector.
// Included once for each of Highway's instruction sets.

#if defined(HEADROOM_POLYNOMIALS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEADROOM_POLYNOMIALS_INL
#undef HEADROOM_POLYNOMIALS_INL
#else
#define HEADROOM_POLYNOMIALS_INL
#endif

#include <cstdint>

#include <hwy/highway.h>

#include "backend/cpu/tile.hpp"

HWY_BEFORE_NAMESPACE();
namespace headroom::backend::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::CappedTag<float, block_lanes>;
using IntTag = hn::RebindToSigned<FloatTag>;
using FloatVector = hn::Vec<FloatTag>;
using IntVector = hn::Vec<IntTag>;

HWY_INLINE FloatVector all(float x) { return hn::Set(FloatTag{}, x); }
HWY_INLINE IntVector all(std::int32_t x) { return hn::Set(IntTag{}, x); }
HWY_INLINE IntVector bits(FloatVector x) { return hn::BitCast(IntTag{}, x); }
HWY_INLINE FloatVector from_bits(IntVector x) { return hn::BitCast(FloatTag{}, x); }

/// Horner's rule, highest power first. The coefficients below are minimax fits.
template <class... Rest>
HWY_INLINE FloatVector polynomial(FloatVector x, float highest, Rest... rest) {
  FloatVector sum = all(highest);
  ((sum = hn::MulAdd(sum, x, all(rest))), ...);
  return sum;
}

/// Within 1 ULP where there is a fused multiply-add. exp(x) = 2^n exp(r), with |r| <= log(2) / 2.
HWY_INLINE FloatVector exponential(FloatVector x) {
  // Beyond these it is 0 or infinite. NaN must get through, and x86 gives the second operand for
  // it.
#if HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
  x = hn::Min(all(89.0F), hn::Max(all(-104.0F), x));
#else
  x = hn::IfThenElse(hn::Lt(x, all(-104.0F)), all(-104.0F), x);
  x = hn::IfThenElse(hn::Gt(x, all(89.0F)), all(89.0F), x);
#endif
  // Adding 1.5 * 2^23 rounds to an integer, and leaves it in the low bits.
  const FloatVector shifted = hn::MulAdd(x, all(1.44269504F), all(0x1.8p23F));
  const FloatVector n = hn::Sub(shifted, all(0x1.8p23F));
  const FloatVector r =
      hn::NegMulAdd(n, all(1.42860677e-6F), hn::NegMulAdd(n, all(0.693145752F), x));
  const FloatVector near_one = polynomial(r, 1.3814465e-03F, 8.368781e-03F, 4.1668393e-02F,
                                          1.666652e-01F, 4.9999994e-01F, 1.0F, 1.0F);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  return FloatVector{_mm512_scalef_ps(near_one.raw, n.raw)};
#else
  // In two factors, since 2^n itself may be out of range.
  const IntVector whole = hn::Sub(bits(shifted), bits(all(0x1.8p23F)));
  const IntVector half = hn::ShiftRight<1>(whole);
  const FloatVector first = from_bits(hn::ShiftLeft<23>(hn::Add(half, all(127))));
  const FloatVector second = from_bits(hn::ShiftLeft<23>(hn::Add(hn::Sub(whole, half), all(127))));
  return hn::Mul(hn::Mul(near_one, first), second);
#endif
}

/// (word + 1/2) / 2^32.
HWY_INLINE FloatVector midpoint(FloatVector word) {
  const hn::RebindToUnsigned<FloatTag> unsigned_tag;
  return hn::MulAdd(hn::ConvertTo(FloatTag{}, hn::BitCast(unsigned_tag, word)), all(0x1p-32F),
                    all(0x1p-33F));
}

/// u = 2^e (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
HWY_INLINE FloatVector normal_radius(FloatVector word) {
  const IntVector u = bits(midpoint(word));
  const IntVector e = hn::ShiftRight<23>(hn::Sub(u, bits(all(0.70710678F))));
  FloatVector f = hn::Sub(from_bits(hn::Sub(u, hn::ShiftLeft<23>(e))), all(1.0F));
  // Near 1, u has rounded away the bits that matter, but its complement has them.
  f = hn::IfThenElse(hn::RebindMask(FloatTag{}, hn::Eq(e, all(0))),
                     hn::Neg(midpoint(hn::Not(word))), f);
  const FloatVector of_fraction =
      hn::Mul(f, polynomial(f, 2.0757167e-01F, -3.2676187e-01F, 3.4424892e-01F, -3.9768484e-01F,
                            4.994312e-01F, -6.6671216e-01F, 1.0000069e+00F, -1.9999999e+00F));
  return hn::Sqrt(hn::MulAdd(hn::ConvertTo(FloatTag{}, e), all(-1.38629436F), of_fraction));
}

HWY_INLINE FloatVector turn_sine(FloatVector word) {
  // Angles beyond a quarter turn are reflected, which in integers is exact.
  const IntVector angle = bits(word);
  const IntVector beyond = hn::Xor(angle, hn::Add(angle, angle));
  const IntVector folded =
      hn::IfThenElse(hn::Lt(beyond, all(0)), hn::Sub(all(INT32_MIN), angle), angle);
  const FloatVector x = hn::Mul(hn::ConvertTo(FloatTag{}, folded), all(0x1p-30F));
  return hn::Mul(x, polynomial(hn::Mul(x, x), 1.5167853e-04F, -4.6741576e-03F, 7.968993e-02F,
                               -6.459638e-01F, 1.5707964e+00F));
}

/// The routine for one of the above, which take and give 32 bits.
template <FloatVector (*F)(FloatVector)>
void inlined(Operands operands, const Active& active) {
  const Register from = operands[0];
  const Register to = operands[1];
  const auto compute = [](const float* in, float* out) HWY_ATTR {
    for (std::size_t lane = 0; lane < block_lanes; lane += hn::Lanes(FloatTag{}))
      hn::StoreU(F(hn::LoadU(FloatTag{}, in + lane)), FloatTag{}, out + lane);
  };
  if (active.blocks.size() < tile_blocks || from.spread == 0) {
    for (const std::uint32_t first : active.blocks)
      compute(from.block<float>(first), to.block<float>(first));
    return;
  }
  // A whole tile needs no list of blocks, and several of its long chains can be under way at once.
  const Register in{from.data, ~0U, from.ahead};
  const Register out{to.data};
#pragma GCC unroll 4
  for (std::uint32_t first = 0; first < tile_lanes; first += block_lanes) {
    in.prefetch<float>(first);
    compute(in.block<float>(first), out.block<float>(first));
  }
}

}  // namespace headroom::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
