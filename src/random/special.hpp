#pragma once

#include <headroom/var.hpp>

// The parts of Loader's saddle-point form of a density, in which no large terms cancel.
// Arguments share one type, float32 or float64.
namespace headroom::random {

/// log(x!) - log(sqrt(2 pi x) (x / e)^x), for x > 0.
Var stirling_error(const Var& x);

/// x log(x / mean) + mean - x, for x and mean at least 0. `excess` is x - mean, which a caller
/// often knows better than their rounded difference.
Var deviance(const Var& x, const Var& mean, const Var& excess);
inline Var deviance(const Var& x, const Var& mean) { return deviance(x, mean, x - mean); }

/// log(mean^x e^-mean / x!), for any x at least 0. Binomial, hypergeometric, gamma and beta
/// densities are ratios of these.
Var log_poisson_term(const Var& x, const Var& mean, const Var& excess);

/// The same for a whole `count`, without the cost of `lgamma`.
Var log_poisson_mass(const Var& count, const Var& mean, const Var& excess);

}  // namespace headroom::random
