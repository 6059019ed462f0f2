#include <algorithm>
#include <utility>

#include <headroom/multivariate.hpp>

#include "base/fail.hpp"
#include "random/gamma.hpp"
#include "random/precise.hpp"
#include "random/reals.hpp"
#include "random/special.hpp"
#include "random/vector_laws.hpp"
#include "trace/tracer.hpp"

namespace headroom {
namespace random {
namespace {

constexpr std::string_view no_alpha = "alpha is all 0, but one must be positive";

/// Checks them all.
Var greatest_alpha(const Terms& terms, const Row& alpha) {
  Var greatest(0, terms.real);
  loop(alpha.size, [&](const Var& i) {
    greatest = maximum(greatest, dirichlet_alpha.checked(terms, i, alpha[i]));
  });
  terms.require(greatest > 0, no_alpha, greatest);
  return greatest;
}

/// The logarithm of a (A x)^a e^(-A x) / (a! x), where A is `total`. The density is the product of
/// these, over that for a = A and x = 1. In this form no large terms cancel.
Var dirichlet_term(const Var& a, const Var& x, const Precise& total) {
  const Var mean = total.high * x;
  const Var excess = fma(-total.low, x, fma(-total.high, x, a));
  Var term = log_poisson_term(a, mean, excess) + (log(a) - log(x));
  when(mean < smallest_normal(a.dtype()),
       [&] { term = a * log(total.high) - lgamma(a) + where(a == 1, 0, (a - 1) * log(x)); });
  return term;
}

}  // namespace

// Gamma draws, divided by their sum.
void draw_dirichlet(Stream& stream, const Terms& terms, const Row& alpha, const Row& shares) {
  const Var greatest = greatest_alpha(terms, alpha);
  // If every alpha is small, every draw may underflow. Their logarithms stand in, times `greatest`
  // so that those do not overflow in turn. For large alphas a logarithm has too few digits.
  const Var by_logarithm = greatest < 1;
  const Var scale = 1 / sqrt(greatest);
  Var top(-infinity, terms.real);
  loop(alpha.size, [&](const Var& i) {
    const Var shape = abs(alpha[i].astype(terms.real));
    const GammaDraw draw = draw_gamma(stream, shape);
    Var share(0, terms.real);
    when(
        by_logarithm,
        [&] { share = greatest * log(draw.core) - draw.exponential * (greatest / shape); },
        [&] { share = draw.times(scale); });
    shares[i] = share;
    top = maximum(top, share);
  });

  Total total(terms.real);
  loop(alpha.size, [&](const Var& i) {
    when(by_logarithm, [&] { shares[i] = exp((shares[i] - top) / greatest); });
    total.add(shares[i]);
  });
  const Var sum = total.value();
  loop(alpha.size, [&](const Var& i) { shares[i] /= sum; });
}

Var dirichlet_log_prob(const Terms& terms, const Row& alpha, const Row& x) {
  const Var greatest = greatest_alpha(terms, alpha);
  Precise total = precise(terms.number(0));
  loop(alpha.size, [&](const Var& i) { total = total + precise(alpha[i].astype(terms.real)); });
  terms.require(isfinite(total.high), "alpha reaches {0}, and its sum overflows", greatest);

  Total density(terms.real);
  Total sum(terms.real);
  Var is_possible = true;
  loop(alpha.size, [&](const Var& i) {
    const Var a = alpha[i].astype(terms.real);
    const Var share = x[i].astype(terms.real);
    // An alpha of 0 fixes its share at 0, and leaves a law over the others.
    const Var term = where(a > 0, dirichlet_term(a, share, total), 0);
    is_possible &= share >= 0 && (a > 0 || share == 0) && term > -infinity;
    density.add(term);
    sum.add(share);
  });
  density.add(-log_poisson_term(total.high, total.high, terms.number(0)) - log(total.high));
  is_possible &= abs(sum.value() - 1) <= simplex_tolerance(x.buffer.dtype());
  return where(is_possible, density.value(), where(isnan(sum.value()), sum.value(), -infinity));
}

}  // namespace random

Dirichlet::Dirichlet(VectorParameter alpha, SourceLocation where)
    : alpha_(std::move(alpha)), where_(where) {
  random::dirichlet_alpha.check(alpha_);
  const auto numbers = random::host_numbers_in(alpha_);
  if (numbers && *std::ranges::max_element(*numbers) == 0) fail("Dirichlet: {}", random::no_alpha);
}

std::vector<Var> Dirichlet::sample(Rng& rng, std::optional<Dtype> dtype) const {
  random::Stream& stream = random::Stream::of(rng);
  const trace::Tracer::Literals literals;
  const random::Terms terms = random::terms_for_draw(
      "Dirichlet", where_, random::widest_float_in(alpha_), random::Outcome::real, dtype);
  const std::vector<Var> alpha = random::dirichlet_alpha.listed(alpha_, terms.real);
  const random::Row shares = random::local_row(std::ssize(alpha), terms.real, where_);
  draw_dirichlet(stream, terms, random::local_row(alpha, where_), shares);
  return vars_in(shares, alpha.size(), terms.result);
}

Var Dirichlet::log_prob(const std::vector<Var>& x) const {
  const trace::Tracer::Literals literals;
  const random::Terms terms =
      random::terms_for_density("Dirichlet", where_, random::widest_float_in(alpha_),
                                random::widest_float_in(x).value_or(int64));
  const std::vector<Var> alpha = random::dirichlet_alpha.listed(alpha_, terms.real);
  random::dirichlet_alpha.check_length(std::ssize(alpha), std::ssize(x));
  const random::Row at = random::local_row(x, where_);
  return dirichlet_log_prob(terms, random::local_row(alpha, where_), at).astype(terms.result);
}

}  // namespace headroom
