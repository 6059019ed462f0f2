// The functions that are too hot for a call to SLEEF on each vector. Their error bounds
// hold where there is a fused multiply-add.

#if defined(HEADROOM_POLYNOMIALS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEADROOM_POLYNOMIALS_INL
#undef HEADROOM_POLYNOMIALS_INL
#else
#define HEADROOM_POLYNOMIALS_INL
#endif

#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numbers>

#include <hwy/highway.h>

#include "backend/cpu/simd/bundle-inl.hpp"
#include "ir/erf.hpp"

HWY_BEFORE_NAMESPACE();
namespace headroom::backend::cpu::HWY_NAMESPACE {

inline constexpr float infinity = std::numeric_limits<float>::infinity();
inline constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();
inline constexpr float log_two = std::numbers::ln2_v<float>;
/// Adding this rounds to an integer, and leaves it in the low bits.
template <class T>
inline constexpr T rounder = T{1.5} / std::numeric_limits<T>::epsilon();

template <std::floating_point T>
constexpr auto bits(T x) {
  return std::bit_cast<hwy::MakeSigned<T>>(x);
}

/// Horner's rule, highest power first. The coefficients below are minimax fits.
template <class Reals, class T, std::size_t Count>
HWY_INLINE Reals polynomial(const Reals& x, const std::array<T, Count>& coefficients) {
  Reals total = mul_add(x, coefficients[0], coefficients[1]);
  HWY_UNROLL(16)
  for (std::size_t i = 2; i < Count; ++i) total = mul_add(total, x, coefficients[i]);
  return total;
}
template <class Reals, std::floating_point... T>
HWY_INLINE Reals polynomial(const Reals& x, T... coefficients) {
  return polynomial(x, std::array{coefficients...});
}

/// x 2^n, if that is a normal number. `rounded` is n plus `rounder`.
template <class Reals>
HWY_INLINE Reals scaled(const Reals& x, const Reals& rounded) {
  return from_bits(bits(x) + to_exponent(bits(rounded)));
}

/// exp(x - n log(2)), where n is x / log(2) rounded to an integer.
template <int N>
HWY_INLINE Floats<N> exp_of_rest(const Floats<N>& x, const Floats<N>& n) {
  return polynomial(mul_add(n, -1.42860677e-6F, mul_add(n, -0.693145752F, x)), 1.3814465e-03F,
                    8.368781e-03F, 4.1668393e-02F, 1.666652e-01F, 4.9999994e-01F, 1.0F, 1.0F);
}
template <int N>
HWY_INLINE Doubles<N> exp_of_rest(const Doubles<N>& x, const Doubles<N>& n) {
  return polynomial(mul_add(n, -0x1.abc9e3b39803fp-56, mul_add(n, -std::numbers::ln2, x)),
                    2.5007924689032143e-08, 2.763042907151872e-07, 2.7557560582769544e-06,
                    2.480149252675913e-05, 1.984126953688593e-04, 1.3888888944273323e-03,
                    8.333333333479522e-03, 4.1666666666527165e-02, 1.6666666666666438e-01,
                    5.000000000000011e-01, 1.0, 1.0);
}

/// Within 1 ULP, in float32 or float64.
struct Exp {
  template <class V, int N, class T = hn::TFromV<V>>
  HWY_INLINE Bundle<V, N> operator()(Bundle<V, N> x) const {
    constexpr hwy::MakeSigned<T> bias = std::numeric_limits<T>::max_exponent - 1;
    constexpr T moderate = (bias - 3) * std::numbers::ln2_v<T>;
    // Beyond this it is 0 or infinite. NaN gets through.
    constexpr T far = bias;
    const bool is_moderate = in_all_lanes<T>(magnitude(x) < moderate);
    if (HWY_UNLIKELY(!is_moderate)) x = where(x < -far, -far, where(far < x, far, x));
    const auto rounded = mul_add(x, std::numbers::log2e_v<T>, rounder<T>);
    const auto near_one = exp_of_rest(x, rounded - rounder<T>);
    if (HWY_LIKELY(is_moderate)) return scaled(near_one, rounded);
    // A product that underflows is slow, and a mask of -inf would make half of them do so.
    constexpr T vanishing = -(bias + std::numeric_limits<T>::digits) * std::numbers::ln2_v<T>;
    // In two factors, since 2^n itself may be out of range.
    const auto whole = bits(rounded) - bits(rounder<T>);
    const auto half = halved(whole);
    return where(x < vanishing, T{0}, near_one) * from_bits(to_exponent(half + bias)) *
           from_bits(to_exponent(whole - half + bias));
  }
};

/// The exponent e, still in its place, that brings x / 2^e between 2/3 and 4/3.
template <int N>
HWY_INLINE auto excess_exponent(const Floats<N>& x) {
  return (bits(x) - bits(2.0F / 3)) & bits(-infinity);
}

/// (log(1 + f) - f) / f^2, for |f| <= 1/3.
template <int N>
HWY_INLINE Floats<N> rest_of_log(const Floats<N>& f) {
  return polynomial(f, -1.2883718e-01F, 1.3987412e-01F, -1.2186025e-01F, 1.4005226e-01F,
                    -1.6680364e-01F, 2.0010449e-01F, -2.49998e-01F, 3.3333215e-01F, -0.5F);
}

/// `usual`, except where x is not positive and finite.
template <int N>
HWY_INLINE Floats<N> with_special_logs(const Floats<N>& x, const Floats<N>& usual) {
  return where(0.0F < x, where(x < infinity, usual, x),
               where(is_equal(x, 0.0F), -infinity, not_a_number));
}

/// Within 1 ULP.
struct Log {
  template <int N>
  HWY_INLINE Floats<N> operator()(const Floats<N>& x) const {
    constexpr float least = std::numeric_limits<float>::min();
    // Adding an exponent of 1 makes infinity and NaN negative.
    const bool is_normal = in_all_lanes<std::int32_t>(2 * bits(least) - 1 < bits(x) + bits(least));
    if (HWY_LIKELY(is_normal)) return of_normal(x, 0.0F);
    const auto is_subnormal = x < least;
    return with_special_logs(
        x, of_normal(where(is_subnormal, x * 0x1p23F, x), where(is_subnormal, -23.0F, 0.0F)));
  }

  /// Of x 2^`shift`.
  template <int N, class Shift>
  static HWY_INLINE Floats<N> of_normal(const Floats<N>& x, const Shift& shift) {
    const auto excess = excess_exponent(x);
    const Floats<N> e = mul_add(from_integer(excess), 0x1p-23F, shift);
    const Floats<N> f = from_bits(bits(x) - excess) - 1.0F;
    return mul_add(e, log_two, mul_add(rest_of_log(f), f * f, f));
  }
};

/// Within 1 ULP. 1 + x gives only the exponent, so that its rounding does not matter.
struct Log1p {
  template <int N>
  HWY_INLINE Floats<N> operator()(const Floats<N>& x) const {
    const Floats<N> whole = x + 1.0F;
    const auto excess = excess_exponent(whole);
    // x / 2^e + (1 / 2^e - 1), by way of 4 / 2^e, which is never subnormal.
    const Floats<N> share = from_bits(bits(x) - excess);
    const Floats<N> offset = mul_add(from_bits(bits(4.0F) - excess), 0.25F, -1.0F);
    const Floats<N> f = share + offset;
    // That sum loses a bit where x is just above 1/3, and the slope there is 3/2.
    const Floats<N> lost = (share - (f - offset)) * 1.5F;
    const Floats<N> e = from_integer(excess) * 0x1p-23F;
    const Floats<N> usual = mul_add(e, log_two, f + mul_add(rest_of_log(f), f * f, lost));
    return with_special_logs(whole, where(is_equal(x, 0.0F), x, usual));
  }
};

/// Within 1.1 ULP.
struct Erf {
  template <int N>
  HWY_INLINE Floats<N> operator()(const Floats<N>& x) const {
    const Floats<N> a = where(magnitude(x) < ir::erf_fit::end, magnitude(x), ir::erf_fit::end);
    const Floats<N> t =
        mul_add(a, polynomial(a, ir::erf_fit::far), from_bits(bits(a) ^ bits(-0.0F)));
    const Floats<N> rounded = t + rounder<float>;
    const Floats<N> near_one =
        polynomial(t - (rounded - rounder<float>), 1.532931e-04F, 1.339097e-03F, 9.618499e-03F,
                   5.5503596e-02F, 2.4022648e-01F, 6.931472e-01F, 1.0F);
    const Floats<N> far = with_sign_of(1.0F - scaled(near_one, rounded), x);
    const Floats<N> near = mul_add(x, polynomial(x * x, ir::erf_fit::near), x);
    return where(1.0F < magnitude(x), far, near);
  }
};

/// Within 1 ULP.
struct Tanh {
  template <int N>
  HWY_INLINE Floats<N> operator()(const Floats<N>& x) const {
    // Beyond this it rounds to 1. NaN gets through.
    constexpr float end = 10;
    const Floats<N> a = where(end < magnitude(x), end, magnitude(x));
    const Floats<N> rounded = mul_add(a + a, std::numbers::log2e_v<float>, rounder<float>);
    const Floats<N> grown = scaled(exp_of_rest(a + a, rounded - rounder<float>), rounded);
    const Floats<N> square = a * a;
    const Floats<N> rest =
        polynomial(square, 1.1620864e-04F, -8.21204e-04F, 3.0481236e-03F, -8.571074e-03F,
                   2.1774355e-02F, -5.3950716e-02F, 1.3333175e-01F, -3.3333328e-01F);
    return with_sign_of(where(1.0F < a, 1.0F - 2.0F / (grown + 1.0F), mul_add(a, square * rest, a)),
                        x);
  }
};

/// With u = (word + 1/2) / 2^32 = 2^e (1 + f), and 1 + f between sqrt(1/2) and sqrt(2).
struct NormalRadius {
  template <int N>
  HWY_INLINE Floats<N> operator()(const Floats<N>& word) const {
    // Near 1, u would round away the bits that matter. As a signed number the word gives u - 1.
    const Floats<N> whole = from_bits(sign_spread(bits(word)) & bits(1.0F));
    const Floats<N> rest = mul_add(from_integer(bits(word)), 0x1p-32F, 0x1p-33F);
    const auto excess = (bits(whole + rest) - bits(0.70710678F)) & bits(-infinity);
    const Floats<N> scale = from_bits(bits(1.0F) - excess);
    const Floats<N> f = mul_add(rest, scale, mul_add(whole, scale, -1.0F));
    const Floats<N> of_fraction =
        f * polynomial(f, 2.0757167e-01F, -3.2676187e-01F, 3.4424892e-01F, -3.9768484e-01F,
                       4.994312e-01F, -6.6671216e-01F, 1.0000069e+00F, -1.9999999e+00F);
    return root(mul_add(from_integer(excess), -1.38629436F * 0x1p-23F, of_fraction));
  }
};

struct TurnSine {
  template <int N>
  HWY_INLINE Floats<N> operator()(const Floats<N>& word) const {
    // Angles beyond a quarter turn are reflected, which in integers is exact.
    constexpr std::int32_t quarter = 1 << 30;
    const auto folded = quarter - magnitude(bits(word) - quarter);
    const Floats<N> x = from_integer(folded) * 0x1p-30F;
    return x * polynomial(x * x, 1.5167853e-04F, -4.6741576e-03F, 7.968993e-02F, -6.459638e-01F,
                          1.5707964e+00F);
  }
};

}  // namespace headroom::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
