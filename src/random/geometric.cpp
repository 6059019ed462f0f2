#include <array>
#include <cmath>
#include <cstddef>
#include <numbers>

#include <headroom/discrete.hpp>

#include "random/counts.hpp"

// The geometric law, and the two with long tails that are drawn by way of it.
namespace headroom {
namespace random {
namespace {

using std::numbers::ln2;

/// Trials up to the first success, where `log_q` is the logarithm of the chance of a failure.
Var geometric(Stream& stream, const Var& log_q) {
  const Dtype real = log_q.dtype();
  const Fraction draw(stream);
  const Chance below{precise(draw.from_zero(real)), precise(draw.from_one(real))};
  const Var failures = fabs(below.log_q() / log_q).astype(int64);
  return with_low_bits(failures, failures, real, [&] { return stream.bits64(); }) + 1;
}

/// The smallest p keeps the longest wait inside int64.
constexpr std::array geometric_parameters{
    ParameterSpec{"p", {0x1p-57, 1, true, true, "between 2^-57 and 1"}}, rounding};

Var sample_geometric(Stream& stream, const Terms& terms) {
  return fitted(terms, geometric(stream, chance_of(unrounded(terms)).log_q()));
}

Var geometric_log_prob(const Var& k, const Terms& terms) {
  const Chance chance = chance_of(unrounded(terms));
  const Var failing = where(k > 1, (k - 1).astype(terms.real) * chance.log_q(), 0);
  return where(k >= 1, failing + chance.log_p(), -infinity);
}

constexpr Law geometric_law{"Geometric", Outcome::integer, geometric_parameters, sample_geometric,
                            geometric_log_prob};

constexpr std::array log_series_parameters{
    ParameterSpec{"p", {0, 1, true, false, "at least 0 and below 1"}}, rounding};

/// Kemp's mixture (1981): geometric, with a chance of success of (1 - p)^U.
Var sample_log_series(Stream& stream, const Terms& terms) {
  const Var exponent = chance_of(unrounded(terms)).log_q() * stream.open_uniform(terms.real);
  const Chance success{precise(exp(exponent)), precise(-expm1(exponent))};
  return fitted(terms, geometric(stream, success.log_q()));
}

Var log_series_log_prob(const Var& k, const Terms& terms) {
  const Chance chance = chance_of(unrounded(terms));
  const Var first = where(chance.p.high > 0, log(chance.p.high / -chance.log_q()), 0);
  const Var later = (k - 1).astype(terms.real) * chance.log_p() - log(k.astype(terms.real));
  return where(k >= 1, first + where(k > 1, later, 0), -infinity);
}

constexpr Law log_series_law{"LogSeries", Outcome::integer, log_series_parameters,
                             sample_log_series, log_series_log_prob};

constexpr std::array zipf_parameters{
    ParameterSpec{"a", {1, infinity, false, false, "above 1 and finite"}}, rounding};

Var above_one(const Precise& a) { return (a.high - 1) + a.low; }

/// The hat is level from each power of 2 to the next. So the power is geometric, the bits below it
/// are plain random bits, and at least two attempts in three are accepted.
Var sample_zipf(Stream& stream, const Terms& terms) {
  constexpr int octaves = 63;
  const Var decay = above_one(unrounded(terms)) * ln2;
  const Var within = -expm1(-octaves * decay);
  const Var beyond = exp(-octaves * decay);
  Var count = 1;
  stream.until_accepted([&](Source& source) {
    const Fraction draw(source);
    const Chance below{precise(draw.from_zero(terms.real) * within),
                       precise(fma(draw.from_one(terms.real), within, beyond))};
    const Var octave = minimum(-below.log_q() / decay, octaves - 1).astype(int32).astype(int64);
    const Var start = 1 << octave;
    const Var rest = source.bits64().astype(int64) & (start - 1);
    const Var log_ratio = log1p(rest.astype(terms.real) / start.astype(terms.real));
    const Var is_accepted = log(source.open_uniform(terms.real)) <= -terms[0] * log_ratio;
    count = start + rest;
    return is_accepted;
  });
  return fitted(terms, count);
}

/// Of Riemann's zeta function at 1 + s, by the Euler-Maclaurin formula.
Var log_zeta(const Var& s) {
  constexpr int n = 16;
  // B(2 j) / (2 j)!
  constexpr std::array bernoulli{1. / 12, -1. / 720, 1. / 30240, -1. / 1209600, 1. / 47900160};
  const Var a = s + 1;
  Var sum = n / s + 0.5;
  // Past this the corrections are scaled to nothing, but could overflow first.
  const Var bounded = minimum(a, 1000);
  Var rising = bounded / n;
  for (std::size_t j = 0; j < bernoulli.size(); ++j) {
    sum = fma(rising, bernoulli.at(j), sum);
    rising *= (bounded + (2 * j + 1)) * (bounded + (2 * j + 2)) / (n * n);
  }
  sum *= exp2(-std::log2(n) * a);
  loop(n - 2, [&](const Var& i) { sum += exp2(-a * log2((n - 1 - i).astype(s.dtype()))); });
  return log1p(sum);
}

Var zipf_log_prob(const Var& k, const Terms& terms) {
  return where(k >= 1,
               -terms[0] * log(k.astype(terms.real)) - log_zeta(above_one(unrounded(terms))),
               -infinity);
}

constexpr Law zipf_law{"Zipf", Outcome::integer, zipf_parameters, sample_zipf, zipf_log_prob};

}  // namespace
}  // namespace random

Geometric::Geometric(const Parameter& p, SourceLocation where)
    : Distribution(random::geometric_law, {p, random::rounding_of(p)}, where) {}

LogSeries::LogSeries(const Parameter& p, SourceLocation where)
    : Distribution(random::log_series_law, {p, random::rounding_of(p)}, where) {}

Zipf::Zipf(const Parameter& a, SourceLocation where)
    : Distribution(random::zipf_law, {a, random::rounding_of(a)}, where) {}

}  // namespace headroom
