// The transcendental routines, from SLEEF.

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

#include "backend/cpu/simd/lanewise-inl.hpp"
#include "backend/cpu/sleef/blocks.hpp"
#include "backend/cpu/tile.hpp"
#include "ir/evaluate.hpp"

HWY_BEFORE_NAMESPACE();
namespace headroom::backend::cpu::HWY_NAMESPACE {

#if HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX3
constexpr auto find_in_sleef = sleef::avx512;
#elif HWY_ARCH_X86_64 && HWY_TARGET == HWY_AVX2
constexpr auto find_in_sleef = sleef::avx2;
#else
constexpr auto find_in_sleef = sleef::baseline;
#endif

/// SLEEF lets these overflow early, near the top of their range.
constexpr bool overflows_early(ir::Op op) {
  using enum ir::Op;
  return op == exp || op == sinh || op == cosh || op == asinh || op == acosh || op == log1p ||
         op == lgamma || op == pow;
}

template <class T>
HWY_INLINE bool all_finite(const std::array<T, block_lanes>& block) {
  const hn::CappedTag<T, block_lanes> tag;
  bool all = true;
  for (std::size_t lane = 0; lane < block_lanes; lane += hn::Lanes(tag))
    all &= hn::AllTrue(tag, hn::IsFinite(hn::LoadU(tag, &block[lane])));
  return all;
}

template <ir::Op Op, class T, int Arity>
void from_sleef(Operands operands, const Active& active) {
  static const sleef::Function compute = find_in_sleef(Op, dtype_of<T>);
  const Register left = operands[0];
  const Register right = operands[Arity - 1];
  for (const auto [begin, end] : active.blocks) {
    for (std::uint32_t first = begin; first < end; first += block_lanes) {
      const T* a = left.block<T>(first);
      const T* b = right.block<T>(first);
      T* to = operands[Arity].block<T>(first);
      prefetch_block(a, left.ahead);
      prefetch_block(to, active.lead_over(operands[Arity]));
      if constexpr (overflows_early(Op)) {
        std::array<T, block_lanes> result;  // The result's register may be an operand's.
        compute(a, b, result.data(), sizeof result);
        for (std::size_t i = all_finite(result) ? block_lanes : 0; i < block_lanes; ++i) {
          if (!std::isfinite(result[i]))
            result[i] = static_cast<T>(ir::evaluate_transcendental(Op, a[i], b[i]));
        }
        std::memcpy(to, result.data(), sizeof result);
      } else {
        compute(a, b, to, sizeof(T) * block_lanes);
      }
    }
  }
}

inline Routine transcendental(ir::Op op, Dtype type) {
#define CASE(name, arity)                                           \
  case ir::Op::name:                                                \
    return type == float32 ? from_sleef<ir::Op::name, float, arity> \
                           : from_sleef<ir::Op::name, double, arity>;
#define CASE_UNARY(name, ulp) CASE(name, 1)
#define CASE_BINARY(name, ulp) CASE(name, 2)
  switch (op) {
    HEADROOM_SLEEF_UNARY(CASE_UNARY)
    HEADROOM_SLEEF_BINARY(CASE_BINARY)
    default: return nullptr;
  }
}

}  // namespace headroom::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
