#include "random/row.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/fail.hpp"
#include "random/reals.hpp"
#include "trace/tracer.hpp"

namespace headroom::random {
namespace {

std::optional<Dtype> if_float(Dtype type) {
  return is_float(type) ? std::optional(type) : std::nullopt;
}

std::string_view rule_for(const VectorSpec& spec) {
  return (spec.may_be_negative ? finite : non_negative).description;
}

Terms bare_terms(std::string_view law, SourceLocation where, Dtype real, Dtype result) {
  return {{}, real, result, fmt::format("{}{}: ", trace::message_prefix(where), law)};
}

}  // namespace

Row local_row(std::int64_t size, Dtype type, SourceLocation where) {
  return {local(size, type, where), Var(0, int64), Var(size, int64)};
}

Row scratch_row(std::int64_t size, Dtype type, SourceLocation where) {
  return local_row(static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(size)), type, where);
}

Row local_row(const std::vector<Var>& items, SourceLocation where) {
  std::optional<Dtype> widest;
  for (const Var& item : items) widest = std::max(widest, if_float(item.dtype()));
  const Dtype type = widest.value_or(int64);
  const Row row = local_row(std::ssize(items), type, where);
  for (std::size_t i = 0; i < items.size(); ++i) row.buffer[i] = items[i].astype(type);
  return row;
}

std::vector<Var> vars_in(const Row& row, std::size_t size, Dtype type) {
  std::vector<Var> items;
  items.reserve(size);
  for (std::size_t i = 0; i < size; ++i) items.push_back(row[Var(i, int64)].astype(type));
  return items;
}

void Total::add(const Var& term) {
  const Var sum = sum_ + term;
  const Var from_term = sum - sum_;
  lost_ += (sum_ - (sum - from_term)) + (term - from_term);
  sum_ = sum;
}

Var Total::value() const { return where(isfinite(sum_), sum_ + lost_, sum_); }

Var count_or_negative(const Var& x) {
  if (!is_float(x.dtype())) return x.astype(int64);
  const Var wide = x.astype(widened(x.dtype()));
  return where(floor(wide) == wide && wide < 0x1p63, wide.astype(int64), -1);
}

void VectorSpec::check(const VectorParameter& parameter) const {
  if (const Array* array = parameter.array()) {
    if (array->ndim() == 0) fail("{}: {} must have an axis, but is a 0-d array", law, name);
    if (array->shape().back() == 0) fail("{}: {} is empty along its last axis", law, name);
  }
  const VectorParameter::List* list = parameter.list();
  if (list == nullptr) return;
  if (list->empty()) fail("{}: {} is empty", law, name);
  for (std::size_t i = 0; i < list->size(); ++i) {
    const Scalar* number = (*list)[i].number();
    if (number == nullptr) continue;
    const auto x = number->as<double>();
    if (std::isfinite(x) && (may_be_negative || x >= 0)) continue;
    fail("{}: {}[{}] is {}, but must be {}", law, name, i, x, rule_for(*this));
  }
}

Var VectorSpec::checked(const Terms& terms, const Var& index, const Var& item) const {
  trace::Tracer& tracer = trace::Tracer::current();
  const Var value = item.astype(terms.real);
  const Var is_valid = may_be_negative ? isfinite(value) : value >= 0 && value < infinity;
  tracer.require(
      tracer.read(is_valid),
      fmt::format("{}{}[{{1}}] is {{0}}, but must be {}", terms.prefix, name, rule_for(*this)),
      tracer.read(value), tracer.read(index));
  return value;
}

double VectorSpec::narrowed(Scalar number, Dtype real) const {
  const auto x = number.as<double>();
  if (std::abs(x) > largest(real)) {
    fail("{}: {} holds {}, which is too large for {}; ask for float64", law, name, x, real);
  }
  return real == float32 ? static_cast<float>(x) : x;
}

std::vector<Var> VectorSpec::listed(const VectorParameter& parameter, Dtype real) const {
  trace::Tracer& tracer = trace::Tracer::current();
  if (parameter.array() != nullptr) trace::fail_unpassed_array();
  if (parameter.list() == nullptr) {
    fail(
        "{}: {} is a Buffer, whose size is not known while the kernel is recorded; list its "
        "elements, as in {{b[0], b[1], b[2]}}",
        law, name);
  }
  std::vector<Var> items;
  items.reserve(parameter.list()->size());
  for (const Parameter& item : *parameter.list()) {
    if (item.array() != nullptr) trace::fail_unpassed_array();
    items.push_back(
        item.var() != nullptr
            ? item.var()->astype(real)
            : tracer.make(tracer.parameter(convert(narrowed(*item.number(), real), real), real)));
  }
  return items;
}

void VectorSpec::check_length(std::int64_t length, std::int64_t of_x) const {
  if (of_x == length) return;
  fail("{}: log_prob was given vectors of length {}, but {} has length {}", law, of_x, name,
       length);
}

std::optional<std::vector<double>> host_numbers_in(const VectorParameter& parameter) {
  if (parameter.list() == nullptr) return std::nullopt;
  std::vector<double> numbers;
  for (const Parameter& item : *parameter.list()) {
    if (item.number() == nullptr) return std::nullopt;
    numbers.push_back(item.number()->as<double>());
  }
  return numbers;
}

std::optional<Dtype> widest_float_in(const VectorParameter& parameter) {
  if (parameter.array() != nullptr) return if_float(parameter.array()->dtype());
  if (parameter.buffer() != nullptr) return if_float(parameter.buffer()->dtype());
  std::optional<Dtype> widest;
  for (const Parameter& item : *parameter.list()) {
    if (item.array() != nullptr) widest = std::max(widest, if_float(item.array()->dtype()));
    if (item.var() != nullptr && !trace::Tracer::current().untyped(*item.var())) {
      widest = std::max(widest, if_float(item.var()->dtype()));
    }
  }
  return widest;
}

Terms terms_for_draw(std::string_view law, SourceLocation where, std::optional<Dtype> given,
                     Outcome outcome, std::optional<Dtype> asked) {
  const Dtype result = asked.value_or(outcome == Outcome::real ? given.value_or(float32) : int64);
  return bare_terms(law, where, given == float64 || result == float64 ? float64 : float32, result);
}

Terms terms_for_density(std::string_view law, SourceLocation where, std::optional<Dtype> given,
                        Dtype of_x) {
  const Dtype result = std::max(given, if_float(of_x)).value_or(float32);
  return bare_terms(law, where, widened(result), result);
}

}  // namespace headroom::random
