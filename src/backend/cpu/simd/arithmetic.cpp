// The exact instructions, one at a time.

#include <array>
#include <cmath>
#include <concepts>
#include <cstdint>

#include "backend/cpu/routines.hpp"
#include "backend/cpu/simd/targets.hpp"
#include "base/word.hpp"
#include "ir/arithmetic.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/arithmetic.cpp"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include <hwy/highway.h>

#include "backend/cpu/simd/lanewise-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace headroom::backend::cpu::HWY_NAMESPACE {
namespace {

using ir::Op;
using std::int32_t;
using std::int64_t;

struct Select {
  template <class T>
  T operator()(std::integral auto condition, T a, T b) const {
    return condition != 0 ? a : b;
  }
};

template <class Stored>
struct Narrow {
  Lane<Stored> operator()(Lane<Stored> x) const { return to_lane(to_stored<Stored>(x)); }
};

struct ThroughInt32 {
  template <class T>
  int32_t operator()(T x) const {
    return static_cast<int32_t>(x);
  }
};

/// Whether every lane of these blocks is in the range of an int32.
template <class T>
bool all_small(Register lanes, Blocks blocks) {
  const hn::CappedTag<T, block_lanes> tag;
  auto large = hn::Zero(tag);
  for (const auto [begin, end] : blocks) {
    for (std::uint32_t lane = begin; lane < end; lane += std::uint32_t{hn::MaxLanes(tag)}) {
      const auto x = hn::LoadU(tag, lanes.block<T>(lane));
      if constexpr (std::integral<T>) {
        large = hn::Or(large, hn::Add(x, hn::Set(tag, T{1} << 31)));
      } else {
        large =
            hn::Or(large, hn::VecFromMask(tag, hn::Not(hn::Lt(hn::Abs(x), hn::Set(tag, 0x1p31F)))));
      }
    }
  }
  const hn::RebindToUnsigned<decltype(tag)> bits;
  const auto upper = hn::ShiftRight<4 * sizeof(T)>(hn::BitCast(bits, large));
  return hn::AllTrue(bits, hn::Eq(upper, hn::Zero(bits)));
}

/// Before AVX-512, x86 converts between floats and int64 one lane at a time. But most are small.
template <class To, class From>
void cast_likely_small(Operands operands, const Active& active) {
  if (operands[0].spread != 0 && all_small<From>(operands[0], active.blocks))
    return lanewise<ThroughInt32, To, From>(operands, active);
  lanewise<Same, To, From>(operands, active);
}

template <class To, class From>
Routine wide_cast() {
  constexpr bool is_slow = (std::same_as<To, int64_t> && std::floating_point<From>) ||
                           (std::same_as<From, int64_t> && std::floating_point<To>);
  if constexpr (is_slow && HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3) {
    return cast_likely_small<To, From>;
  } else {
    return lanewise<Same, To, From>;
  }
}

Routine cast(Dtype from, Dtype to) {
  if (const auto& halves = routines().halves; to == float16 && halves) return halves->round;
  if (to != widened(to)) {
    return with_stored_type(
        to, []<class T>(T) -> Routine { return lanewise<Narrow<T>, Lane<T>, Lane<T>>; });
  }
  return with_computed_type(from, [&]<class From>(From) {
    return with_computed_type(to, []<class To>(To) { return wide_cast<To, From>(); });
  });
}

Routine arithmetic(Op op, Dtype operand) {
  if (const Routine division = routines().division(op, operand)) return division;
  return ir::with_arithmetic<Routine>(op, [&]<class F>(F) {
    return with_computed_type(operand, []<class T>(T) -> Routine {
      if constexpr (ir::arity_of<F, T> == 1) return lanewise<F, T, T>;
      if constexpr (ir::arity_of<F, T> == 2) {
        return lanewise<F, decltype(+F{}(T{}, T{})), T, T>;
      }
      if constexpr (ir::arity_of<F, T> == 3) return lanewise<F, T, T, T, T>;
      return nullptr;
    });
  });
}

Routine exact(Op op, Dtype operand, Dtype result) {
  if (op == Op::cast) return cast(operand, result);
  if (op != Op::select) return arithmetic(op, operand);
  if (lane_bytes(result) == 4) return lanewise<Select, int32_t, int32_t, int32_t, int32_t>;
  return lanewise<Select, int64_t, int32_t, int64_t, int64_t>;
}

/// A block is a line, of elements of `T`.
template <class F, class T, std::size_t... I>
void densewise(Operands operands, const Active& active) {
  const Register result = operands[sizeof...(I)];
  const std::array from{operands[I]...};
  for (const auto [begin, end] : active.blocks) {
    for (std::uint32_t first = begin; first < end; first += block_lanes) {
      auto* to = reinterpret_cast<T*>(result.block<int32_t>(first));
      const std::array blocks{
          reinterpret_cast<const T*>(from[I].template block<int32_t>(first))...};
      prefetch(to, result.ahead);
      (prefetch(blocks[I], from[I].ahead), ...);
#pragma omp simd
      for (std::size_t i = 0; i < line_bytes / sizeof(T); ++i)
        to[i] = static_cast<T>(F{}(std::uint32_t{blocks[I][i]}...));
    }
  }
}

template <class T>
Routine dense_of(Op op) {
  switch (op) {
    case Op::add: return densewise<ir::Exact<Op::add>, T, 0, 1>;
    case Op::subtract: return densewise<ir::Exact<Op::subtract>, T, 0, 1>;
    case Op::multiply: return densewise<ir::Exact<Op::multiply>, T, 0, 1>;
    case Op::bit_and: return densewise<ir::Exact<Op::bit_and>, T, 0, 1>;
    case Op::bit_or: return densewise<ir::Exact<Op::bit_or>, T, 0, 1>;
    case Op::bit_xor: return densewise<ir::Exact<Op::bit_xor>, T, 0, 1>;
    case Op::select: return densewise<Select, T, 0, 1, 2>;
    default: return densewise<ir::Exact<Op::negate>, T, 0>;
  }
}

Routine dense(Op op, Dtype element) {
  if (element == float16) return routines().halves.value().dense(op);
  return element == uint8 ? dense_of<std::uint8_t>(op) : dense_of<std::uint16_t>(op);
}

void provide(Routines& all) {
  all.dense = dense;
  all.instruction_set = hwy::TargetName(HWY_TARGET);
  all.vector_bytes = hn::Lanes(hn::ScalableTag<std::uint8_t>{});
  all.exact = exact;
}

}  // namespace
}  // namespace headroom::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
HEADROOM_EXPORT_PROVIDER(provide_arithmetic)
#endif
