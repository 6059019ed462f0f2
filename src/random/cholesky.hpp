#pragma once

#include <cstdint>

#include "random/row.hpp"

// A covariance is L L^T, by Cholesky's method with pivoting: each column of L comes from the
// coordinate with the largest share of its variance still unexplained. That is stable for a
// singular matrix too, and does not depend on the coordinates' units.
namespace headroom::random {

/// The parts of what a `Factoring` writes.
struct Factor {
  /// In numbers of type `terms.real`.
  static constexpr std::int64_t size(std::int64_t k) { return k * (k + 2); }

  Row numbers;
  Var k;

  /// All 0 from the rank on.
  [[nodiscard]] Row column(const Var& j) const { return numbers.piece(j, k); }
  /// The coordinate that each column came from, or -1 from the rank on.
  [[nodiscard]] Row pivots() const { return numbers.piece(k, k); }
  /// Each coordinate's unexplained variance, or minus infinity once it has been a pivot.
  [[nodiscard]] Row residuals() const { return numbers.piece(k + 1, k); }
};

class Factoring {
 public:
  /// `precision` is the type that the covariance was given in, which says how much of it is noise.
  Factoring(const Terms& terms, Row covariance, Dtype precision, Factor factor);

  /// All the steps below, in one thread.
  void run() const;

  // In this order, and the middle two for each column `j`. Those that take a coordinate `i` may run
  // for all of them at once. Each stores to the factor, which then carries any failure on.
  void start(const Var& i) const;
  void choose_pivot(const Var& j) const;
  void eliminate(const Var& j, const Var& i) const;
  void finish(const Var& i) const;

 private:
  [[nodiscard]] Var entry(const Var& i, const Var& j) const;
  [[nodiscard]] Var is_negligible(const Var& x, const Var& i, const Var& j) const;
  [[nodiscard]] Var is_unused(const Var& i) const;
  /// What the first `columns` leave of an entry.
  [[nodiscard]] Var unexplained(const Var& i, const Var& j, const Var& columns) const;
  void require_semidefinite(const Var& holds, const Var& i) const;

  const Terms& terms_;
  Row covariance_;
  Factor factor_;
  Var k_;
  Row residuals_;
  /// As shares of a variance: what an entry may be wrong by, and what counts as none left.
  double tolerance_;
  Var noise_;
};

}  // namespace headroom::random
