#include <algorithm>
#include <array>
#include <vector>

#include <headroom/var.hpp>

#include "trace/overloads.hpp"
#include "trace/tracer.hpp"

namespace headroom {
namespace {

using detail::Argument;
using detail::Fn;
using trace::OperandType;
using trace::Tracer;
using trace::Untyped;
using trace::Value;

/// Inlines the function for operands of these types. `read` gives a `Var` operand's value.
template <class Read>
Value call(Tracer& tracer, Fn fn, std::span<const Argument> arguments,
           std::span<const OperandType> types, Read read) {
  const trace::Overload overload = trace::resolve(fn, types);
  std::array<ir::ValueId, trace::max_operands> values{};
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Dtype type = overload.function->inputs[i];
    const Var* var = arguments[i].var;
    values.at(i) =
        (var != nullptr ? read(*var, type) : tracer.number(overload.numbers.at(i), type)).id();
  }
  return {tracer.function(), tracer.function().call(*overload.function, values).front()};
}

/// Host numbers among themselves stay host numbers, at full precision. The same is recorded for
/// the device, in case a loop changes one of them.
Var apply_to_untyped(Tracer& tracer, Fn fn, std::span<const Argument> arguments,
                     std::span<OperandType> types) {
  std::vector<Scalar> numbers;
  std::vector<Untyped::Origin> origins;
  bool is_known = true;
  Kind kind = gives_float(fn) ? Kind::floating : Kind::boolean;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Var* var = arguments[i].var;
    const Untyped number = (var != nullptr ? tracer.untyped(*var) : std::nullopt)
                               .value_or(Untyped{arguments[i].number, {}});
    numbers.push_back(number.value);
    is_known = is_known && number.is_known;
    kind = std::max(kind, kind_of(number.value.held_as()));
    origins.insert(origins.end(), number.origins.begin(), number.origins.end());
    if (var != nullptr) types[i] = tracer.read_variable(*var).type();
  }
  std::ranges::sort(origins);
  origins.erase(std::ranges::unique(origins).begin(), origins.end());
  const Value computed = call(tracer, fn, arguments, types,
                              [&](const Var& var, Dtype) { return tracer.read_variable(var); });
  if (!is_known)
    return is_float(computed.type()) ? tracer.make_untyped({0.0, {}, false}, computed)
                                     : tracer.make(computed);
  const Dtype common = kind == Kind::floating ? float64 : default_dtype(kind);
  return tracer.make_untyped({trace::compute(fn, common, numbers), std::move(origins)}, computed);
}

}  // namespace

template <>
Var detail::apply_to<Var>(Fn fn, std::span<const Argument> arguments) {
  Tracer& tracer = Tracer::current();
  std::array<OperandType, trace::max_operands> all_types;
  const std::span types(all_types.data(), arguments.size());
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const auto& [array, var, number] = arguments[i];
    if (array != nullptr) trace::fail_unpassed_array();
    if (var == nullptr) {
      types[i] = number;
    } else if (const std::optional<Untyped> untyped = tracer.untyped(*var)) {
      types[i] = untyped->value;
    } else {
      types[i] = tracer.type_of(*var);
    }
  }
  if (std::ranges::all_of(types, [](const OperandType& type) { return type.number.has_value(); })) {
    return apply_to_untyped(tracer, fn, arguments, types);
  }
  // The code must not depend on the value of a variable.
  const trace::Types working = trace::working_types(fn, types);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].var != nullptr && types[i].number) types[i] = working.at(i);
  }
  return tracer.make(call(tracer, fn, arguments, types,
                          [&](const Var& var, Dtype as) { return tracer.read(var, as); }));
}

Var Var::of(Scalar value) { return {value, default_dtype(kind_of(value.held_as()))}; }

Var::Var(Scalar value, Dtype dtype)
    : Var(Tracer::current().make(
              Tracer::current().number(convert_checked("Var", value, dtype), dtype)),
          Itself{}) {}

Var::Var(const Var& other) : Var(Tracer::current().copy(other), Itself{}) {}

// NOLINTNEXTLINE(bugprone-unhandled-self-assignment, cert-oop54-cpp): it reads, then assigns
Var& Var::operator=(const Var& value) & { return assign(value, false); }

// NOLINTNEXTLINE(bugprone-unhandled-self-assignment, cert-oop54-cpp)
Var& Var::operator=(const Var& value) && { return assign(value, true); }

Var& Var::assign(const Argument& value, bool stores) {
  stores ? Tracer::current().store(*this, value) : Tracer::current().assign(*this, value);
  return *this;
}

Dtype Var::dtype() const { return Tracer::current().type_of(*this); }

Var Var::astype(Dtype dtype) const {
  Tracer& tracer = Tracer::current();
  // An explicit conversion wraps, even from a host number.
  const bool wraps = is_integer(dtype) && is_integer(this->dtype());
  return tracer.make(wraps ? cast(tracer.read_variable(*this), dtype) : tracer.read(*this, dtype));
}

}  // namespace headroom
