#include <array>
#include <utility>

#include <headroom/continuous.hpp>

#include "random/reals.hpp"

// The normal law, and those that are a function of one normal draw.
namespace headroom {
namespace random {
namespace {

Var sample_normal(Stream& stream, const Terms& terms) {
  return fma(stream.normal(terms.real), terms[1], terms[0]);
}

Var normal_log_prob(const Var& x, const Terms& terms) {
  const Var z = standardized(x, terms[0], terms[1]);
  const Var density = -0.5 * z * z - (log(terms[1]) + log_two_pi / 2);
  return unless_degenerate(density, terms[1] == 0, x, terms[0]);
}

constexpr std::array normal_parameters{ParameterSpec{"mean", finite},
                                       ParameterSpec{"sd", non_negative}};
constexpr Law normal{"Normal", Outcome::real, normal_parameters, sample_normal, normal_log_prob};

Var sample_log_normal(Stream& stream, const Terms& terms) {
  return saturated(exp(sample_normal(stream, terms)), terms);
}

Var log_normal_log_prob(const Var& x, const Terms& terms) {
  const Var density = where(x > 0, normal_log_prob(log(x), terms) - log(x), -infinity);
  return unless_degenerate(density, terms[1] == 0, x, exp(terms[0]));
}

constexpr std::array log_normal_parameters{ParameterSpec{"mean", finite},
                                           ParameterSpec{"sigma", non_negative}};
constexpr Law log_normal{"LogNormal", Outcome::real, log_normal_parameters, sample_log_normal,
                         log_normal_log_prob};

/// Michael, Schucany and Haas (1976). The two roots of their quadratic are the mean divided and
/// multiplied by one ratio, a form in which nothing cancels.
Var sample_wald(Stream& stream, const Terms& terms) {
  const Var& mean = terms[0];
  const Var s = abs(stream.normal(terms.real)) * 0.5 * sqrt(mean) / sqrt(terms[1]);
  const Var root_of_ratio = s + hypot(s, 1);
  const Var takes_greater = stream.open_uniform(terms.real) * (1 + square(root_of_ratio)) < 1;
  const Var factor = where(takes_greater, root_of_ratio, 1 / root_of_ratio);
  return saturated(mean * factor * factor, terms);
}

Var wald_log_prob(const Var& x, const Terms& terms) {
  const Var z = (x - terms[0]) / terms[0] * (sqrt(terms[1]) / sqrt(x));
  return where(x > 0, 0.5 * (log(terms[1]) - 3 * log(x) - log_two_pi) - 0.5 * z * z, -infinity);
}

constexpr std::array wald_parameters{ParameterSpec{"mean", positive},
                                     ParameterSpec{"scale", positive}};
constexpr Law wald{"Wald", Outcome::real, wald_parameters, sample_wald, wald_log_prob};

}  // namespace
}  // namespace random

Normal::Normal(Parameter mean, Parameter sd, SourceLocation where)
    : Distribution(random::normal, {std::move(mean), std::move(sd)}, where) {}

LogNormal::LogNormal(Parameter mean, Parameter sigma, SourceLocation where)
    : Distribution(random::log_normal, {std::move(mean), std::move(sigma)}, where) {}

Wald::Wald(Parameter mean, Parameter scale, SourceLocation where)
    : Distribution(random::wald, {std::move(mean), std::move(scale)}, where) {}

}  // namespace headroom
