#pragma once

#include <cstdint>

#include "random/row.hpp"

// The laws over vectors of k numbers. Where the parameters need work that does not depend on the
// draw, it is a step of its own, so that the elements of an array can share it.
namespace headroom::random {

inline constexpr VectorSpec dirichlet_alpha{"Dirichlet", "alpha"};

/// `shares` are of type `terms.real`.
void draw_dirichlet(Stream& stream, const Terms& terms, const Row& alpha, const Row& shares);
Var dirichlet_log_prob(const Terms& terms, const Row& alpha, const Row& x);

inline constexpr VectorSpec multinomial_pvals{"Multinomial", "pvals"};

/// The numbers of type `terms.real` that `prepare_multinomial` writes for each outcome.
inline constexpr std::int64_t multinomial_table_width = 4;

/// For each of the pvals, what `real` takes from it if it is a host number.
std::vector<double> roundings_of(const VectorParameter& pvals, Dtype real);

/// `roundings` may be shorter than `pvals`: the rest are 0.
void prepare_multinomial(const Terms& terms, const Row& pvals, const Row& roundings,
                         const Row& table);
/// `counts` are int64.
void draw_multinomial(Stream& stream, const Terms& terms, const Var& n, const Row& table,
                      const Row& counts);
Var multinomial_log_prob(const Terms& terms, const Var& n, const Row& table, const Row& x);

inline constexpr VectorSpec normal_mean{"MultivariateNormal", "mean", true};
inline constexpr VectorSpec normal_covariance{"MultivariateNormal", "covariance", true};

/// `factor` has the numbers of a `Factor`.
/// `x` and `scratch` hold k numbers of type `terms.real`. `dimensions` is k, as the host knows it.
void draw_multivariate_normal(Stream& stream, const Terms& terms, const Row& mean,
                              const Row& factor, const Row& x, std::int64_t dimensions,
                              SourceLocation where);
Var multivariate_normal_log_prob(const Terms& terms, const Row& mean, const Row& factor,
                                 const Row& x, const Row& scratch);

}  // namespace headroom::random
