#include <algorithm>

#include <headroom/creation.hpp>
#include <headroom/multivariate.hpp>

#include "array/access.hpp"
#include "array/row_kernel.hpp"
#include "base/fail.hpp"
#include "random/cholesky.hpp"
#include "random/vector_laws.hpp"

// The array forms of the laws over vectors. One thread draws a vector, as `rng.sample` would.
namespace headroom {
namespace {

using random::Outcome;
using random::Terms;
using random::widest_float_in;

constexpr auto lazily = RowKernel::Kind::map;
constexpr auto at_once = RowKernel::Kind::launch;

/// The argument of `log_prob`.
Rows points_of(const Array& x, const random::VectorSpec& spec, std::int64_t length) {
  if (x.ndim() == 0) fail("{}: log_prob takes vectors, but was given a 0-d array", spec.law);
  spec.check_length(length, x.shape().back());
  return Rows(x);
}

Array sample_dirichlet(Generator& generator, const VectorParameter& given, SourceLocation where,
                       const std::optional<Shape>& asked, std::optional<Dtype> dtype) {
  const Terms terms =
      terms_for_draw("Dirichlet", where, widest_float_in(given), Outcome::real, dtype);
  const Device device = device_among({&given});
  const Rows alpha(as_array(random::dirichlet_alpha, given, terms.real, device));
  Rows shares(shape_of_draws("Dirichlet", alpha.batch, asked), alpha.length, terms.real, device);

  RowKernel kernel(at_once, "sample", shares.batch, device);
  draw_dirichlet(kernel.stream(generator), terms, kernel.read(alpha), kernel.write(shares));
  kernel.finish();
  return shares.array.astype(terms.result);
}

/// A multinomial's parameters, prepared once for each vector of pvals.
struct MultinomialRows {
  MultinomialRows(const Terms& terms, const Parameter& trials, const VectorParameter& given,
                  Device device)
      : pvals(as_array(random::multinomial_pvals, given, terms.real, device)),
        n(trials_as_array(trials, device), 0),
        batch(broadcast_shapes("Multinomial", n.batch, pvals.batch)),
        table(pvals.batch, pvals.length * random::multinomial_table_width, terms.real, device) {
    const Rows roundings(as_array(random::multinomial_pvals,
                                  random::roundings_of(given, terms.real), terms.real, device));
    RowKernel kernel(at_once, "Multinomial", pvals.batch, device);
    prepare_multinomial(terms, kernel.read(pvals), kernel.read(roundings), kernel.write(table));
    kernel.finish();
  }

  static Array trials_as_array(const Parameter& n, Device device) {
    if (n.var() != nullptr) fail("Multinomial: n is a Var; inside a kernel, use rng.sample");
    return n.array() != nullptr ? *n.array() : array({n.number()->as<std::int64_t>()}, {}, device);
  }

  Rows pvals;
  Rows n;
  Shape batch;
  Rows table;
};

Array sample_multinomial(Generator& generator, const Parameter& n, const VectorParameter& pvals,
                         SourceLocation where, const std::optional<Shape>& asked,
                         std::optional<Dtype> dtype) {
  const Terms terms =
      terms_for_draw("Multinomial", where, widest_float_in(pvals), Outcome::integer, dtype);
  const Device device = n.array() != nullptr ? n.array()->device() : device_among({&pvals});
  const MultinomialRows law(terms, n, pvals, device);
  Rows counts(shape_of_draws("Multinomial", law.batch, asked), law.pvals.length, int64, device);

  RowKernel kernel(at_once, "sample", counts.batch, device);
  draw_multinomial(kernel.stream(generator), terms, kernel.number(law.n), kernel.read(law.table),
                   kernel.write(counts));
  kernel.finish();
  return counts.array.astype(terms.result);
}

/// A small matrix takes one thread. A large one takes a launch for each step, with a thread for
/// each coordinate. The arithmetic is the same.
Rows factored(const Terms& terms, Rows covariance, std::int64_t k, Dtype precision) {
  using random::Factoring;
  const Device device = covariance.array.device();
  const Shape batch = covariance.batch;
  Rows factor(batch, random::Factor::size(k), terms.real, device);
  for (Rows* rows : {&covariance, &factor}) rows->batch.push_back(1);
  const auto launch = [&](std::int64_t threads, const auto& step) {
    Shape shape = batch;
    shape.push_back(threads);
    RowKernel kernel(at_once, "MultivariateNormal", shape, device);
    const Factoring factoring(terms, kernel.read(covariance), precision,
                              {kernel.write(factor), kernel.size(k)});
    step(factoring, kernel);
    kernel.finish();
  };
  constexpr std::int64_t largest_for_one_thread = 40;
  if (k <= largest_for_one_thread) {
    launch(1, [](const Factoring& steps, RowKernel&) { steps.run(); });
  } else {
    // A recording would otherwise compute a lazy one for each launch.
    if (!node_of(covariance.array)->is_stored()) eval(covariance.array = copy_of(covariance.array));
    launch(k, [](const Factoring& steps, RowKernel& kernel) { steps.start(kernel.column()); });
    for (std::int64_t j = 0; j < k; ++j) {
      launch(1, [j](const Factoring& steps, RowKernel& kernel) {
        steps.choose_pivot(kernel.size(j));
      });
      launch(k, [j](const Factoring& steps, RowKernel& kernel) {
        steps.eliminate(kernel.size(j), kernel.column());
      });
    }
    launch(k, [](const Factoring& steps, RowKernel& kernel) { steps.finish(kernel.column()); });
  }
  factor.batch = batch;
  return factor;
}

/// A multivariate normal's parameters, with each covariance factored once.
struct NormalRows {
  NormalRows(const Terms& terms, const VectorParameter& given_mean,
             const VectorParameter& given_covariance, Device device)
      : mean(as_array(random::normal_mean, given_mean, terms.real, device)),
        covariance(as_array(random::normal_covariance, given_covariance, terms.real, device),
                   given_covariance.array() != nullptr ? 2 : 1),
        batch(broadcast_shapes("MultivariateNormal", mean.batch, covariance.batch)),
        factor(factored(terms, covariance, mean.length,
                        widest_float_in(given_covariance).value_or(terms.real))) {}

  Rows mean;
  Rows covariance;
  Shape batch;
  Rows factor;
};

Array sample_normal_vectors(Generator& generator, const VectorParameter& mean,
                            const VectorParameter& covariance, SourceLocation where,
                            const std::optional<Shape>& asked, std::optional<Dtype> dtype) {
  const auto given = std::max(widest_float_in(mean), widest_float_in(covariance));
  const Terms terms = terms_for_draw("MultivariateNormal", where, given, Outcome::real, dtype);
  const Device device = device_among({&mean, &covariance});
  const NormalRows law(terms, mean, covariance, device);
  Rows x(shape_of_draws("MultivariateNormal", law.batch, asked), law.mean.length, terms.real,
         device);

  RowKernel kernel(at_once, "sample", x.batch, device);
  draw_multivariate_normal(kernel.stream(generator), terms, kernel.read(law.mean),
                           kernel.read(law.factor), kernel.write(x), x.length, where);
  kernel.finish();
  return x.array.astype(terms.result);
}

}  // namespace

Array Generator::sample(const Dirichlet& distribution) {
  return sample_dirichlet(*this, distribution.alpha_, distribution.where_, {}, {});
}

Array Generator::sample(const Dirichlet& distribution, const Shape& shape,
                        std::optional<Dtype> dtype) {
  return sample_dirichlet(*this, distribution.alpha_, distribution.where_, shape, dtype);
}

Array Generator::sample(const Multinomial& distribution) {
  const auto& [n, pvals, where] = distribution;
  return sample_multinomial(*this, n, pvals, where, {}, {});
}

Array Generator::sample(const Multinomial& distribution, const Shape& shape,
                        std::optional<Dtype> dtype) {
  const auto& [n, pvals, where] = distribution;
  return sample_multinomial(*this, n, pvals, where, shape, dtype);
}

Array Generator::sample(const MultivariateNormal& distribution) {
  const auto& [mean, covariance, where] = distribution;
  return sample_normal_vectors(*this, mean, covariance, where, {}, {});
}

Array Generator::sample(const MultivariateNormal& distribution, const Shape& shape,
                        std::optional<Dtype> dtype) {
  const auto& [mean, covariance, where] = distribution;
  return sample_normal_vectors(*this, mean, covariance, where, shape, dtype);
}

Array Dirichlet::log_prob(const Array& x) const {
  const Terms terms =
      random::terms_for_density("Dirichlet", where_, widest_float_in(alpha_), x.dtype());
  const Rows alpha(as_array(random::dirichlet_alpha, alpha_, terms.real, x.device()));
  const Rows at = points_of(x, random::dirichlet_alpha, alpha.length);

  RowKernel kernel(lazily, "log_prob", broadcast_shapes("Dirichlet", alpha.batch, at.batch),
                   x.device());
  return kernel.finish(
      dirichlet_log_prob(terms, kernel.read(alpha), kernel.read(at)).astype(terms.result));
}

Array Multinomial::log_prob(const Array& x) const {
  const Terms terms =
      random::terms_for_density("Multinomial", where_, widest_float_in(pvals_), x.dtype());
  const MultinomialRows law(terms, n_, pvals_, x.device());
  const Rows at = points_of(x, random::multinomial_pvals, law.pvals.length);

  RowKernel kernel(lazily, "log_prob", broadcast_shapes("Multinomial", law.batch, at.batch),
                   x.device());
  return kernel.finish(
      multinomial_log_prob(terms, kernel.number(law.n), kernel.read(law.table), kernel.read(at))
          .astype(terms.result));
}

Array MultivariateNormal::log_prob(const Array& x) const {
  const auto given = std::max(widest_float_in(mean_), widest_float_in(covariance_));
  const Terms terms = random::terms_for_density("MultivariateNormal", where_, given, x.dtype());
  const NormalRows law(terms, mean_, covariance_, x.device());
  const Rows at = points_of(x, random::normal_mean, law.mean.length);

  RowKernel kernel(lazily, "log_prob", broadcast_shapes("MultivariateNormal", law.batch, at.batch),
                   x.device());
  const random::Row scratch = random::scratch_row(at.length, terms.real, where_);
  return kernel.finish(multivariate_normal_log_prob(terms, kernel.read(law.mean),
                                                    kernel.read(law.factor), kernel.read(at),
                                                    scratch)
                           .astype(terms.result));
}

}  // namespace headroom
