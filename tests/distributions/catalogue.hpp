#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <headroom/headroom.hpp>

namespace headroom::test {

/// A distribution that can be made by name.
struct Listing {
  std::string_view name;
  Distribution (*make)(std::span<const Parameter> parameters);
  /// Valid parameters.
  std::vector<double> example;
  bool has_log_prob = true;
};

template <class D, std::size_t... I>
Distribution construct(std::span<const Parameter> parameters, std::index_sequence<I...>) {
  return D(parameters[I]...);
}

template <class D, class... Numbers>
Listing listing(std::string_view name, Numbers... example) {
  const auto make = [](std::span<const Parameter> parameters) {
    return construct<D>(parameters, std::index_sequence_for<Numbers...>());
  };
  return {name, make, {static_cast<double>(example)...}};
}

inline Listing without_log_prob(Listing entry) {
  entry.has_log_prob = false;
  return entry;
}

/// Every distribution over one number whose parameters are numbers.
inline std::vector<Listing> catalogue() {
  return {listing<Uniform>("Uniform", -1, 2),
          listing<Normal>("Normal", 1, 2),
          listing<TruncatedNormal>("TruncatedNormal", 0, 1, 1, 3),
          listing<LogNormal>("LogNormal", 0, 1),
          listing<Exponential>("Exponential", 2),
          listing<Gamma>("Gamma", 2, 3),
          listing<Beta>("Beta", 2, 3),
          listing<ChiSquare>("ChiSquare", 3),
          listing<F>("F", 3, 5),
          without_log_prob(listing<NoncentralChiSquare>("NoncentralChiSquare", 3, 2)),
          without_log_prob(listing<NoncentralF>("NoncentralF", 3, 5, 2)),
          listing<StudentT>("StudentT", 3),
          listing<Cauchy>("Cauchy", 1, 2),
          listing<Laplace>("Laplace", 1, 2),
          listing<Logistic>("Logistic", 1, 2),
          listing<Gumbel>("Gumbel", 1, 2),
          listing<Weibull>("Weibull", 2),
          listing<Pareto>("Pareto", 2),
          listing<Power>("Power", 2),
          listing<Rayleigh>("Rayleigh", 2),
          listing<Triangular>("Triangular", 0, 1, 3),
          listing<VonMises>("VonMises", 1, 2),
          listing<Wald>("Wald", 1, 2),
          listing<Integers>("Integers", 0, 10),
          listing<Bernoulli>("Bernoulli", 0.3),
          listing<Poisson>("Poisson", 30),
          listing<Binomial>("Binomial", 100, 0.3),
          listing<NegativeBinomial>("NegativeBinomial", 5, 0.3),
          listing<Geometric>("Geometric", 0.3),
          listing<Hypergeometric>("Hypergeometric", 50, 70, 30),
          listing<LogSeries>("LogSeries", 0.6),
          listing<Zipf>("Zipf", 2)};
}

}  // namespace headroom::test
