#pragma once

#include <optional>

#include <headroom/distribution.hpp>
#include <headroom/vector_parameter.hpp>

// Distributions over counts, integers and booleans. Parameters have NumPy's order and meaning.
// A draw that does not fit the type asked for is a `KernelError`.
namespace headroom {

/// Each integer from `low` up to but not including `high`, equally often.
struct Integers : Distribution {
  Integers(Parameter low, Parameter high, SourceLocation where = SourceLocation::here());
};

/// True with probability `p`.
struct Bernoulli : Distribution {
  explicit Bernoulli(const Parameter& p, SourceLocation where = SourceLocation::here());
};

/// A count of independent events, with mean `rate`: 0 to 2^62.
struct Poisson : Distribution {
  explicit Poisson(const Parameter& rate = 1, SourceLocation where = SourceLocation::here());
};

/// The successes in `n` trials that each have probability `p`.
struct Binomial : Distribution {
  Binomial(Parameter n, const Parameter& p, SourceLocation where = SourceLocation::here());
};

/// The failures before success number `n`, which need not be whole. In float32, `n (1 - p)` is at
/// most 2^30.
struct NegativeBinomial : Distribution {
  NegativeBinomial(Parameter n, const Parameter& p, SourceLocation where = SourceLocation::here());
};

/// The trials up to and including the first success: 1, 2, ... `p` is at least 2^-57.
struct Geometric : Distribution {
  explicit Geometric(const Parameter& p, SourceLocation where = SourceLocation::here());
};

/// The good items among `nsample` taken without replacement. `ngood` and `nbad` are at most 10^9.
struct Hypergeometric : Distribution {
  Hypergeometric(Parameter ngood, Parameter nbad, Parameter nsample,
                 SourceLocation where = SourceLocation::here());
};

/// k = 1, 2, ... in proportion to p^k / k, for `p` from 0 to below 1.
struct LogSeries : Distribution {
  explicit LogSeries(const Parameter& p, SourceLocation where = SourceLocation::here());
};

/// k = 1, 2, ... in proportion to k^-a, for `a` above 1. Draws stop short of 2^63.
struct Zipf : Distribution {
  explicit Zipf(const Parameter& a, SourceLocation where = SourceLocation::here());
};

/// An index, in proportion to its weight. Weights are finite, at least 0, and not all 0.
class Categorical {
 public:
  explicit Categorical(VectorParameter weights, SourceLocation where = SourceLocation::here());

  Var sample(Rng& rng, std::optional<Dtype> dtype = {}) const;
  [[nodiscard]] Var log_prob(const Var& x) const;
  [[nodiscard]] Array log_prob(const Array& x) const;

 private:
  friend class Generator;

  VectorParameter weights_;
  SourceLocation where_;
};

}  // namespace headroom
