#include "random/cholesky.hpp"

#include <utility>

#include "random/reals.hpp"
#include "random/vector_laws.hpp"

namespace headroom::random {

Factoring::Factoring(const Terms& terms, Row covariance, Dtype precision, Factor factor)
    : terms_(terms),
      covariance_(std::move(covariance)),
      factor_(std::move(factor)),
      k_(factor_.k),
      residuals_(factor_.residuals()),
      tolerance_(precision == float64 ? 1e-8 : 1e-4),
      noise_(4 * epsilon(widened(precision)) * sqrt(k_.astype(terms.real))) {}

void Factoring::run() const {
  loop(k_, [&](const Var& i) { start(i); });
  loop(k_, [&](const Var& j) {
    choose_pivot(j);
    loop(k_, [&](const Var& i) { eliminate(j, i); });
  });
  loop(k_, [&](const Var& i) { finish(i); });
}

void Factoring::start(const Var& i) const {
  loop(k_, [&](const Var& j) {
    const Var flat = i * k_ + j;
    static_cast<void>(normal_covariance.checked(terms_, flat, covariance_[flat]));
  });
  require_semidefinite(entry(i, i) >= 0, i);
  loop(i, [&](const Var& j) {
    // Another thread may be about to give a better reason.
    const Var is_fault_of_row_j =
        !isfinite(entry(j, i)) || !isfinite(entry(j, j)) || entry(j, j) < 0;
    terms_.require(is_negligible(entry(i, j) - entry(j, i), i, j) || is_fault_of_row_j,
                   "covariance is not symmetric: its row {0} differs from that column", i);
  });
  residuals_[i] = entry(i, i);
}

void Factoring::choose_pivot(const Var& j) const {
  Var pivot = -1;
  Var best = noise_;
  loop(k_, [&](const Var& i) {
    const Var share = residuals_[i] / abs(entry(i, i));
    pivot = where(share > best, i, pivot);
    best = where(share > best, share, best);
  });
  factor_.pivots()[j] = pivot;
  when(pivot >= 0, [&] {
    factor_.column(j)[pivot] = sqrt(residuals_[pivot]);
    residuals_[pivot] = -infinity;
  });
}

void Factoring::eliminate(const Var& j, const Var& i) const {
  const Row column = factor_.column(j);
  const Var pivot = factor_.pivots()[j].astype(int64);
  when(pivot >= 0 && i != pivot, [&] {
    Var loading(0, terms_.real);
    when(is_unused(i), [&] {
      loading = unexplained(i, pivot, j) / column[pivot];
      const Var residual = fma(-loading, loading, residuals_[i]);
      require_semidefinite(residual >= -tolerance_ * entry(i, i), i);
      residuals_[i] = residual;
    });
    column[i] = loading;
  });
}

void Factoring::finish(const Var& i) const {
  Var rank = 0;
  loop(k_, [&](const Var& j) {
    when(factor_.pivots()[j] >= 0, [&] { rank += 1; }, [&] { factor_.column(j)[i] = 0; });
  });
  // Coordinates that have no variance left may have no covariance left either.
  loop(i, [&](const Var& j) {
    when(is_unused(i) && is_unused(j),
         [&] { require_semidefinite(is_negligible(unexplained(i, j, rank), i, j), i); });
  });
}

Var Factoring::entry(const Var& i, const Var& j) const {
  return covariance_[i * k_ + j].astype(terms_.real);
}

Var Factoring::is_negligible(const Var& x, const Var& i, const Var& j) const {
  return abs(x) <= tolerance_ * sqrt(entry(i, i)) * sqrt(entry(j, j));
}

Var Factoring::is_unused(const Var& i) const { return residuals_[i] > -infinity; }

Var Factoring::unexplained(const Var& i, const Var& j, const Var& columns) const {
  Var rest = entry(i, j);
  loop(columns, [&](const Var& m) {
    const Row column = factor_.column(m);
    rest = fma(-column[i], column[j], rest);
  });
  return rest;
}

void Factoring::require_semidefinite(const Var& holds, const Var& i) const {
  terms_.require(holds, "covariance is not positive semi-definite, as its row {0} shows", i);
}

}  // namespace headroom::random
