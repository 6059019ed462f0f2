#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include <headroom/continuous.hpp>

#include "random/reals.hpp"

// Everything is measured from the bound that is nearer to the mean, so that an interval far out in
// a tail, or a very narrow one, loses no digits.
namespace headroom {
namespace random {
namespace {

using std::numbers::pi;
using std::numbers::sqrt2;

/// The interval in standard deviations, reflected if need be so that `start + end >= 0`.
struct Interval {
  Var is_reflected;
  Var start;
  Var end;
  /// Accurate even where `end - start` is not.
  Var width;
  /// The bounds that `start` and `end` stand for.
  Var near;
  Var far;
};

Interval interval_of(const Terms& terms) {
  const Var low = standardized(terms[2], terms[0], terms[1]);
  const Var high = standardized(terms[3], terms[0], terms[1]);
  const Var reflect = -low > high;
  return {reflect,
          minimum(where(reflect, -high, low), largest(terms.real)),
          where(reflect, -low, high),
          standardized(terms[3], terms[2], terms[1]),
          where(reflect, terms[3], terms[2]),
          where(reflect, terms[2], terms[3])};
}

/// An interval that holds [-1, 1] takes normal draws until one falls inside. Any other proposes an
/// offset from a truncated exponential, at the rate of Robert (1995), or the best one for a narrow
/// interval. Either way over half of the attempts succeed.
Var sample_truncated_normal(Stream& stream, const Terms& terms) {
  const Interval interval = interval_of(terms);
  const Var& start = interval.start;
  const Var is_central = start < -1;
  const Var step = where(interval.is_reflected, -terms[1], terms[1]);
  // The offset at which the proposal touches the density.
  const Var touch = minimum(1 / (0.5 * start + hypot(0.5 * start, 1)), 0.5 * interval.width);
  const Var rate = start + touch;
  const Var decay = rate * interval.width;
  const Var is_flat = decay < epsilon(terms.real);
  const Var kept = -expm1(-decay);
  const Var lost = exp(-decay);

  Var x = where(is_central, terms[0], interval.near);
  stream.until_accepted([&](Source& source) {
    Var accepted = false;
    const auto try_normal = [&] {
      const Var z = source.normal(terms.real);
      accepted = z >= start && z <= interval.end;
      x = where(accepted, fma(z, step, terms[0]), x);
    };
    const auto try_exponential = [&] {
      const Split u(source, terms.real);
      const Var offset = where(is_flat, u.below * interval.width,
                               log1p(u.below * kept / fma(u.below, lost, u.above)) / rate);
      accepted = source.open_uniform(terms.real) <= exp(-0.5 * square(offset - touch));
      const Var proposal = where(is_flat, between(interval.near, interval.far, u.below),
                                 fma(offset, step, interval.near));
      x = where(accepted, proposal, x);
    };
    when(is_central, try_normal, try_exponential);
    return accepted;
  });
  return confined(saturated(x, terms), terms[2], terms[3], Upper::included, terms);
}

/// The mean of exp(-s (start + s / 2)) over s in [0, width], by its Taylor series.
Var mean_height(const Var& start, const Var& width) {
  const Dtype real = start.dtype();
  Var before(0, real);
  Var term(1, real);
  Var sum = term;
  loop(real == float32 ? 14 : 26, [&](const Var& pass) {
    const Var k = pass.astype(real) + 1;
    const Var next = -(start * width * term + width * width * before) / k;
    before = term;
    term = next;
    sum += term / (k + 1);
  });
  return sum;
}

/// The mass above `z` over the density at `z`, for z >= 0.
Var mills_ratio(const Var& z) {
  const Dtype real = z.dtype();
  const int depth = real == float32 ? 12 : 36;
  Var fraction = z;
  loop(depth, [&](const Var& pass) { fraction = z + (depth - pass).astype(real) / fraction; });
  const Var scaled = z / sqrt2;
  return where(z < 3.5, erfc(scaled) * exp(square(scaled)) * std::sqrt(pi / 2), 1 / fraction);
}

Var truncated_normal_log_prob(const Var& x, const Terms& terms) {
  const Interval interval = interval_of(terms);
  const Var& start = interval.start;
  const Var& width = interval.width;
  const Var offset = abs(standardized(x, interval.near, terms[1]));
  Var density = -offset * (start + 0.5 * offset);

  const auto narrow = [&] {
    density -= log(mean_height(start, width)) + log_distance(terms[2], terms[3]);
  };
  const auto around_mean = [&] {
    const Var z = standardized(x, terms[0], terms[1]);
    const Var mass = 0.5 * (erf(interval.end / sqrt2) - erf(start / sqrt2));
    density = -0.5 * z * z - (log(mass) + log(terms[1]) + log_two_pi / 2);
  };
  const auto in_tail = [&] {
    const Var beyond = exp(-width * (start + 0.5 * width)) * mills_ratio(interval.end);
    density -= log(mills_ratio(start) - beyond) + log(terms[1]);
  };
  when(width * (abs(start) + 0.5 * width) < 0.5, narrow,
       [&] { when(start < 0, around_mean, in_tail); });
  return where(x >= terms[2] && x <= terms[3], density, -infinity);
}

constexpr std::array truncated_normal_parameters{
    ParameterSpec{"mean", finite}, ParameterSpec{"sd", positive},
    ParameterSpec{"low", {-infinity, infinity, true, false, "finite or minus infinity"}},
    ParameterSpec{"high", {-infinity, infinity, false, true, "finite or infinity"}}};
constexpr std::array truncated_normal_order{Ordering{2, 3}};
constexpr Law truncated_normal{"TruncatedNormal",           Outcome::real,
                               truncated_normal_parameters, sample_truncated_normal,
                               truncated_normal_log_prob,   truncated_normal_order};

}  // namespace
}  // namespace random

TruncatedNormal::TruncatedNormal(Parameter mean, Parameter sd, Parameter low, Parameter high,
                                 SourceLocation where)
    : Distribution(random::truncated_normal,
                   {std::move(mean), std::move(sd), std::move(low), std::move(high)}, where) {}

}  // namespace headroom
