#include "random/categorical.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <headroom/discrete.hpp>

#include "base/fail.hpp"
#include "random/counts.hpp"
#include "random/reals.hpp"
#include "trace/tracer.hpp"

namespace headroom {
namespace random {
namespace {

Var ticks_of_heaviest(const Var& count, Dtype real) { return 0x1p62 / count.astype(real); }

/// Checks the weights, and adds them up.
struct Tally {
  Tally(const Terms& terms, const WeightWalk& weights) : heaviest(0, terms.real) {
    weights([&](const Var& index, const Var& weight) {
      heaviest = maximum(heaviest, categorical_weights.checked(terms, index, weight));
      count += 1;
    });
    require_some_weight(terms, heaviest);
    weights([&](const Var&, const Var& weight) { total += ticks_of(weight, heaviest, count); });
  }

  Var heaviest;
  Var count = 0;
  Var total = 0;
};

/// A list is unrolled, and so stays in registers.
WeightWalk walk_in_kernel(const VectorParameter& weights, Dtype real) {
  if (const Buffer* buffer = weights.buffer()) {
    if (buffer->ndim() > 1) {
      fail(
          "Categorical: weights is a Buffer with {} axes, but must have one; list the elements "
          "of a row, as in {{b(i, 0), b(i, 1)}}",
          buffer->ndim());
    }
    return walk_along(Row{*buffer, 0, buffer->size()});
  }
  return [items = categorical_weights.listed(weights, real)](const auto& visit) {
    for (std::size_t i = 0; i < items.size(); ++i) visit(Var(i, int64), items[i]);
  };
}

/// Host numbers are scaled by a power of two, so that float32 holds weights of any size.
VectorParameter checked_weights(VectorParameter weights) {
  categorical_weights.check(weights);
  std::optional<std::vector<double>> numbers = host_numbers_in(weights);
  if (!numbers) return weights;
  const double heaviest = *std::ranges::max_element(*numbers);
  if (heaviest == 0) fail("Categorical: weights are all 0, but one must be positive");
  for (double& number : *numbers) number = std::ldexp(number, -std::ilogb(heaviest));
  return *numbers;
}

}  // namespace

WeightWalk walk_along(const Row& weights) {
  return [weights](const auto& visit) {
    loop(weights.size, [&](const Var& i) { visit(i, weights[i]); });
  };
}

Var ticks_of(const Var& weight, const Var& heaviest, const Var& count) {
  const Dtype real = heaviest.dtype();
  return round(weight.astype(real) / heaviest * ticks_of_heaviest(count, real)).astype(int64);
}

void require_some_weight(const Terms& terms, const Var& heaviest) {
  terms.require(heaviest != 0, "weights are all 0, but one must be positive", heaviest);
}

Var draw_tick(Stream& stream, const Var& total) {
  return multiply_high(stream.bits64(), total.astype(uint64)).astype(int64);
}

Var draw_categorical(Stream& stream, const Terms& terms, const WeightWalk& weights) {
  const Tally tally(terms, weights);
  Var ticks_left = draw_tick(stream, tally.total);
  Var passed = 0;
  weights([&](const Var&, const Var& weight) {
    ticks_left -= ticks_of(weight, tally.heaviest, tally.count);
    passed += (ticks_left >= 0).astype(int64);
  });
  return passed;
}

Var categorical_log_prob(const Var& x, const Var& weight, const Var& heaviest, const Var& count,
                         const Var& total) {
  const Dtype real = heaviest.dtype();
  const Var all = total.astype(real);
  const Var others = (total - ticks_of(weight, heaviest, count)).astype(real) / all;
  const Var spread = all / ticks_of_heaviest(count, real);
  const Var share = weight / heaviest / spread;
  const Var log_share =
      where(share >= smallest_normal(real), log(share), log(weight) - log(heaviest) - log(spread));
  return where(isnan(x), x.astype(real), where(others < 0.5, log1p(-others), log_share));
}

}  // namespace random

Categorical::Categorical(VectorParameter weights, SourceLocation where)
    : weights_(random::checked_weights(std::move(weights))), where_(where) {}

Var Categorical::sample(Rng& rng, std::optional<Dtype> dtype) const {
  random::Stream& stream = random::Stream::of(rng);
  const trace::Tracer::Literals literals;
  const random::Terms terms = random::terms_for_draw(
      "Categorical", where_, random::widest_float_in(weights_), random::Outcome::integer, dtype);
  const Var index = draw_categorical(stream, terms, random::walk_in_kernel(weights_, terms.real));
  return fitted(terms, index).astype(terms.result);
}

Var Categorical::log_prob(const Var& x) const {
  const trace::Tracer::Literals literals;
  const random::Terms terms = random::terms_for_density(
      "Categorical", where_, random::widest_float_in(weights_), x.dtype());
  const random::WeightWalk weights = random::walk_in_kernel(weights_, terms.real);
  const random::Tally tally(terms, weights);
  const Var index = random::count_or_negative(x);
  Var chosen(0, terms.real);
  weights([&](const Var& i, const Var& weight) {
    chosen = where(i == index, weight.astype(terms.real), chosen);
  });
  return random::categorical_log_prob(x, chosen, tally.heaviest, tally.count, tally.total)
      .astype(terms.result);
}

}  // namespace headroom
