// Common expressions of exact instructions, each computed in one pass over the lanes.

#include <concepts>
#include <cstdint>
#include <vector>

#include "backend/cpu/expression.hpp"
#include "backend/cpu/routines.hpp"
#include "backend/cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/fusions.cpp"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include <hwy/highway.h>

#include "backend/cpu/simd/lanewise-inl.hpp"
#include "backend/cpu/simd/writers-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace headroom::backend::cpu::HWY_NAMESPACE {
namespace {

using namespace expression;  // NOLINT(google-build-using-namespace)
using enum ir::Op;
using std::int32_t;
using std::int64_t;
using std::uint32_t;
using std::uint64_t;
using Fusions = std::vector<Fusion>;

/// Adds the expression `E` over operands of these types.
template <class E, class... In>
void fuse(Fusions& all) {
  using Result = decltype(E{}(In{}...));
  all.push_back({terms_of<E, In...>(), lanewise<E, Result, In...>});
}

/// The same for one that a result often ends in.
template <class E, class T, class... Rest>
void fuse_ending(Fusions& all) {
  fuse<E, T, Rest...>(all);
  all.back().writers.whole = writer<E, T, T, Rest...>;
  if constexpr (std::same_as<T, float> && is_native_half<Half>)
    all.back().writers.halves = writer<E, Half, T, Rest...>;
}

/// The same for a boolean.
template <class E, class... In>
void fuse_test(Fusions& all) {
  all.push_back({terms_of<E, In...>(), lanewise<E, int32_t, In...>, lanewise_test<E, In...>});
}

template <class T, ir::Op Inner>
void fuse_pairs(Fusions& all) {
  using First = Do<Inner, A, B>;
  fuse_ending<Do<add, First, C>, T, T, T>(all);
  fuse_ending<Do<multiply, First, C>, T, T, T>(all);
  fuse_ending<Do<subtract, First, C>, T, T, T>(all);
  fuse_ending<Do<subtract, C, First>, T, T, T>(all);
  fuse_ending<Do<divide, First, C>, T, T, T>(all);
  fuse_ending<Do<divide, C, First>, T, T, T>(all);
}

/// These are here for their writers.
template <class T>
void fuse_singles(Fusions& all) {
  fuse_ending<Do<add, A, B>, T, T>(all);
  fuse_ending<Do<subtract, A, B>, T, T>(all);
  fuse_ending<Do<multiply, A, B>, T, T>(all);
  if constexpr (std::floating_point<T>) fuse_ending<Do<divide, A, B>, T, T>(all);
}

/// As in a stencil.
template <class T>
void fuse_sums(Fusions& all) {
  fuse_ending<Do<add, Do<add, Do<add, A, B>, C>, D>, T, T, T, T>(all);
  fuse_ending<Do<add, Do<add, A, B>, Do<add, C, D>>, T, T, T, T>(all);
}

/// A total that takes on two more products, as in a filter, or two more pairs of neighbours.
template <class T, ir::Op Inner>
void fuse_two_terms(Fusions& all) {
  fuse_ending<Do<add, Do<add, Do<Inner, A, B>, C>, Do<Inner, D, Operand<4>>>, T, T, T, T, T>(all);
}

template <class T>
void fuse_extremes(Fusions& all) {
  fuse<Minimum<T>, T, T>(all);
  fuse<Maximum<T>, T, T>(all);
}

template <class T>
void fuse_floats(Fusions& all) {
  fuse_singles<T>(all);
  fuse_sums<T>(all);
  fuse_two_terms<T, multiply>(all);
  fuse_two_terms<T, add>(all);
  fuse_pairs<T, add>(all);
  fuse_pairs<T, subtract>(all);
  fuse_pairs<T, multiply>(all);
  fuse<Do<add, Do<multiply, A, B>, Do<multiply, C, D>>, T, T, T, T>(all);
  fuse<Do<subtract, Do<multiply, A, B>, Do<multiply, C, D>>, T, T, T, T>(all);
  fuse<Do<multiply, Do<subtract, A, B>, Do<subtract, A, B>>, T, T>(all);
  fuse<Do<fma, Do<fma, A, B, C>, B, D>, T, T, T, T>(all);
  fuse_extremes<T>(all);
  using IsFinite = Do<less, Do<fabs, A>, B>;
  fuse_test<IsFinite, T, T>(all);
  fuse<Select<IsFinite, A, C>, T, T, T>(all);
  fuse<Saturated<int32_t>, T, T, T, int32_t, int32_t, T>(all);
  fuse<Saturated<uint32_t>, T, T, T, uint32_t, uint32_t, T>(all);
}

/// Of 32-bit values, which have as many lanes in a vector as booleans do.
template <class T, ir::Op Compare>
void fuse_comparison(Fusions& all) {
  using Holds = Do<Compare, A, B>;
  fuse_test<Holds, T, T>(all);
  fuse_test<Do<bit_and, Holds, C>, T, T, int32_t>(all);
  fuse<Select<Holds, Opaque<2>, Opaque<3>>, T, T, int32_t, int32_t>(all);
}

template <class T, ir::Op First, ir::Op Second>
void fuse_both(Fusions& all) {
  fuse_test<Do<bit_and, Do<First, A, B>, Do<Second, C, D>>, T, T, T, T>(all);
}

void provide(Routines& routines) {
  Fusions& all = routines.fusions;
  fuse_floats<float>(all);
  fuse_floats<double>(all);
  fuse_singles<int32_t>(all);
  fuse_singles<int64_t>(all);
  fuse_sums<int32_t>(all);
  fuse<Do<add, Do<add, A, B>, C>, int32_t, int32_t, int32_t>(all);
  fuse_extremes<int32_t>(all);
  fuse_extremes<uint32_t>(all);
  fuse_extremes<int64_t>(all);

  fuse_comparison<float, less>(all);
  fuse_comparison<float, less_equal>(all);
  fuse_comparison<float, equal>(all);
  fuse_comparison<float, not_equal>(all);
  fuse_comparison<int32_t, less>(all);
  fuse_comparison<uint32_t, less>(all);
  fuse_comparison<uint32_t, not_equal>(all);
  fuse_both<float, less, less>(all);
  fuse_both<float, less, less_equal>(all);
  fuse_both<float, less_equal, less_equal>(all);
  fuse_test<Do<less, A, B>, double, double>(all);
  fuse_test<Do<less, A, B>, int64_t, int64_t>(all);
  fuse_test<Do<less, A, B>, uint64_t, uint64_t>(all);

  // From positions to counters, and from random words to fractions.
  fuse<Cast<uint32_t, Do<shift_right, A, B>>, int64_t, int64_t>(all);
  fuse<Do<bit_or, Do<shift_left, A, B>, C>, uint32_t, uint32_t, uint32_t>(all);
  fuse<Do<bit_or, Do<bit_or, Do<shift_left, A, B>, C>, D>, uint32_t, uint32_t, uint32_t, uint32_t>(
      all);
  fuse<Do<fma, Cast<float, A>, B, C>, uint32_t, float, float>(all);
  fuse<Do<multiply, Cast<float, A>, B>, int32_t, float>(all);

  // From coordinates to indices.
  fuse<Do<add, Do<add, A, B>, C>, uint32_t, uint32_t, uint32_t>(all);
  fuse<Do<add, Do<multiply, A, B>, C>, uint32_t, uint32_t, uint32_t>(all);
  fuse<Do<add, Do<multiply, A, B>, C>, int64_t, int64_t, int64_t>(all);
}

}  // namespace
}  // namespace headroom::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
HEADROOM_EXPORT_PROVIDER(provide_fusions)
#endif
