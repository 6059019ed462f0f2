// The divisions that no vector has an instruction for. Each gives the exact instruction's bits, and
// falls back on that where an operand is extreme.

#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>

#include "backend/cpu/routines.hpp"
#include "backend/cpu/simd/targets.hpp"
#include "base/word.hpp"
#include "ir/arithmetic.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/division.cpp"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include <hwy/highway.h>

#include "backend/cpu/simd/lanewise-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace headroom::backend::cpu::HWY_NAMESPACE {
namespace {

using ir::Op;

/// A quotient of doubles that hold integers never rounds up to a whole number.
template <Op Operation>
struct DivideAsDoubles {
  /// A 64-bit integer below this is the low bits of the sum with it.
  static constexpr double base = 0x1p52;

  template <class T>
  T operator()(T a, T b) const {
    const double quotient = std::trunc(to_double(a) / to_double(b));
    const double result =
        Operation == Op::divide ? quotient : to_double(a) - quotient * to_double(b);
    if constexpr (sizeof(T) == 4) {
      return static_cast<T>(result);
    } else {
      return std::bit_cast<T>(result + base) - std::bit_cast<T>(base);
    }
  }

  template <class T>
  static double to_double(T x) {
    if constexpr (sizeof(T) == 4) {
      return x;
    } else {
      return std::bit_cast<double>(x | std::bit_cast<T>(base)) - base;
    }
  }
};

/// Whether every 64-bit lane of these blocks is from 0 to below 2^52.
bool all_fit_doubles(Register lanes, Blocks blocks) {
  const hn::CappedTag<std::uint64_t, block_lanes> tag;
  auto bits = hn::Zero(tag);
  for (const auto [begin, end] : blocks) {
    for (std::uint32_t lane = begin; lane < end; lane += std::uint32_t{hn::MaxLanes(tag)})
      bits = hn::Or(bits, hn::LoadU(tag, lanes.block<std::uint64_t>(lane)));
    if (lanes.spread == 0) break;
  }
  return hn::AllTrue(tag, hn::Eq(hn::ShiftRight<52>(bits), hn::Zero(tag)));
}

template <Op Operation, class T>
void divide_integers(Operands operands, const Active& active) {
  if (sizeof(T) == 4 ||
      (all_fit_doubles(operands[0], active.blocks) && all_fit_doubles(operands[1], active.blocks)))
    return lanewise<DivideAsDoubles<Operation>, T, T, T>(operands, active);
  lanewise<ir::Exact<Operation>, T, T, T>(operands, active);
}

/// The rounded quotient may be one too many, and either way the fused step is exact.
struct ShortRemainder {
  template <class T>
  T operator()(T a, T b) const {
    const T dividend = std::fabs(a);
    const T divisor = std::fabs(b);
    const T rest = std::fma(-std::trunc(dividend / divisor), divisor, dividend);
    return std::copysign(rest < 0 ? rest + divisor : rest, a);
  }
};

/// Whether the divisor is finite, and a float holds each whole number near the quotient.
struct IsShortDivision {
  template <class T>
  bool operator()(T a, T b) const {
    using Limits = std::numeric_limits<T>;
    return std::fabs(a) * Limits::epsilon() < std::fabs(b) && std::fabs(b) <= Limits::max();
  }
};

template <class T>
void float_remainder(Operands operands, const Active& active) {
  Mask is_short;
  is_short.fill(0xffff);
  lanewise_test<IsShortDivision, T, T>(operands, active, is_short);
  Active quick = active;
  Active slow = active;
  for (std::size_t block = 0; block < is_short.size(); ++block)
    (is_short[block] == 0xffff ? slow : quick).blocks.bits &= ~(std::uint64_t{1} << block);
  lanewise<ShortRemainder, T, T, T>(operands, quick);
  lanewise<ir::Exact<Op::fmod>, T, T, T>(operands, slow);
}

Routine division(Op op, Dtype type) {
  return with_computed_type(type, [&]<class T>(T) -> Routine {
    if constexpr (std::integral<T>) {
      if (op == Op::divide) return divide_integers<Op::divide, T>;
      return op == Op::remainder ? divide_integers<Op::remainder, T> : nullptr;
    } else {
      return op == Op::fmod && HWY_NATIVE_FMA ? float_remainder<T> : nullptr;
    }
  });
}

void provide(Routines& all) { all.division = division; }

}  // namespace
}  // namespace headroom::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
HEADROOM_EXPORT_PROVIDER(provide_division)
#endif
