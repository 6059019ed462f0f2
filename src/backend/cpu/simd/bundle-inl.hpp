// Several vectors that go through a formula side by side. A polynomial is one long chain, and a
// processor overlaps few of those unless their instructions are interleaved.

#if defined(HEADROOM_BUNDLE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEADROOM_BUNDLE_INL
#undef HEADROOM_BUNDLE_INL
#else
#define HEADROOM_BUNDLE_INL
#endif

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include <hwy/highway.h>

#include "backend/cpu/simd/lanewise-inl.hpp"
#include "backend/cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace headroom::backend::cpu::HWY_NAMESPACE {

template <class Part, int Size>
struct Bundle {
  // NOLINTNEXTLINE(modernize-use-equals-default): that has no target, and cannot call NEON's
  HWY_INLINE Bundle() {}

  Part parts[Size];  // NOLINT(*-c-arrays): std::array's members are compiled for no target
};

template <int Size>
using Floats = Bundle<Vector<float>, Size>;
template <int Size>
using Doubles = Bundle<Vector<double>, Size>;

template <class T>
inline constexpr int size_of = 0;
template <class Part, int Size>
inline constexpr int size_of<Bundle<Part, Size>> = Size;

/// A vector stands for a bundle of its copies, and a number for one that has it in every lane.
template <class Part, int Size>
HWY_INLINE Part part(const Bundle<Part, Size>& x, int i) {
  return x.parts[i];
}
template <class T>
HWY_INLINE auto part(T x, int /*i*/) {
  if constexpr (std::is_arithmetic_v<T>) {
    return hn::Set(Tag<T>{}, x);
  } else {
    return x;
  }
}

template <class V>
HWY_INLINE auto to_bits(V x) {
  return hn::BitCast(hn::RebindToSigned<hn::DFromV<V>>{}, x);
}
template <class V>
HWY_INLINE auto to_floats(V x) {
  return hn::BitCast(hn::RebindToFloat<hn::DFromV<V>>{}, x);
}
template <class V>
HWY_INLINE auto converted(V x) {
  return hn::ConvertTo(Tag<float>{}, x);
}
template <class V>
HWY_INLINE auto shifted_past_fraction(V x) {
  return hn::ShiftLeft<hwy::MantissaBits<hwy::MakeFloat<hn::TFromV<V>>>()>(x);
}
template <class Condition, class V>
HWY_INLINE auto chosen(Condition condition, V a, V b) {
  return hn::IfThenElse(hn::RebindMask(hn::DFromV<V>{}, condition), a, b);
}

#define HEADROOM_LIFT(name, on_vectors)                                          \
  template <class... In>                                                         \
    requires((size_of<In> > 0) || ...)                                           \
  HWY_INLINE auto name(const In&... in) {                                        \
    constexpr int size = std::max({size_of<In>...});                             \
    Bundle<decltype(on_vectors(part(in, 0)...)), size> result;                   \
    HWY_UNROLL(4)                                                                \
    for (int i = 0; i < size; ++i) result.parts[i] = on_vectors(part(in, i)...); \
    return result;                                                               \
  }
#define HEADROOM_LIFT_OPERATOR(symbol, name, on_vectors)    \
  HEADROOM_LIFT(name, on_vectors)                           \
  template <class A, class B>                               \
    requires(size_of<A> > 0 || size_of<B> > 0)              \
  HWY_INLINE auto operator symbol(const A& a, const B& b) { \
    return name(a, b);                                      \
  }

HEADROOM_LIFT_OPERATOR(+, sum, hn::Add)
HEADROOM_LIFT_OPERATOR(-, difference, hn::Sub)
HEADROOM_LIFT_OPERATOR(*, product, hn::Mul)
HEADROOM_LIFT_OPERATOR(/, quotient, hn::Div)
HEADROOM_LIFT_OPERATOR(^, either, hn::Xor)
HEADROOM_LIFT_OPERATOR(&, both, hn::And)
HEADROOM_LIFT_OPERATOR(<, is_less, hn::Lt)
HEADROOM_LIFT(is_equal, hn::Eq)
HEADROOM_LIFT(where, chosen)
HEADROOM_LIFT(sign_spread, hn::BroadcastSignBit)
HEADROOM_LIFT(mul_add, hn::MulAdd)
HEADROOM_LIFT(magnitude, hn::Abs)
HEADROOM_LIFT(with_sign_of, hn::CopySignToAbs)
HEADROOM_LIFT(root, hn::Sqrt)
HEADROOM_LIFT(bits, to_bits)
HEADROOM_LIFT(from_bits, to_floats)
HEADROOM_LIFT(from_integer, converted)
HEADROOM_LIFT(halved, hn::ShiftRight<1>)
HEADROOM_LIFT(to_exponent, shifted_past_fraction)
#undef HEADROOM_LIFT
#undef HEADROOM_LIFT_OPERATOR

template <class T, class Part, int Size>
HWY_INLINE bool in_all_lanes(const Bundle<Part, Size>& holds) {
  Part all = holds.parts[0];
  HWY_UNROLL(4)
  for (int i = 1; i < Size; ++i) all = hn::And(all, holds.parts[i]);
  return hn::AllTrue(Tag<T>{}, all);
}

/// Moves on past what it loads, which is whole blocks.
template <int Size, class T>
HWY_INLINE Bundle<Vector<T>, Size> load_next(Cursor<T>& from) {
  constexpr int in_block = block_lanes / lanes_of<T>;
  Bundle<Vector<T>, Size> x;
  HWY_UNROLL(8)
  for (int i = 0; i < Size; ++i) {
    if (i % in_block == 0 && from.ahead != 0) prefetch_block(from.block, from.ahead);
    x.parts[i] = hn::LoadU(Tag<T>{}, from.block + i % in_block * lanes_of<T>);
    if (i % in_block == in_block - 1) from.block += from.step;
  }
  return x;
}

/// It fetches at each of the two distances that is not 0.
template <class T, int Size>
HWY_INLINE void store_next(const Bundle<Vector<T>, Size>& x, T*& to, std::int32_t ahead,
                           std::ptrdiff_t lead) {
  HWY_UNROLL(8)
  for (int i = 0; i < Size; ++i, to += lanes_of<T>) {
    if (i * sizeof(Vector<T>) % line_bytes == 0 && ahead != 0) prefetch(to, ahead);
    if (i * sizeof(Vector<T>) % line_bytes == 0 && lead != 0) prefetch(to, lead);
    hn::StoreU(x.parts[i], Tag<T>{}, to);
  }
}

template <class F, class T, class... In>
HWY_INLINE void compute_bundles(T* to, const T* end, std::int32_t ahead, std::ptrdiff_t lead,
                                In... from) {
  constexpr int few = block_lanes / lanes_of<T>;
  constexpr int many = std::max(4, few);
  while (end - to >= many * lanes_of<T>) store_next(F{}(load_next<many>(from)...), to, ahead, lead);
  if constexpr (few < many) {
    while (to != end) store_next(F{}(load_next<few>(from)...), to, ahead, lead);
  }
}

/// The routine for a function of bundles, with these operands. All take and give lanes like `T`.
template <class F, class T, std::size_t... I>
void bundled(Operands operands, const Active& active) {
  const Register result = operands[sizeof...(I)];
  for (const auto [begin, end] : active.blocks) {
    T* to = result.block<T>(begin);
    compute_bundles<F>(to, to + (end - begin), result.ahead, active.lead_over(result),
                       Cursor<T>(operands[I], begin)...);
  }
}

}  // namespace headroom::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
