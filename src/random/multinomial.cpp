#include <cmath>
#include <numeric>
#include <utility>

#include <headroom/multivariate.hpp>

#include "base/fail.hpp"
#include "random/binomial.hpp"
#include "random/counts.hpp"
#include "random/special.hpp"
#include "random/vector_laws.hpp"
#include "trace/tracer.hpp"

// Each count is binomial, given those before it: of the trials left, with that outcome's share of
// the probability left. For a huge n those shares need twice a float's digits.
namespace headroom {
namespace random {
namespace {

/// For each outcome, its probability and the sum of that and all later ones.
class OutcomeTable {
 public:
  explicit OutcomeTable(const Row& numbers) : numbers_(numbers) {}

  [[nodiscard]] Precise own(const Var& i) const { return pair(i, 0); }
  [[nodiscard]] Precise tail(const Var& i) const { return pair(i, 2); }

  void set(const Var& i, const Precise& own, const Precise& tail) const {
    const Row entry = numbers_.piece(i, multinomial_table_width);
    entry[0] = own.high;
    entry[1] = own.low;
    entry[2] = tail.high;
    entry[3] = tail.low;
  }

 private:
  [[nodiscard]] Precise pair(const Var& i, int first) const {
    const Row entry = numbers_.piece(i, multinomial_table_width);
    return {entry[first], entry[first + 1]};
  }

  const Row& numbers_;
};

Var checked_trials(const Terms& terms, const Var& n) {
  const Var count = count_or_negative(n);
  terms.require(count >= 0, fmt::format("n is {{0}}, but must be {}", any_count.description), n);
  return count;
}

void check_trials(Scalar n) {
  const auto x = n.as<double>();
  const bool is_count = is_float(n.held_as()) ? x >= 0 && x < 0x1p63 && std::floor(x) == x
                                              : n.as<std::int64_t>() >= 0;
  if (!is_count) fail("Multinomial: n is {}, but must be {}", to_string(n), any_count.description);
}

Var trials_in_kernel(const Parameter& n) {
  if (n.array() != nullptr) trace::fail_unpassed_array();
  if (n.var() != nullptr) return *n.var();
  trace::Tracer& tracer = trace::Tracer::current();
  return tracer.make(tracer.parameter(convert(*n.number(), int64), int64));
}

Row table_in_kernel(const Terms& terms, const VectorParameter& pvals, SourceLocation where) {
  const auto held = [&](const VectorParameter& list) {
    return local_row(multinomial_pvals.listed(list, terms.real), where);
  };
  const Row values = held(pvals);
  const Row roundings = held(roundings_of(pvals, terms.real));
  const Row table =
      local_row(std::ssize(*pvals.list()) * multinomial_table_width, terms.real, where);
  prepare_multinomial(terms, values, roundings, table);
  return table;
}

}  // namespace

std::vector<double> roundings_of(const VectorParameter& pvals, Dtype real) {
  if (pvals.list() == nullptr) return {0.0};
  std::vector<double> roundings;
  for (const Parameter& item : *pvals.list()) {
    const double number = item.number() != nullptr ? item.number()->as<double>() : 0;
    roundings.push_back(number - multinomial_pvals.narrowed(number, real));
  }
  return roundings;
}

void prepare_multinomial(const Terms& terms, const Row& pvals, const Row& roundings,
                         const Row& table) {
  // Summed from the end, since a tail found by subtraction would lose the rare outcomes.
  Precise tail = precise(terms.number(0));
  loop(pvals.size, [&](const Var& from_end) {
    const Var i = pvals.size - 1 - from_end;
    Precise own = precise(multinomial_pvals.checked(terms, i, pvals[i]));
    when(i < roundings.size, [&] { own.low = roundings[i]; });
    tail = tail + own;
    OutcomeTable(table).set(i, own, tail);
  });
  terms.require(abs(tail.high - 1) <= simplex_tolerance(pvals.buffer.dtype()),
                "pvals sum to {0}, but must sum to 1; divide them by their sum", tail.high);
}

void draw_multinomial(Stream& stream, const Terms& terms, const Var& n, const Row& table,
                      const Row& counts) {
  const OutcomeTable outcomes(table);
  Var left = checked_trials(terms, n);
  const Var last = counts.size - 1;
  loop(last, [&](const Var& i) {
    Var count = 0;
    // Once the tail is 0, an earlier outcome has had the chance 1 and no trial is left.
    when(left > 0, [&] {
      const Precise tail = outcomes.tail(i);
      count = binomial(stream, left, {outcomes.own(i) / tail, outcomes.tail(i + 1) / tail});
    });
    counts[i] = fitted(terms, count);
    left -= count;
  });
  counts[last] = fitted(terms, left);
}

// Independent Poisson counts, given that they sum to n.
Var multinomial_log_prob(const Terms& terms, const Var& n, const Row& table, const Row& x) {
  const OutcomeTable outcomes(table);
  Var left = checked_trials(terms, n);
  const Precise trials = precise_count(left, terms.real);
  const Precise scale = trials / outcomes.tail(0);
  Total mass(terms.real);
  Var is_possible = true;
  Var otherwise(-infinity, terms.real);
  loop(x.size, [&](const Var& i) {
    const Var count = count_or_negative(x[i]);
    const Mean mean = mean_of(scale * outcomes.own(i));
    mass.add(log_poisson_mass(count.astype(terms.real), mean.rounded, mean.excess(count)));
    is_possible &= count >= 0 && count <= left;
    otherwise = where(isnan(x[i]), x[i].astype(terms.real), otherwise);
    left -= count;
  });
  mass.add(-log_poisson_mass(trials.high, trials.high, terms.number(0)));
  return where(is_possible && left == 0, mass.value(), otherwise);
}

}  // namespace random

Multinomial::Multinomial(Parameter n, VectorParameter pvals, SourceLocation where)
    : n_(std::move(n)), pvals_(std::move(pvals)), where_(where) {
  if (n_.number() != nullptr) random::check_trials(*n_.number());
  random::multinomial_pvals.check(pvals_);
  if (const auto numbers = random::host_numbers_in(pvals_)) {
    const double sum = std::accumulate(numbers->begin(), numbers->end(), 0.0);
    if (std::abs(sum - 1) <= random::simplex_tolerance(float64)) return;
    fail("Multinomial: pvals sum to {}, but must sum to 1; divide them by their sum", sum);
  }
}

std::vector<Var> Multinomial::sample(Rng& rng, std::optional<Dtype> dtype) const {
  random::Stream& stream = random::Stream::of(rng);
  const trace::Tracer::Literals literals;
  const random::Terms terms = random::terms_for_draw(
      "Multinomial", where_, random::widest_float_in(pvals_), random::Outcome::integer, dtype);
  const random::Row table = random::table_in_kernel(terms, pvals_, where_);
  const random::Row counts = random::local_row(std::ssize(*pvals_.list()), int64, where_);
  draw_multinomial(stream, terms, random::trials_in_kernel(n_), table, counts);
  return vars_in(counts, pvals_.list()->size(), terms.result);
}

Var Multinomial::log_prob(const std::vector<Var>& x) const {
  const trace::Tracer::Literals literals;
  const random::Terms terms =
      random::terms_for_density("Multinomial", where_, random::widest_float_in(pvals_),
                                random::widest_float_in(x).value_or(int64));
  const random::Row table = random::table_in_kernel(terms, pvals_, where_);
  random::multinomial_pvals.check_length(std::ssize(*pvals_.list()), std::ssize(x));
  const random::Row at = random::local_row(x, where_);
  return multinomial_log_prob(terms, random::trials_in_kernel(n_), table, at).astype(terms.result);
}

}  // namespace headroom
