#include "random/gamma.hpp"

#include <cmath>

#include "random/quick.hpp"
#include "random/reals.hpp"

// Marsaglia and Tsang (2000). With d = shape - 1/3, a standard normal z and t = z / (3 sqrt d), the
// proposal d (1 + t)^3 is accepted with probability exp(-3 d R(t)), where
//
//   R(t) = t - t^2/2 + t^3/3 - log(1 + t) = the integral of s^3 / (1 + s) from 0 to t.
//
// The integral gives R(t) <= t^4 / (4 min(1, 1 + t)). As a squeeze that is far tighter than theirs,
// so that whole warps and vectors go without the logarithm.
namespace headroom::random {
namespace {

Var remainder_of_log(const Var& t) {
  // Where the terms cancel, a Pade approximant is closer.
  const Var is_small = abs(t) < std::pow(epsilon(t.dtype()), 0.2);
  return where(is_small, square(t * t) / fma(t, 3.2, 4),
               t * fma(t, fma(t, 1.0 / 3, -0.5), 1) - log1p(t));
}

/// For t above -1. Rough logarithms settle all but the close cases.
Var is_accepted(const Var& d, const Var& t, const Var& u) {
  const Var cubic = t * fma(t, fma(t, 1.0 / 3, -0.5), 1);
  const Var log_base = rough_log(1 + t);
  const Var excess = fma(3 * d, log_base - cubic, -rough_log(1 - u));
  // The logarithm of 1 - u is at most 17 in size, and so is its share of the error.
  const Var doubt = fma(3 * d, 1 + abs(log_base) + abs(cubic), 17) * rough_log_error;
  Var accepted = excess > 0;
  when(!(abs(excess) > doubt), [&] { accepted = -log1p(-u) > 3 * (d * remainder_of_log(t)); });
  return accepted;
}

/// d (1 + t)^3.
Var proposal(const Var& d, const Var& t) {
  const Var base = 1 + t;
  // For a huge shape, all that matters of t is in the digits that 1 + t drops.
  return where(t > -0.25, fma(d, t * fma(t, t + 3, 3), d), d * base * base * base);
}

}  // namespace

GammaDraw draw_gamma(Stream& stream, const Var& shape) {
  const Dtype real = shape.dtype();
  // A draw at shape + 1, times uniform^(1 / shape), is a draw at shape.
  const Var is_boosted = shape < 1;
  const Var d = where(is_boosted, shape + 2.0 / 3, shape - 1.0 / 3);
  const Var slope = quick_divide(1.0 / 3, quick_sqrt(d));

  Var accepted_t(0, real);
  Var spare_word(0, real == float32 ? uint32 : uint64);
  stream.until_accepted([&](Source& source) {
    const Var z = source.normal(real);
    const Var u = source.open_uniform(real);
    spare_word = word_for(source, real);
    const Var t = z * slope;
    const Var base = 1 + t;
    // Compilers make one instruction of this minimum, since it has no care for NaN.
    Var accepted = 12 * u * where(base < 1, base, 1) > square(z * t);
    when(!accepted && t > -1, [&] { accepted = is_accepted(d, t, u); });
    accepted_t = where(accepted, t, 0);
    return accepted;
  });

  Var exponential(0, real);
  when(is_boosted, [&] { exponential = Split(spare_word).exponential(); });
  return {shape, proposal(d, accepted_t), exponential};
}

Var GammaDraw::value() const { return times(Var(1, core.dtype())); }

Var GammaDraw::times(const Var& scale) const {
  Var factor = scale;
  when(shape < 1, [&] {
    // A quick division needs a normal divisor, and from this shape down every draw is 0.
    constexpr double least_shape = 0x1p-100;
    const Var divisor = where(least_shape < shape, shape, least_shape);
    // As `times_exp`, which would also spend time on a positive exponent.
    const Var root = exp(quick_divide(exponential * -0.5, divisor));
    factor = scale * root * root;
  });
  return core * factor;
}

Var standard_gamma(Stream& stream, const Var& shape) { return draw_gamma(stream, shape).value(); }

Var log_standard_gamma(Stream& stream, const Var& shape) {
  const GammaDraw draw = draw_gamma(stream, shape);
  return log(draw.core) - draw.exponential / abs(shape);
}

}  // namespace headroom::random
