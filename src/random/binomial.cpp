#include "random/binomial.hpp"

#include <array>
#include <utility>

#include <headroom/discrete.hpp>

#include "random/counts.hpp"
#include "random/special.hpp"

namespace headroom {
namespace random {
namespace {

/// Trials as seen from their rarer outcome, so that `p` is at most 1/2.
struct Trials {
  Trials(const Var& count, const Chance& chance)
      : p(chance.rarer()),
        n(precise_count(count, p.high.dtype())),
        mean(mean_of(n * p)),
        others((count - mean.whole).astype(p.high.dtype())) {}

  /// Of k outcomes of that kind and `rest` of the other, less a term that depends only on n.
  [[nodiscard]] Var log_mass(const Var& k, const Var& rest, const Var& excess) const {
    return where(k >= 0 && rest >= 0,
                 log_poisson_mass(k, mean.rounded, excess) +
                     log_poisson_mass(rest, others - mean.fraction, -excess),
                 -infinity);
  }

  Precise p;
  Precise n;
  Mean mean;
  /// n less the whole part of the mean.
  Var others;
};

constexpr std::array binomial_parameters{ParameterSpec{"n", any_count},
                                         ParameterSpec{"p", probability}, rounding};

Var sample_binomial(Stream& stream, const Terms& terms) {
  return fitted(terms, binomial(stream, terms[0], chance_of(unrounded(terms))));
}

Var binomial_log_prob(const Var& x, const Terms& terms) {
  const Chance chance = chance_of(unrounded(terms));
  const Trials trials(terms[0], chance);
  const Var k = where(chance.is_likely(), terms[0] - x, x);
  const Var& n = trials.n.high;
  return trials.log_mass(k.astype(terms.real), (terms[0] - k).astype(terms.real),
                         trials.mean.excess(k)) -
         log_poisson_mass(n, n, terms.number(0));
}

constexpr Law binomial_law{"Binomial", Outcome::integer, binomial_parameters, sample_binomial,
                           binomial_log_prob};

}  // namespace

Var binomial(Stream& stream, const Var& n, const Chance& chance) {
  const Trials trials(n, chance);
  const Mean& mean = trials.mean;
  const Var& p = trials.p.high;
  const Dtype real = p.dtype();
  const Var whole = mean.whole.astype(real);
  const auto log_mass = [&](const Var& offset) {
    return trials.log_mass(whole + offset, trials.others - offset, offset - mean.fraction);
  };
  Var at_mode(0, real);
  when(mean.rounded >= rejection_mean, [&] { at_mode = log_mass(floor(mean.fraction + p)); });

  const Var odds = p / (1 - p);
  const Var sd = sqrt(mean.rounded * (1 - p));
  const Var b = fma(sd, 2.53, 1.15);
  const Var count = sample_count(
      stream, {.mean = mean,
               .sd = sd,
               .first_mass = [&] { return exp(trials.n.high * log1p(-p)); },
               .mass_ratio = [&](const Var& k) { return (trials.n.high - (k - 1)) * odds / k; },
               .hat = {.a = fma(b, 0.0248, fma(p, 0.01, -0.0873)),
                       .b = b,
                       .shift = Var(0.5, real),
                       .squeeze = 0.92 - 4.2 / b,
                       .height = (2.83 + 5.1 / b) * sd},
               .log_mass = [&](const Var& offset) { return log_mass(offset) - at_mode; }});
  return where(chance.is_likely(), n - count, count);
}

}  // namespace random

Binomial::Binomial(Parameter n, const Parameter& p, SourceLocation where)
    : Distribution(random::binomial_law, {std::move(n), p, random::rounding_of(p)}, where) {}

}  // namespace headroom
