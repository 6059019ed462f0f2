#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include <headroom/continuous.hpp>

#include "random/law.hpp"

namespace headroom {
namespace random {
namespace {

constexpr std::array normal_parameters{ParameterSpec{"mean", finite},
                                       ParameterSpec{"sd", non_negative}};

Var sample_normal(Stream& stream, const Terms& terms) {
  return fma(stream.normal(terms.real), terms[1], terms[0]);
}

Var normal_log_prob(const Var& x, const Terms& terms) {
  const Var z = (x - terms[0]) / terms[1];
  return -0.5 * z * z - log(terms[1]) - std::log(2 * std::numbers::pi) / 2;
}

constexpr Law normal{"Normal", Outcome::real, normal_parameters, sample_normal, normal_log_prob};

}  // namespace
}  // namespace random

Normal::Normal(Parameter mean, Parameter sd, SourceLocation where)
    : Distribution(random::normal, {std::move(mean), std::move(sd)}, where) {}

}  // namespace headroom
