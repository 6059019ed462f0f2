#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include <headroom/continuous.hpp>

#include "random/reals.hpp"

// The laws whose distribution functions have a simple inverse. Each takes one word, or two.
namespace headroom {
namespace random {
namespace {

using std::numbers::ln2;
using std::numbers::pi;

constexpr std::array only_scale{ParameterSpec{"scale", non_negative}};
constexpr std::array only_shape{ParameterSpec{"a", positive}};
constexpr std::array loc_and_scale{ParameterSpec{"loc", finite},
                                   ParameterSpec{"scale", non_negative}};

Var exponential_from(Stream& stream, const Terms& terms) {
  return Split(stream, terms.real).exponential();
}

Var sample_uniform(Stream& stream, const Terms& terms) {
  const Var x = between(terms[0], terms[1], stream.uniform(terms.real));
  return confined(x, terms[0], terms[1], Upper::excluded, terms);
}

Var uniform_log_prob(const Var& x, const Terms& terms) {
  return where(x >= terms[0] && x <= terms[1], -log_distance(terms[0], terms[1]), -infinity);
}

constexpr std::array uniform_parameters{ParameterSpec{"low", finite},
                                        ParameterSpec{"high", finite}};
constexpr std::array uniform_order{Ordering{0, 1, true}};
constexpr Law uniform{"Uniform",      Outcome::real,    uniform_parameters,
                      sample_uniform, uniform_log_prob, uniform_order};

Var sample_triangular(Stream& stream, const Terms& terms) {
  const Var& left = terms[0];
  const Var& right = terms[2];
  const Var shrink = where(isfinite(right - left), terms.number(1), 0.5);
  const Var width = right * shrink - left * shrink;
  const Var rising = (terms[1] * shrink - left * shrink) / width;
  const Var falling = (right * shrink - terms[1] * shrink) / width;
  const Split u(stream, terms.real);
  const Var rises = u.below * falling < u.above * rising;
  const Var x = between(where(rises, left, right), where(rises, right, left),
                        sqrt(where(rises, u.below * rising, u.above * falling)));
  return confined(x, left, right, Upper::included, terms);
}

Var triangular_log_prob(const Var& x, const Terms& terms) {
  const Var& mode = terms[1];
  const Var end = where(x < mode, terms[0], terms[2]);
  const Var shrink = where(isfinite(mode - end), terms.number(1), 0.5);
  const Var height = (x * shrink - end * shrink) / (mode * shrink - end * shrink);
  const Var inside = log(where(x == mode, 1, height)) + ln2 - log_distance(terms[0], terms[2]);
  return where(x >= terms[0] && x <= terms[2], inside, -infinity);
}

constexpr std::array triangular_parameters{
    ParameterSpec{"left", finite}, ParameterSpec{"mode", finite}, ParameterSpec{"right", finite}};
constexpr std::array triangular_order{Ordering{0, 1, true}, Ordering{1, 2, true}, Ordering{0, 2}};
constexpr Law triangular{"Triangular",      Outcome::real,       triangular_parameters,
                         sample_triangular, triangular_log_prob, triangular_order};

Var sample_exponential(Stream& stream, const Terms& terms) {
  return exponential_from(stream, terms) * terms[0];
}

Var exponential_log_prob(const Var& x, const Terms& terms) {
  const Var density = where(x >= 0, -x / terms[0] - log(terms[0]), -infinity);
  return unless_degenerate(density, terms[0] == 0, x, 0);
}

constexpr Law exponential{"Exponential", Outcome::real, only_scale, sample_exponential,
                          exponential_log_prob};

Var sample_rayleigh(Stream& stream, const Terms& terms) {
  return sqrt(2 * exponential_from(stream, terms)) * terms[0];
}

Var rayleigh_log_prob(const Var& x, const Terms& terms) {
  const Var z = x / terms[0];
  const Var density = where(x > 0, log(x) - 2 * log(terms[0]) - 0.5 * z * z, -infinity);
  return unless_degenerate(density, terms[0] == 0, x, 0);
}

constexpr Law rayleigh{"Rayleigh", Outcome::real, only_scale, sample_rayleigh, rayleigh_log_prob};

Var sample_weibull(Stream& stream, const Terms& terms) {
  const Var x = exp(log(exponential_from(stream, terms)) / terms[0]);
  return where(terms[0] == 0, 0, saturated(x, terms));
}

Var weibull_log_prob(const Var& x, const Terms& terms) {
  const Var& a = terms[0];
  const Var hazard = pow(x, a);
  const Var inside = where(isinf(hazard), -hazard, log(a) + (a - 1) * log(x) - hazard);
  return unless_degenerate(from_zero(x, inside, a, terms.number(0)), a == 0, x, 0);
}

constexpr std::array weibull_parameters{ParameterSpec{"a", non_negative}};
constexpr Law weibull{"Weibull", Outcome::real, weibull_parameters, sample_weibull,
                      weibull_log_prob};

Var sample_pareto(Stream& stream, const Terms& terms) {
  return saturated(expm1(exponential_from(stream, terms) / terms[0]), terms);
}

Var pareto_log_prob(const Var& x, const Terms& terms) {
  return where(x >= 0, log(terms[0]) - (terms[0] + 1) * log1p(x), -infinity);
}

constexpr Law pareto{"Pareto", Outcome::real, only_shape, sample_pareto, pareto_log_prob};

Var sample_power(Stream& stream, const Terms& terms) {
  return exp(-exponential_from(stream, terms) / terms[0]);
}

Var power_log_prob(const Var& x, const Terms& terms) {
  const Var& a = terms[0];
  return from_zero(x, where(x <= 1, log(a) + (a - 1) * log(x), -infinity), a, terms.number(0));
}

constexpr Law power_law{"Power", Outcome::real, only_shape, sample_power, power_log_prob};

// The families with a location and a scale.

Var shifted(const Var& z, const Terms& terms) { return fma(z, terms[1], terms[0]); }

Var unshifted(const Var& x, const Terms& terms) { return standardized(x, terms[0], terms[1]); }

Var rescaled(const Var& standard_log_prob, const Var& x, const Terms& terms) {
  return unless_degenerate(standard_log_prob - log(terms[1]), terms[1] == 0, x, terms[0]);
}

Var sample_cauchy(Stream& stream, const Terms& terms) {
  return saturated(shifted(Split(stream, terms.real).cauchy(), terms), terms);
}

Var cauchy_log_prob(const Var& x, const Terms& terms) {
  return rescaled(-log1p_square(x, terms[0], terms[1]) - std::log(pi), x, terms);
}

constexpr Law cauchy{"Cauchy", Outcome::real, loc_and_scale, sample_cauchy, cauchy_log_prob};

Var sample_laplace(Stream& stream, const Terms& terms) {
  const Split u(stream, terms.real);
  const Var left = log(2 * minimum(u.below, u.above));
  return shifted(where(u.below < u.above, left, -left), terms);
}

Var laplace_log_prob(const Var& x, const Terms& terms) {
  return rescaled(-abs(unshifted(x, terms)) - ln2, x, terms);
}

constexpr Law laplace{"Laplace", Outcome::real, loc_and_scale, sample_laplace, laplace_log_prob};

Var sample_logistic(Stream& stream, const Terms& terms) {
  const Split u(stream, terms.real);
  return shifted(log(u.below / u.above), terms);
}

Var logistic_log_prob(const Var& x, const Terms& terms) {
  const Var left = -abs(unshifted(x, terms));
  return rescaled(left - 2 * log1p(exp(left)), x, terms);
}

constexpr Law logistic{"Logistic", Outcome::real, loc_and_scale, sample_logistic,
                       logistic_log_prob};

Var sample_gumbel(Stream& stream, const Terms& terms) {
  return shifted(-log(exponential_from(stream, terms)), terms);
}

Var gumbel_log_prob(const Var& x, const Terms& terms) {
  const Var z = maximum(unshifted(x, terms), -largest(terms.real));
  return rescaled(-z - exp(-z), x, terms);
}

constexpr Law gumbel{"Gumbel", Outcome::real, loc_and_scale, sample_gumbel, gumbel_log_prob};

}  // namespace
}  // namespace random

Uniform::Uniform(Parameter low, Parameter high, SourceLocation where)
    : Distribution(random::uniform, {std::move(low), std::move(high)}, where) {}

Triangular::Triangular(Parameter left, Parameter mode, Parameter right, SourceLocation where)
    : Distribution(random::triangular, {std::move(left), std::move(mode), std::move(right)},
                   where) {}

Exponential::Exponential(Parameter scale, SourceLocation where)
    : Distribution(random::exponential, {std::move(scale)}, where) {}

Rayleigh::Rayleigh(Parameter scale, SourceLocation where)
    : Distribution(random::rayleigh, {std::move(scale)}, where) {}

Weibull::Weibull(Parameter a, SourceLocation where)
    : Distribution(random::weibull, {std::move(a)}, where) {}

Pareto::Pareto(Parameter a, SourceLocation where)
    : Distribution(random::pareto, {std::move(a)}, where) {}

Power::Power(Parameter a, SourceLocation where)
    : Distribution(random::power_law, {std::move(a)}, where) {}

Cauchy::Cauchy(Parameter loc, Parameter scale, SourceLocation where)
    : Distribution(random::cauchy, {std::move(loc), std::move(scale)}, where) {}

Laplace::Laplace(Parameter loc, Parameter scale, SourceLocation where)
    : Distribution(random::laplace, {std::move(loc), std::move(scale)}, where) {}

Logistic::Logistic(Parameter loc, Parameter scale, SourceLocation where)
    : Distribution(random::logistic, {std::move(loc), std::move(scale)}, where) {}

Gumbel::Gumbel(Parameter loc, Parameter scale, SourceLocation where)
    : Distribution(random::gumbel, {std::move(loc), std::move(scale)}, where) {}

}  // namespace headroom
