#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include <headroom/continuous.hpp>

#include "random/reals.hpp"

namespace headroom {
namespace random {
namespace {

using std::numbers::pi;

/// The same direction, in [-pi, pi].
Var principal(const Var& angle) {
  Var result = angle;
  when(abs(angle) > pi, [&] { result = arctan2(sin(angle), cos(angle)); });
  return result;
}

/// Best and Fisher (1979), in terms of the tangent of half the angle. Their cosine is 1 to within
/// rounding when kappa is large, and their constants cancel when it is small.
Var sample_von_mises(Stream& stream, const Terms& terms) {
  const Var& kappa = terms[1];
  const Var least = 0.5 + 0.25 / (hypot(kappa, 0.5) + kappa);
  const Var spread = sqrt(0.5 * least) / sqrt(0.5 * least + kappa);
  Var tangent = terms.number(0);
  stream.until_accepted([&](Source& source) {
    tangent = spread * Split(source, terms.real).cauchy();
    const Var c = least + 2 * (kappa * tangent * tangent) / fma(tangent, tangent, 1);
    return source.open_uniform(terms.real) <= c * exp(1 - c);
  });
  const Var angle = principal(terms[0]) + 2 * arctan(tangent);
  // The nearest float32 is above pi.
  const Var bound = terms.number(terms.real == float32 ? 0x1.921fb4p1 : pi);
  return confined(where(abs(angle) > pi, angle - copysign(2 * pi, angle), angle), -bound, bound,
                  Upper::included, terms);
}

/// log(2 pi I0(kappa)) - kappa, by the Bessel function's power series or its asymptotic one.
Var log_normalizer(const Var& kappa) {
  const Dtype real = kappa.dtype();
  const int crossover = real == float32 ? 9 : 20;
  const Var is_small = kappa < crossover;
  Var term(1, real);
  Var sum = term;
  loop(2 * crossover, [&](const Var& pass) {
    const Var k = pass.astype(real) + 1;
    term *= where(is_small, square(kappa / (2 * k)), square(2 * k - 1) / (8 * k) / kappa);
    sum += term;
  });
  return log(sum * where(is_small, 2 * pi * exp(-kappa), std::sqrt(2 * pi) / sqrt(kappa)));
}

Var von_mises_log_prob(const Var& x, const Terms& terms) {
  const Var sine = sin(0.5 * (principal(x) - principal(terms[0])));
  return -2 * (terms[1] * sine * sine) - log_normalizer(terms[1]);
}

constexpr std::array von_mises_parameters{ParameterSpec{"mu", finite},
                                          ParameterSpec{"kappa", non_negative}};
constexpr Law von_mises{"VonMises", Outcome::real, von_mises_parameters, sample_von_mises,
                        von_mises_log_prob};

}  // namespace
}  // namespace random

VonMises::VonMises(Parameter mu, Parameter kappa, SourceLocation where)
    : Distribution(random::von_mises, {std::move(mu), std::move(kappa)}, where) {}

}  // namespace headroom
