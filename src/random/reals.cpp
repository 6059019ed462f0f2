#include "random/reals.hpp"

#include <cmath>
#include <limits>
#include <numbers>

#include "random/quick.hpp"

namespace headroom::random {
namespace {

using Single = std::numeric_limits<float>;
using Double = std::numeric_limits<double>;

/// (word + 1/2) / 2^bits.
Var midpoint(const Var& word) {
  if (word.dtype() == uint32) return fma(word.astype(float32), 0x1p-32, 0x1p-33);
  return fma(word.astype(float64), 0x1p-64, 0x1p-65);
}

/// The type whose values the caller will see.
Dtype stored_type(const Terms& terms) {
  return terms.result == float16 || terms.result == float32 ? terms.result : terms.real;
}

}  // namespace

double largest(Dtype type) {
  if (type == float16) return 65504;
  return type == float32 ? Single::max() : Double::max();
}

double smallest_normal(Dtype type) { return type == float32 ? Single::min() : Double::min(); }

double epsilon(Dtype type) { return type == float32 ? Single::epsilon() : Double::epsilon(); }

Var word_for(Source& source, Dtype type) {
  return type == float32 ? source.bits() : source.bits64();
}

Split::Split(Source& source, Dtype type) : Split(word_for(source, type)) {}

Split::Split(const Var& word) : below(midpoint(word)), above(midpoint(~word)) {}

Var Split::exponential() const { return log1p(quick_divide(below, above)); }

Var Split::cauchy() const {
  return 1 / tan(where(below < above, -below, above) * std::numbers::pi);
}

Var standardized(const Var& x, const Var& origin, const Var& scale) {
  const Var fits = isfinite(x - origin);
  const Var ratio = where(fits, x - origin, x * 0.5 - origin * 0.5) / scale;
  return where(fits, ratio, ratio * 2);
}

Var log_distance(const Var& low, const Var& high) {
  const Var fits = isfinite(high - low);
  const Var logarithm = log(where(fits, high - low, high * 0.5 - low * 0.5));
  return where(fits, logarithm, logarithm + std::numbers::ln2);
}

Var between(const Var& from, const Var& to, const Var& fraction) {
  const Var fits = isfinite(to - from);
  const Var start = where(fits, from, from * 0.5);
  const Var part = fma(fraction, where(fits, to, to * 0.5) - start, start);
  return part * where(fits, Var(1, part.dtype()), 2);
}

Var log1p_square(const Var& x, const Var& origin, const Var& scale) {
  Var result = log1p(square(standardized(x, origin, scale)));
  when(isinf(result),
       [&] { result = 2 * (log_distance(minimum(x, origin), maximum(x, origin)) - log(scale)); });
  return result;
}

Var times_exp(const Var& factor, const Var& exponent) {
  // Kept finite, so that a factor of 0 gives 0.
  const Var root = exp(minimum(exponent * 0.5, std::floor(std::log(largest(factor.dtype())))));
  return factor * root * root;
}

Var saturated(const Var& x, const Terms& terms) {
  const double limit = largest(stored_type(terms));
  return clip(x, -limit, limit);
}

Var confined(const Var& x, const Var& low, const Var& high, Upper upper, const Terms& terms) {
  const Dtype stored = stored_type(terms);
  if (stored == terms.real) {
    // Quicker than `clip`, since no bound is NaN.
    const Var greatest = upper == Upper::included ? high : nextafter(high, low);
    const Var raised = where(x < low, low, x);
    return where(greatest < raised, greatest, raised);
  }
  const Var near_low = low.astype(stored);
  const Var near_high = high.astype(stored);
  const Var too_high = upper == Upper::included ? near_high > high : near_high >= high;
  const Var least = where(near_low < low, nextafter(near_low, infinity), near_low);
  const Var greatest = where(too_high, nextafter(near_high, -infinity), near_high);
  // The interval may lie between two values of the type.
  return where(least <= greatest, clip(x, least, greatest), x);
}

Var unless_degenerate(const Var& log_density, const Var& is_degenerate, const Var& x,
                      const Var& point) {
  const Var unbounded(infinity, log_density.dtype());
  return where(is_degenerate, where(x == point, unbounded, -unbounded), log_density);
}

Var from_zero(const Var& x, const Var& inside, const Var& shape, const Var& log_factor) {
  const Var at_zero = where(shape == 1, log_factor, (1 - shape) * infinity);
  return where(x > 0, inside, where(x == 0, at_zero, -infinity));
}

}  // namespace headroom::random
