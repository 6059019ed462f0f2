#pragma once

#include <headroom/distribution.hpp>

// Distributions over the real numbers. Parameters have NumPy's order and meaning, and must be
// finite. Where a scale may be 0, every draw is the location.
namespace headroom {

/// On [low, high): never `high`, unless the two are equal.
struct Uniform : Distribution {
  explicit Uniform(Parameter low = 0, Parameter high = 1,
                   SourceLocation where = SourceLocation::here());
};

/// `sd` is the standard deviation.
struct Normal : Distribution {
  explicit Normal(Parameter mean = 0, Parameter sd = 1,
                  SourceLocation where = SourceLocation::here());
};

/// `Normal(mean, sd)` given that it lies in [low, high]. The bounds may be infinite.
struct TruncatedNormal : Distribution {
  TruncatedNormal(Parameter mean, Parameter sd, Parameter low, Parameter high,
                  SourceLocation where = SourceLocation::here());
};

/// The exponential of `Normal(mean, sigma)`.
struct LogNormal : Distribution {
  explicit LogNormal(Parameter mean = 0, Parameter sigma = 1,
                     SourceLocation where = SourceLocation::here());
};

/// `scale` is the mean, not the rate.
struct Exponential : Distribution {
  explicit Exponential(Parameter scale = 1, SourceLocation where = SourceLocation::here());
};

/// Its mean is `shape * scale`.
struct Gamma : Distribution {
  explicit Gamma(Parameter shape, Parameter scale = 1,
                 SourceLocation where = SourceLocation::here());
};

/// On [0, 1], with mean `a / (a + b)`.
struct Beta : Distribution {
  Beta(Parameter a, Parameter b, SourceLocation where = SourceLocation::here());
};

/// `Gamma(df / 2, 2)`.
struct ChiSquare : Distribution {
  explicit ChiSquare(Parameter df, SourceLocation where = SourceLocation::here());
};

/// The ratio of two chi-squares, each divided by its degrees of freedom.
struct F : Distribution {
  F(Parameter dfnum, Parameter dfden, SourceLocation where = SourceLocation::here());
};

/// Its mean is `df + nonc`. It has no `log_prob`.
struct NoncentralChiSquare : Distribution {
  NoncentralChiSquare(Parameter df, Parameter nonc, SourceLocation where = SourceLocation::here());
};

/// `F` with a noncentral numerator. It has no `log_prob`.
struct NoncentralF : Distribution {
  NoncentralF(Parameter dfnum, Parameter dfden, Parameter nonc,
              SourceLocation where = SourceLocation::here());
};

/// NumPy's `standard_t`.
struct StudentT : Distribution {
  explicit StudentT(Parameter df, SourceLocation where = SourceLocation::here());
};

/// Half of it lies within `scale` of `loc`.
struct Cauchy : Distribution {
  explicit Cauchy(Parameter loc = 0, Parameter scale = 1,
                  SourceLocation where = SourceLocation::here());
};

/// An exponential to either side of `loc`.
struct Laplace : Distribution {
  explicit Laplace(Parameter loc = 0, Parameter scale = 1,
                   SourceLocation where = SourceLocation::here());
};

/// Its distribution function is the sigmoid of `(x - loc) / scale`.
struct Logistic : Distribution {
  explicit Logistic(Parameter loc = 0, Parameter scale = 1,
                    SourceLocation where = SourceLocation::here());
};

/// The law of maxima: its long tail is on the right.
struct Gumbel : Distribution {
  explicit Gumbel(Parameter loc = 0, Parameter scale = 1,
                  SourceLocation where = SourceLocation::here());
};

/// Of shape `a` and scale 1.
struct Weibull : Distribution {
  explicit Weibull(Parameter a, SourceLocation where = SourceLocation::here());
};

/// As in NumPy it starts at 0 (the Lomax form): add 1 for the classical one.
struct Pareto : Distribution {
  explicit Pareto(Parameter a, SourceLocation where = SourceLocation::here());
};

/// On [0, 1], with density `a * x^(a - 1)`.
struct Power : Distribution {
  explicit Power(Parameter a, SourceLocation where = SourceLocation::here());
};

/// `scale` is the mode.
struct Rayleigh : Distribution {
  explicit Rayleigh(Parameter scale = 1, SourceLocation where = SourceLocation::here());
};

/// On [left, right], rising to `mode`.
struct Triangular : Distribution {
  Triangular(Parameter left, Parameter mode, Parameter right,
             SourceLocation where = SourceLocation::here());
};

/// An angle in [-pi, pi], gathered around `mu` the more tightly the larger `kappa` is.
struct VonMises : Distribution {
  VonMises(Parameter mu, Parameter kappa, SourceLocation where = SourceLocation::here());
};

/// The inverse Gaussian. Its variance is `mean^3 / scale`.
struct Wald : Distribution {
  Wald(Parameter mean, Parameter scale, SourceLocation where = SourceLocation::here());
};

}  // namespace headroom
