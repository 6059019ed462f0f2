// Highway includes this file once for each instruction set.

#include "backend/cpu/routines.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <tuple>
#include <utility>

#include "base/word.hpp"
#include "ir/arithmetic.hpp"
#include "ir/evaluate.hpp"

// The one-lane fallback has no pairs of lanes to multiply.
#define HWY_BROKEN_EMU128 0
// These add compile time and little speed, or have vectors of no fixed size.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/routines.cpp"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include <hwy/highway.h>

#include "backend/cpu/philox-inl.hpp"
#include "backend/cpu/polynomials-inl.hpp"
#include "backend/cpu/sleef-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace headroom::backend::cpu::HWY_NAMESPACE {
namespace {

using ir::Op;

/// The loop of nearly every routine: `F` on each lane, which the compiler vectorises.
template <class F, class Result, class... In, std::size_t... I>
[[gnu::flatten]] void each_lane(Operands operands, const Active& active,
                                std::index_sequence<I...>) {
  const std::array<Register, sizeof...(I)> in{operands[I]...};
  const Register result = operands[sizeof...(I)];
  for (const std::uint32_t first : active.blocks) {
    const std::tuple<const In*...> from{std::get<I>(in).template block<In>(first)...};
    auto* to = result.block<Result>(first);
    if constexpr (sizeof...(I) == 1) in[0].template prefetch<In...>(first);
#pragma omp simd
    for (int lane = 0; lane < block_lanes; ++lane) {
      to[lane] = static_cast<Result>(F{}(std::get<I>(from)[lane]...));
    }
  }
}

template <class F, class Result, class... In>
void lanewise(Operands operands, const Active& active) {
  each_lane<F, Result, In...>(operands, active, std::index_sequence_for<In...>{});
}

struct Same {
  template <class T>
  T operator()(T x) const {
    return x;
  }
};

struct Select {
  template <class T>
  T operator()(std::int32_t condition, T a, T b) const {
    return condition != 0 ? a : b;
  }
};

template <class Stored>
struct Narrow {
  Lane<Stored> operator()(Lane<Stored> x) const { return to_lane(to_stored<Stored>(x)); }
};

Routine copy(Dtype type) {
  if (lane_bytes(type) == 4) return lanewise<Same, std::uint32_t, std::uint32_t>;
  return lanewise<Same, std::uint64_t, std::uint64_t>;
}

Routine cast(Dtype from, Dtype to) {
  if (to != widened(to)) {
    return with_stored_type(
        to, []<class T>(T) -> Routine { return lanewise<Narrow<T>, Lane<T>, Lane<T>>; });
  }
  return with_computed_type(from, [&]<class From>(From) {
    return with_computed_type(to, []<class To>(To) -> Routine { return lanewise<Same, To, From>; });
  });
}

Routine arithmetic(Op op, Dtype operand) {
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

Routine compute(Op op, Dtype operand, Dtype result) {
  if (op == Op::cast) return cast(operand, result);
  if (op == Op::normal_radius) return inlined<normal_radius>;
  if (op == Op::turn_sine) return inlined<turn_sine>;
  if (op == Op::exp && result == float32 && HWY_NATIVE_FMA) return inlined<exponential>;
  if (op == Op::select) {
    using std::int32_t, std::int64_t;
    if (lane_bytes(result) == 4) return lanewise<Select, int32_t, int32_t, int32_t, int32_t>;
    return lanewise<Select, int64_t, int32_t, int64_t, int64_t>;
  }
  return ir::is_exact(op) ? arithmetic(op, operand) : transcendental(op, result);
}

template <class T>
void assign_lanes(Operands operands, const Active& active) {
  const Register from = operands[0];
  const Register to = operands[1];
  for (const std::uint32_t first : active.blocks) {
    const T lanes = (*active.mask)[first / block_lanes];
    const T* source = from.block<T>(first);
    T* target = to.block<T>(first);
    if (lanes == 0xffff && source != target) {
      hwy::CopyBytes<sizeof(T) * block_lanes>(source, target);
      continue;
    }
#pragma omp simd
    for (T lane = 0; lane < block_lanes; ++lane) {
      const T chosen = T{0} - (lanes >> lane & 1U);
      target[lane] = (source[lane] & chosen) | (target[lane] & ~chosen);
    }
  }
}

Routine assign(Dtype type) {
  return lane_bytes(type) == 4 ? assign_lanes<std::uint32_t> : assign_lanes<std::uint64_t>;
}

Mask where_true(Register condition, const Active& active) {
  const hn::CappedTag<std::int32_t, block_lanes> tag;
  Mask mask{};
  if (condition.spread == 0) return condition.lane<std::int32_t>(0) != 0 ? *active.mask : mask;
  for (const std::uint32_t first : active.blocks) {
    unsigned found = 0;
    for (std::size_t lane = 0; lane < block_lanes; lane += hn::Lanes(tag)) {
      const auto values = hn::LoadU(tag, condition.block<std::int32_t>(first) + lane);
      std::array<std::uint8_t, 8> packed{};
      hn::StoreMaskBits(tag, hn::Ne(values, hn::Zero(tag)), packed.data());
      found |= static_cast<unsigned>(packed[0] | packed[1] << 8) << lane;
    }
    mask[first / block_lanes] =
        static_cast<std::uint16_t>(found & (*active.mask)[first / block_lanes]);
  }
  return mask;
}

template <class Stored>
[[gnu::flatten]] void gather_lanes(const std::byte* memory, std::int64_t stride, int count,
                                   std::byte* lanes) {
  const auto* from = reinterpret_cast<const Stored*>(memory);
  auto* to = reinterpret_cast<Lane<Stored>*>(lanes);
  if (stride == 1) {
#pragma omp simd
    for (int i = 0; i < count; ++i) to[i] = to_lane(from[i]);
  } else if (stride == 0) {
    const auto value = to_lane(*from);
#pragma omp simd
    for (int i = 0; i < count; ++i) to[i] = value;
  } else {
    for (int i = 0; i < count; ++i) to[i] = to_lane(from[i * stride]);
  }
}

template <class Stored>
[[gnu::flatten]] void scatter_lanes(const std::byte* lanes, int count, std::byte* memory,
                                    std::int64_t stride) {
  const auto* from = reinterpret_cast<const Lane<Stored>*>(lanes);
  auto* to = reinterpret_cast<Stored*>(memory);
  if (stride == 1) {
#pragma omp simd
    for (int i = 0; i < count; ++i) to[i] = to_stored<Stored>(from[i]);
  } else {
    for (int i = 0; i < count; ++i) to[i * stride] = to_stored<Stored>(from[i]);
  }
}

void count_from(std::int64_t first, std::int64_t step, int count, std::int64_t* lanes) {
#pragma omp simd
  for (std::int64_t i = 0; i < count; ++i) lanes[i] = first + i * step;
}

Gather gather(Dtype type) {
  return with_stored_type(type, []<class T>(T) -> Gather { return gather_lanes<T>; });
}

Scatter scatter(Dtype type) {
  return with_stored_type(type, []<class T>(T) -> Scatter { return scatter_lanes<T>; });
}

template <int Blocks, class Tag, class T>
HWY_INLINE auto sum_of_blocks(Tag tag, const T* lanes) {
  if constexpr (Blocks == 1) {
    return hn::LoadU(tag, lanes);
  } else {
    return hn::Add(sum_of_blocks<Blocks / 2>(tag, lanes),
                   sum_of_blocks<Blocks / 2>(tag, lanes + Blocks / 2 * block_lanes));
  }
}

template <class T>
void add_blocks_of(const std::byte* tile, std::byte* block) {
  const hn::CappedTag<T, block_lanes> tag;
  for (std::size_t lane = 0; lane < block_lanes; lane += hn::Lanes(tag)) {
    hn::StoreU(sum_of_blocks<tile_blocks>(tag, reinterpret_cast<const T*>(tile) + lane), tag,
               reinterpret_cast<T*>(block) + lane);
  }
}

AddBlocks add_blocks(Dtype type) {
  return type == float64 ? add_blocks_of<double> : add_blocks_of<float>;
}

Routines make_routines() {
  return {hwy::TargetName(HWY_TARGET),
          compute,
          copy,
          assign,
          philox,
          where_true,
          count_from,
          add_blocks,
          gather,
          scatter};
}

}  // namespace
}  // namespace headroom::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headroom::backend::cpu {

HWY_EXPORT(make_routines);

const Routines& routines() {
  static const Routines best = HWY_DYNAMIC_DISPATCH(make_routines)();
  return best;
}

}  // namespace headroom::backend::cpu
#endif
