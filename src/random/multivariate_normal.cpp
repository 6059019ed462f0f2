#include <algorithm>
#include <utility>

#include <headroom/multivariate.hpp>

#include "base/fail.hpp"
#include "base/shape.hpp"
#include "random/reals.hpp"
#include "random/vector_laws.hpp"
#include "trace/indexing.hpp"
#include "trace/tracer.hpp"

// The covariance is L L^T, by Cholesky's method with pivoting: each column of L comes from the
// coordinate with the largest share of its variance still unexplained. That is stable for a
// singular matrix too, and does not depend on the coordinates' units.
namespace headroom {
namespace random {
namespace {

/// One thread does the k^3 work of factoring.
constexpr std::int64_t most_dimensions = 1024;

/// The parts of what `factor_covariance` writes.
struct Factor {
  const Row& numbers;
  const Var& k;

  /// All 0 from the rank on.
  [[nodiscard]] Row column(const Var& j) const { return numbers.piece(j, k); }
  /// The coordinate that each column came from, or -1 from the rank on.
  [[nodiscard]] Row pivots() const { return numbers.piece(k, k); }
  /// Each coordinate's unexplained variance, or minus infinity once it has been a pivot.
  [[nodiscard]] Row residuals() const { return numbers.piece(k + 1, k); }
};

class Factoring {
 public:
  Factoring(const Terms& terms, const Row& covariance, Dtype precision, const Factor& factor)
      : terms_(terms),
        covariance_(covariance),
        factor_(factor),
        k_(factor.k),
        residuals_(factor.residuals()),
        tolerance_(precision == float64 ? 1e-8 : 1e-4),
        noise_(4 * epsilon(widened(precision)) * sqrt(k_.astype(terms.real))) {}

  void run() const {
    check_entries();
    loop(k_, [&](const Var& i) { residuals_[i] = entry(i, i); });
    loop(k_, [&](const Var& j) {
      const Var pivot = choose_pivot();
      factor_.pivots()[j] = pivot;
      loop(k_, [&](const Var& i) { factor_.column(j)[i] = 0; });
      when(pivot >= 0, [&] { eliminate(j, pivot); });
    });
    check_remainder();
  }

 private:
  [[nodiscard]] Var entry(const Var& i, const Var& j) const {
    return covariance_[i * k_ + j].astype(terms_.real);
  }

  [[nodiscard]] Var is_negligible(const Var& x, const Var& i, const Var& j) const {
    return abs(x) <= tolerance_ * sqrt(entry(i, i)) * sqrt(entry(j, j));
  }

  [[nodiscard]] Var is_unused(const Var& i) const { return residuals_[i] > -infinity; }

  /// What the first `columns` leave of an entry.
  [[nodiscard]] Var unexplained(const Var& i, const Var& j, const Var& columns) const {
    Var rest = entry(i, j);
    loop(columns, [&](const Var& m) {
      const Row column = factor_.column(m);
      rest = fma(-column[i], column[j], rest);
    });
    return rest;
  }

  void require_semidefinite(const Var& holds, const Var& i) const {
    terms_.require(holds, "covariance is not positive semi-definite, as its row {0} shows", i);
  }

  void check_entries() const {
    loop(covariance_.size, [&](const Var& flat) {
      static_cast<void>(normal_covariance.checked(terms_, flat, covariance_[flat]));
    });
    loop(k_, [&](const Var& i) {
      require_semidefinite(entry(i, i) >= 0, i);
      loop(i, [&](const Var& j) {
        terms_.require(is_negligible(entry(i, j) - entry(j, i), i, j),
                       "covariance is not symmetric: its row {0} differs from that column", i);
      });
    });
  }

  [[nodiscard]] Var choose_pivot() const {
    Var pivot = -1;
    Var best = noise_;
    loop(k_, [&](const Var& i) {
      const Var share = residuals_[i] / abs(entry(i, i));
      pivot = where(share > best, i, pivot);
      best = where(share > best, share, best);
    });
    return pivot;
  }

  void eliminate(const Var& j, const Var& pivot) const {
    const Row column = factor_.column(j);
    const Var root = sqrt(residuals_[pivot]);
    column[pivot] = root;
    residuals_[pivot] = -infinity;
    loop(k_, [&](const Var& i) {
      when(is_unused(i), [&] {
        const Var loading = unexplained(i, pivot, j) / root;
        const Var residual = fma(-loading, loading, residuals_[i]);
        require_semidefinite(residual >= -tolerance_ * entry(i, i), i);
        column[i] = loading;
        residuals_[i] = residual;
      });
    });
  }

  /// Coordinates that have no variance left may have no covariance left either.
  void check_remainder() const {
    loop(k_, [&](const Var& i) {
      loop(i, [&](const Var& j) {
        when(is_unused(i) && is_unused(j),
             [&] { require_semidefinite(is_negligible(unexplained(i, j, k_), i, j), i); });
      });
    });
  }

  const Terms& terms_;
  const Row& covariance_;
  const Factor& factor_;
  Var k_;
  Row residuals_;
  /// As shares of a variance: what an entry may be wrong by, and what counts as none left.
  double tolerance_;
  Var noise_;
};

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
  const Row factor = local_row(factor_size(k), terms.real, where);
  factor_covariance(terms, matrix, widest_float_in(covariance).value_or(terms.real), k, factor);
  return factor;
}

}  // namespace

void factor_covariance(const Terms& terms, const Row& covariance, Dtype precision, const Var& k,
                       const Row& factor) {
  const Factor parts{factor, k};
  Factoring(terms, covariance, precision, parts).run();
}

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
