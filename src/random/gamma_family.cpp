#include <array>
#include <utility>

#include <headroom/continuous.hpp>

#include "random/gamma.hpp"
#include "random/reals.hpp"
#include "random/special.hpp"

// The laws made of gamma draws. Their densities take Loader's form, since the textbook's terms are
// as large as the shapes, and cancel.
namespace headroom {
namespace random {
namespace {

/// The shape of the gamma law that a chi-square is twice of.
Var shape_of(const Var& df) { return maximum(0.5 * df, smallest_normal(df.dtype())); }

/// log(a / b) less that of their cores. Either's own share of it may overflow.
Var log_boost_ratio(const GammaDraw& a, const GammaDraw& b) {
  const Var unit = minimum(minimum(a.shape, b.shape), 1);
  return (b.exponential * (unit / b.shape) - a.exponential * (unit / a.shape)) / unit;
}

/// (a / its shape) / (b / its shape).
Var ratio_of_means(const GammaDraw& a, const GammaDraw& b) {
  const Var cores = (a.core / maximum(a.shape, 1)) / (b.core / maximum(b.shape, 1));
  const Var small_shapes = log(minimum(b.shape, 1)) - log(minimum(a.shape, 1));
  return times_exp(cores, log_boost_ratio(a, b) + small_shapes);
}

/// Half of a noncentral chi-square, which is a central one with two more degrees of freedom for
/// each arrival of a Poisson process by the time nonc / 2. Only the first arrival is drawn: after
/// it there is a whole degree of freedom, whose normal can carry what is left of nonc.
GammaDraw draw_noncentral(Stream& stream, const Var& df, const Var& nonc) {
  const Var left = nonc - 2 * Split(stream, df.dtype()).exponential();
  const Var z = stream.normal(df.dtype());
  const Var has_arrived = left > 0;
  const GammaDraw central = draw_gamma(stream, shape_of(where(has_arrived, df + 1, df)));
  const Var total = central.value() + 0.5 * square(z + sqrt(left));
  return {shape_of(df), where(has_arrived, total, central.core),
          where(has_arrived, 0, central.exponential)};
}

/// `deviance`, for a mean that may have overflowed or underflowed where its logarithm has not.
Var wide_deviance(const Var& x, const Var& mean, const Var& log_mean, const Var& excess) {
  const Var log_ratio = log(x) - log_mean;
  return where(abs(log_ratio) < 16 && mean >= smallest_normal(x.dtype()) && isfinite(mean),
               deviance(x, mean, excess), fma(x, log_ratio, -excess));
}

Var gamma_log_density(const Var& x, const Var& shape, const Var& scale) {
  const Var z = x / scale;
  const Var inside = 0.5 * (log(shape) - log_two_pi) - stirling_error(shape) - log(x) -
                     wide_deviance(shape, z, log(x) - log(scale), shape - z);
  return from_zero(x, inside, shape, -log(scale));
}

/// A number in (0, 1), which may have underflowed where its logarithm has not.
struct Share {
  Var value;
  Var log;
};

/// log(p^a q^b / B(a, b)), where p + q = 1 and `excess` is a q - b p.
Var log_beta_term(const Var& a, const Var& b, const Share& p, const Share& q, const Var& excess) {
  // log(a + b) less the log of the greater: the sum itself may overflow.
  const Var growth = log1p(minimum(a, b) / maximum(a, b));
  const Var log_sum = log(maximum(a, b)) + growth;
  const auto misfit = [&](const Var& shape, const Share& share, const Var& over) {
    const Var mean = a * share.value + b * share.value;
    return stirling_error(shape) + wide_deviance(shape, mean, log_sum + share.log, over);
  };
  return 0.5 * (log(minimum(a, b)) - growth - log_two_pi) +
         stirling_error(minimum(a + b, largest(a.dtype()))) - misfit(a, p, excess) -
         misfit(b, q, -excess);
}

Var sample_gamma(Stream& stream, const Terms& terms) {
  return draw_gamma(stream, terms[0]).times(terms[1]);
}

Var gamma_log_prob(const Var& x, const Terms& terms) {
  return unless_degenerate(gamma_log_density(x, terms[0], terms[1]), terms[0] == 0 || terms[1] == 0,
                           x, 0);
}

constexpr std::array gamma_parameters{ParameterSpec{"shape", non_negative},
                                      ParameterSpec{"scale", non_negative}};
constexpr Law gamma{"Gamma", Outcome::real, gamma_parameters, sample_gamma, gamma_log_prob};

Var sample_chi_square(Stream& stream, const Terms& terms) {
  return 2 * standard_gamma(stream, shape_of(terms[0]));
}

Var chi_square_log_prob(const Var& x, const Terms& terms) {
  return gamma_log_density(x, shape_of(terms[0]), terms.number(2));
}

constexpr std::array only_df{ParameterSpec{"df", positive}};
constexpr Law chi_square{"ChiSquare", Outcome::real, only_df, sample_chi_square,
                         chi_square_log_prob};

Var sample_noncentral_chi_square(Stream& stream, const Terms& terms) {
  return 2 * draw_noncentral(stream, terms[0], terms[1]).value();
}

constexpr std::array noncentral_chi_square_parameters{ParameterSpec{"df", positive},
                                                      ParameterSpec{"nonc", non_negative}};
constexpr Law noncentral_chi_square{"NoncentralChiSquare", Outcome::real,
                                    noncentral_chi_square_parameters, sample_noncentral_chi_square,
                                    nullptr};

Var sample_beta(Stream& stream, const Terms& terms) {
  const GammaDraw a = draw_gamma(stream, terms[0]);
  const GammaDraw b = draw_gamma(stream, terms[1]);
  const Var odds = times_exp(a.core / b.core, log_boost_ratio(a, b));
  const Var lesser_share = minimum(odds, 1) / (1 + odds);
  return where(odds < 1, lesser_share, 1 - lesser_share);
}

Var beta_log_prob(const Var& x, const Terms& terms) {
  const Var& a = terms[0];
  const Var& b = terms[1];
  const Share p{x, log(x)};
  const Share q{1 - x, log1p(-x)};
  const Var inside = log_beta_term(a, b, p, q, fma(a, q.value, -b * x)) - p.log - q.log;
  return from_zero(x, from_zero(1 - x, inside, b, log(a)), a, log(b));
}

constexpr std::array beta_parameters{ParameterSpec{"a", positive}, ParameterSpec{"b", positive}};
constexpr Law beta{"Beta", Outcome::real, beta_parameters, sample_beta, beta_log_prob};

Var sample_f(Stream& stream, const Terms& terms) {
  const GammaDraw numerator = draw_gamma(stream, shape_of(terms[0]));
  return saturated(ratio_of_means(numerator, draw_gamma(stream, shape_of(terms[1]))), terms);
}

Var f_log_prob(const Var& x, const Terms& terms) {
  const Var a = shape_of(terms[0]);
  const Var b = shape_of(terms[1]);
  const Var odds = a / b * x;
  const Var is_in_range = odds >= smallest_normal(terms.real) && isfinite(odds);
  const Var log_odds = where(is_in_range, log(odds), log(a) - log(b) + log(x));
  const auto share = [&](const Var& weight, const Var& log_against) {
    const Var logarithm = -logaddexp(log_against, 0);
    return Share{where(is_in_range, weight / (1 + odds), exp(logarithm)), logarithm};
  };
  const Share p = share(odds, -log_odds);
  const Share q = share(terms.number(1), log_odds);
  const Var excess = where(odds < 1, a * q.value * (1 - x), b * p.value * ((1 - x) / x));
  return from_zero(x, log_beta_term(a, b, p, q, excess) - log(x), a, terms.number(0));
}

constexpr std::array f_parameters{ParameterSpec{"dfnum", positive},
                                  ParameterSpec{"dfden", positive}};
constexpr Law f{"F", Outcome::real, f_parameters, sample_f, f_log_prob};

Var sample_noncentral_f(Stream& stream, const Terms& terms) {
  const GammaDraw numerator = draw_noncentral(stream, terms[0], terms[2]);
  return saturated(ratio_of_means(numerator, draw_gamma(stream, shape_of(terms[1]))), terms);
}

constexpr std::array noncentral_f_parameters{ParameterSpec{"dfnum", positive},
                                             ParameterSpec{"dfden", positive},
                                             ParameterSpec{"nonc", non_negative}};
constexpr Law noncentral_f{"NoncentralF", Outcome::real, noncentral_f_parameters,
                           sample_noncentral_f, nullptr};

Var sample_student_t(Stream& stream, const Terms& terms) {
  const Var z = stream.normal(terms.real);
  const GammaDraw g = draw_gamma(stream, shape_of(terms[0]));
  const Var exponent = 0.5 * (g.exponential / g.shape + log(minimum(g.shape, 1)));
  return saturated(times_exp(z * sqrt(maximum(g.shape, 1) / g.core), exponent), terms);
}

Var student_t_log_prob(const Var& x, const Terms& terms) {
  const Var a = shape_of(terms[0]);
  const Var at_zero = (a * log1p(0.5 / a) - 0.5) + stirling_error(a + 0.5) - stirling_error(a);
  return at_zero - log_two_pi / 2 - (a + 0.5) * log1p_square(x, terms.number(0), sqrt(terms[0]));
}

constexpr Law student_t{"StudentT", Outcome::real, only_df, sample_student_t, student_t_log_prob};

}  // namespace
}  // namespace random

Gamma::Gamma(Parameter shape, Parameter scale, SourceLocation where)
    : Distribution(random::gamma, {std::move(shape), std::move(scale)}, where) {}

ChiSquare::ChiSquare(Parameter df, SourceLocation where)
    : Distribution(random::chi_square, {std::move(df)}, where) {}

NoncentralChiSquare::NoncentralChiSquare(Parameter df, Parameter nonc, SourceLocation where)
    : Distribution(random::noncentral_chi_square, {std::move(df), std::move(nonc)}, where) {}

Beta::Beta(Parameter a, Parameter b, SourceLocation where)
    : Distribution(random::beta, {std::move(a), std::move(b)}, where) {}

F::F(Parameter dfnum, Parameter dfden, SourceLocation where)
    : Distribution(random::f, {std::move(dfnum), std::move(dfden)}, where) {}

NoncentralF::NoncentralF(Parameter dfnum, Parameter dfden, Parameter nonc, SourceLocation where)
    : Distribution(random::noncentral_f, {std::move(dfnum), std::move(dfden), std::move(nonc)},
                   where) {}

StudentT::StudentT(Parameter df, SourceLocation where)
    : Distribution(random::student_t, {std::move(df)}, where) {}

}  // namespace headroom
