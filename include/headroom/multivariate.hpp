#pragma once

#include <optional>
#include <vector>

#include <headroom/vector_parameter.hpp>

// Distributions over vectors of k numbers. Parameters have NumPy's order and meaning.
//
// Inside a kernel the parameters are lists, and `rng.sample` gives k `Var`s. Outside,
// `gen.sample(d, shape)` gives an array of shape + {k}, in which each vector counts as one element
// of the generator. An invalid value is an error that names the parameter.
namespace headroom {

/// Shares that sum to 1, in proportion to `alpha` on average. None is negative, nor are all 0.
class Dirichlet {
 public:
  explicit Dirichlet(VectorParameter alpha, SourceLocation where = SourceLocation::here());

  std::vector<Var> sample(Rng& rng, std::optional<Dtype> dtype = {}) const;
  [[nodiscard]] Var log_prob(const std::vector<Var>& x) const;
  [[nodiscard]] Array log_prob(const Array& x) const;

 private:
  friend class Generator;

  VectorParameter alpha_;
  SourceLocation where_;
};

/// How many of `n` trials have each outcome. `pvals` sum to 1, within 10^-4.
class Multinomial {
 public:
  Multinomial(Parameter n, VectorParameter pvals, SourceLocation where = SourceLocation::here());

  std::vector<Var> sample(Rng& rng, std::optional<Dtype> dtype = {}) const;
  [[nodiscard]] Var log_prob(const std::vector<Var>& x) const;
  [[nodiscard]] Array log_prob(const Array& x) const;

 private:
  friend class Generator;

  Parameter n_;
  VectorParameter pvals_;
  SourceLocation where_;
};

/// `covariance` is symmetric and positive semi-definite. As a list, it goes row by row.
/// k is at most 1,024.
class MultivariateNormal {
 public:
  MultivariateNormal(VectorParameter mean, VectorParameter covariance,
                     SourceLocation where = SourceLocation::here());

  std::vector<Var> sample(Rng& rng, std::optional<Dtype> dtype = {}) const;
  /// A singular covariance has no density, and is an error here.
  [[nodiscard]] Var log_prob(const std::vector<Var>& x) const;
  [[nodiscard]] Array log_prob(const Array& x) const;

 private:
  friend class Generator;

  VectorParameter mean_;
  VectorParameter covariance_;
  SourceLocation where_;
};

}  // namespace headroom
