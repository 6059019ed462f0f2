#include <algorithm>
#include <utility>

#include <headroom/multivariate.hpp>

#include "base/fail.hpp"
#include "base/shape.hpp"
#include "random/cholesky.hpp"
#include "random/reals.hpp"
#include "random/vector_laws.hpp"
#include "trace/indexing.hpp"
#include "trace/tracer.hpp"

namespace headroom {
namespace random {
namespace {

/// Each thread keeps k numbers to itself.
constexpr std::int64_t most_dimensions = 1024;

std::optional<std::int64_t> length_on_host(const VectorParameter& parameter) {
  if (parameter.list() != nullptr) return std::ssize(*parameter.list());
  if (parameter.array() != nullptr) return parameter.array()->shape().back();
  return std::nullopt;
}

void check_sizes(const VectorParameter& mean, const VectorParameter& covariance) {
  const std::optional<std::int64_t> k = length_on_host(mean);
  if (!k) return;
  if (*k > most_dimensions) {
    fail("MultivariateNormal: mean has length {}, but at most {} is supported", *k,
         most_dimensions);
  }
  if (const Array* matrix = covariance.array()) {
    const Shape shape = matrix->shape();
    if (shape.size() >= 2 && shape.back() == *k && shape[shape.size() - 2] == *k) return;
    fail("MultivariateNormal: mean has length {0}, so covariance must end in ({0}, {0}), not {1}",
         *k, to_string(shape));
  }
  if (const auto items = length_on_host(covariance); items && *items != *k * *k) {
    fail("MultivariateNormal: mean has length {}, so covariance must list {} numbers, not {}", *k,
         *k * *k, *items);
  }
}

Row factor_in_kernel(const Terms& terms, const VectorParameter& covariance, std::int64_t k,
                     SourceLocation where) {
  const Row matrix = local_row(normal_covariance.listed(covariance, terms.real), where);
  const Row factor = local_row(Factor::size(k), terms.real, where);
  Factoring(terms, matrix, widest_float_in(covariance).value_or(terms.real), {factor, k}).run();
  return factor;
}

}  // namespace

// A few coordinates at a time, whose sums then stay in registers.
void draw_multivariate_normal(Stream& stream, const Terms& terms, const Row& mean,
                              const Row& factor, const Row& x, std::int64_t dimensions,
                              SourceLocation where) {
  const Var& k = mean.size;
  const Row z = scratch_row(dimensions, terms.real, where);
  loop(k, [&](const Var& j) { z[j] = stream.normal(terms.real); });
  const std::int64_t together = std::min<std::int64_t>(dimensions, 8);
  loop((k + together - 1) / together, [&](const Var& turn) {
    // The last few overlap those before them.
    const Var first = minimum(turn * together, k - together);
    std::vector<Var> sums;
    while (std::ssize(sums) < together) sums.emplace_back(0, terms.real);
    loop(k, [&](const Var& j) {
      const Var top = Factor{factor, k}.column(j).first + first;
      const Var normal = trace::load_at(z.buffer, j);
      for (int i = 0; Var & sum : sums)
        sum = fma(trace::load_at(factor.buffer, top + i++), normal, sum);
    });
    for (int further = 0; const Var& sum : sums) {
      const Var i = first + further++;
      x[i] = sum + normal_mean.checked(terms, i, mean[i]);
    }
  });
}

Var multivariate_normal_log_prob(const Terms& terms, const Row& mean, const Row& factor,
                                 const Row& x, const Row& scratch) {
  const Var& k = mean.size;
  const Factor parts{factor, k};
  Total twice_negated(terms.real);
  Var if_not_finite(-infinity, terms.real);
  // Solves L z = x - mean, in the order of the pivots.
  loop(k, [&](const Var& j) {
    const Var i = parts.pivots()[j].astype(int64);
    terms.require(i >= 0, "covariance is singular, of rank {0}, so there is no density", j);
    const Var at = x[i].astype(terms.real);
    Var rest = at - normal_mean.checked(terms, i, mean[i]);
    loop(j, [&](const Var& m) { rest = fma(-parts.column(m)[i], scratch[m], rest); });
    const Var root = parts.column(j)[i];
    const Var z = rest / root;
    scratch[j] = z;
    twice_negated.add(fma(z, z, fma(log(root), 2, log_two_pi)));
    if_not_finite = where(isnan(at), at, if_not_finite);
  });
  const Var density = -0.5 * twice_negated.value();
  return where(isfinite(density), density, if_not_finite);
}

}  // namespace random

MultivariateNormal::MultivariateNormal(VectorParameter mean, VectorParameter covariance,
                                       SourceLocation where)
    : mean_(std::move(mean)), covariance_(std::move(covariance)), where_(where) {
  random::normal_mean.check(mean_);
  random::normal_covariance.check(covariance_);
  random::check_sizes(mean_, covariance_);
}

std::vector<Var> MultivariateNormal::sample(Rng& rng, std::optional<Dtype> dtype) const {
  random::Stream& stream = random::Stream::of(rng);
  const trace::Tracer::Literals literals;
  const auto given = std::max(random::widest_float_in(mean_), random::widest_float_in(covariance_));
  const random::Terms terms =
      random::terms_for_draw("MultivariateNormal", where_, given, random::Outcome::real, dtype);
  const std::vector<Var> mean = random::normal_mean.listed(mean_, terms.real);
  const random::Row factor = random::factor_in_kernel(terms, covariance_, std::ssize(mean), where_);
  const random::Row x = random::local_row(std::ssize(mean), terms.real, where_);
  draw_multivariate_normal(stream, terms, random::local_row(mean, where_), factor, x,
                           std::ssize(mean), where_);
  return vars_in(x, mean.size(), terms.result);
}

Var MultivariateNormal::log_prob(const std::vector<Var>& x) const {
  const trace::Tracer::Literals literals;
  const auto given = std::max(random::widest_float_in(mean_), random::widest_float_in(covariance_));
  const random::Terms terms = random::terms_for_density("MultivariateNormal", where_, given,
                                                        random::widest_float_in(x).value_or(int64));
  const std::vector<Var> mean = random::normal_mean.listed(mean_, terms.real);
  random::normal_mean.check_length(std::ssize(mean), std::ssize(x));
  const random::Row factor = random::factor_in_kernel(terms, covariance_, std::ssize(mean), where_);
  const random::Row at = random::local_row(x, where_);
  const random::Row scratch = random::local_row(std::ssize(mean), terms.real, where_);
  return multivariate_normal_log_prob(terms, random::local_row(mean, where_), factor, at, scratch)
      .astype(terms.result);
}

}  // namespace headroom
