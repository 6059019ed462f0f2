#include "random/special.hpp"

#include <array>
#include <cmath>
#include <cstddef>
#include <numbers>
#include <span>

#include <headroom/control.hpp>

namespace headroom::random {
namespace {

constexpr double two_pi = 2 * std::numbers::pi;

/// Coefficients start from the constant term.
Var polynomial(const Var& x, std::span<const double> coefficients) {
  Var sum(coefficients.back(), x.dtype());
  for (std::size_t i = coefficients.size() - 1; i-- > 0;) sum = fma(sum, x, coefficients[i]);
  return sum;
}

/// From here on, `stirling_series` is as accurate as the type.
int series_start(Dtype type) { return type == float64 ? 12 : 4; }

Var stirling_series(const Var& x) {
  constexpr std::array coefficients{1. / 12,   -1. / 360,      1. / 1260, -1. / 1680,
                                    1. / 1188, -691. / 360360, 1. / 156};
  const Var inverse = 1 / x;
  const std::size_t terms = x.dtype() == float64 ? coefficients.size() : 3;
  return inverse * polynomial(inverse * inverse, std::span(coefficients).first(terms));
}

Var stirling_error_of_count(const Var& count) {
  Var error = stirling_series(count);
  double factorial = 1;
  for (int k = 1; k < series_start(count.dtype()); ++k) {
    factorial *= k;
    const double estimate = std::sqrt(two_pi * k) * std::pow(k, k) * std::exp(-k);
    error = where(count == k, std::log(factorial / estimate), error);
  }
  return error;
}

Var saddle_point(const Var& x, const Var& error, const Var& mean, const Var& excess) {
  const Var width = fma(log(x), 0.5, std::log(two_pi) / 2);
  return -deviance(x, mean, excess) - where(x > 0, error + width, 0);
}

}  // namespace

Var stirling_error(const Var& x) {
  Var error = stirling_series(x);
  when(x < series_start(x.dtype()),
       [&] { error = lgamma(x + 1) - (x + 0.5) * log(x) + x - std::log(two_pi) / 2; });
  return error;
}

Var deviance(const Var& x, const Var& mean, const Var& excess) {
  // log(x / mean) is 2 atanh(v), whose series loses its first term to `excess`.
  constexpr std::array atanh_tail{2. / 3,  2. / 5,  2. / 7,  2. / 9,  2. / 11, 2. / 13,
                                  2. / 15, 2. / 17, 2. / 19, 2. / 21, 2. / 23, 2. / 25};
  const std::size_t terms = x.dtype() == float64 ? atanh_tail.size() : 5;
  const Var v = 0.5 * excess / fma(excess, 0.5, mean);
  const Var square = v * v;
  Var result = v * fma(x * square, polynomial(square, std::span(atanh_tail).first(terms)), excess);
  when(!(square < 1. / 16), [&] {
    // The roots keep the ratio from overflowing.
    result = where(x > 0, fma(x, 2 * log(sqrt(x) / sqrt(mean)), -excess), mean);
  });
  return result;
}

Var log_poisson_term(const Var& x, const Var& mean, const Var& excess) {
  return saddle_point(x, stirling_error(x), mean, excess);
}

Var log_poisson_mass(const Var& count, const Var& mean, const Var& excess) {
  return saddle_point(count, stirling_error_of_count(count), mean, excess);
}

}  // namespace headroom::random
