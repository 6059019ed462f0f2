#include "trace/overloads.hpp"

#include <algorithm>
#include <vector>

#include "base/fail.hpp"
#include "base/immortal.hpp"
#include "base/memo.hpp"
#include "ir/evaluate.hpp"
#include "trace/functions.hpp"

namespace headroom::trace {
namespace {

bool mixes_uint64_with_sign(std::span<const OperandType> operands) {
  const auto any_fixed = [&](auto test) {
    return std::ranges::any_of(operands, [&](const auto& x) { return !x.number && test(x.type); });
  };
  return any_fixed([](Dtype type) { return type == uint64; }) && any_fixed(is_signed_integer) &&
         !any_fixed(is_float);
}

Dtype common_type(std::string_view name, std::span<const OperandType> operands) {
  if (mixes_uint64_with_sign(operands)) {
    const auto with_sign = std::ranges::find_if(
        operands, [](const auto& x) { return !x.number && is_signed_integer(x.type); });
    fail("{}: no integer type holds both uint64 and {}; convert one of them with astype", name,
         with_sign->type);
  }
  Kind kind = Kind::boolean;
  for (const OperandType& operand : operands) kind = std::max(kind, kind_of(operand.type));
  std::optional<Dtype> common;
  for (const OperandType& operand : operands) {
    if (operand.number || kind_of(operand.type) != kind) continue;
    common = promote_types(common.value_or(operand.type), operand.type);
  }
  return common.value_or(default_dtype(kind));
}

ir::FunctionRef instantiate(Fn fn, std::span<const Dtype> inputs, const Types& working) {
  const Definition definition = definition_of(fn);
  const Typing typing = definition.typing;
  const bool keeps_bool =
      typing == Typing::bitwise || typing == Typing::logical || typing == Typing::selection;
  const Dtype result = gives_bool(fn) ? bool_ : working[typing == Typing::selection ? 1 : 0];
  return std::make_shared<ir::Function>(define_function(inputs, [&](std::span<const Value> given) {
    std::vector<Value> values;
    for (std::size_t i = 0; i < given.size(); ++i) {
      const Dtype type = working.at(i);
      values.push_back(
          cast(cast(given[i], type), type == bool_ && !keeps_bool ? int32 : widened(type)));
    }
    return std::vector{cast(definition.compute({values, result}), result)};
  }));
}

/// The powers that NumPy, too, computes without `pow`.
std::optional<Fn> simpler_power(Dtype type, Scalar exponent) {
  const auto value = exponent.as<double>();
  if (value == 2) return Fn::square;
  if (is_float(type)) {
    if (value == 0.5) return Fn::sqrt;
    if (value == -1) return Fn::reciprocal;
  } else if (value < 0) {
    fail("power: an integer cannot be raised to the power {}; convert it to a float with astype",
         to_string(exponent));
  }
  return std::nullopt;
}

}  // namespace

Types working_types(Fn fn, std::span<const OperandType> operands) {
  const Definition definition = definition_of(fn);
  const std::string_view name = definition.name;
  switch (definition.typing) {
    case Typing::logical: return {bool_, bool_, bool_};
    case Typing::selection: {
      const Dtype type = common_type(name, operands.subspan(1));
      return {bool_, type, type};
    }
    case Typing::scaling:
      if (is_float(operands[1].type)) {
        fail("{}: the exponent must be an integer, not {}; convert it with astype", name,
             operands[1].type);
      }
      return {floating(common_type(name, operands.first(1))), operands[1].type};
    case Typing::comparison:
      if (mixes_uint64_with_sign(operands)) {
        return operands[0].type == uint64 ? Types{uint64, int64} : Types{int64, uint64};
      }
      break;
    default: break;
  }
  Dtype type = common_type(name, operands);
  const Typing typing = definition.typing;
  if (typing == Typing::divisibility && !is_integer(type)) {
    fail("{}: takes integers, not {}; convert with astype", name, type);
  }
  if (is_float(type) && (typing == Typing::bitwise || typing == Typing::integer)) {
    fail("{}: takes integers and booleans, not {}; convert with astype", name, type);
  }
  if (type == bool_ && typing == Typing::no_boolean) {
    fail("{}: does not take bool; use the logical functions, or convert with astype", name);
  }
  if (type == bool_ && (typing == Typing::numeric || typing == Typing::integer)) type = int8;
  if (typing == Typing::floating) type = floating(type);
  return {type, type, type};
}

Overload resolve(Fn fn, std::span<const OperandType> operands) {
  const Definition definition = definition_of(fn);
  const Types working = working_types(fn, operands);
  if (const auto& exponent = operands.back().number; fn == Fn::power && exponent) {
    fn = simpler_power(working[0], *exponent).value_or(fn);
  }

  Overload overload;
  Types inputs{};
  auto key = static_cast<std::uint64_t>(fn) << 8 | operands.size();
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const auto& [type, number] = operands[i];
    inputs.at(i) = number ? working.at(i) : type;
    if (number) overload.numbers.at(i) = convert_checked(definition.name, *number, working.at(i));
    key =
        key << 16 | static_cast<unsigned>(inputs.at(i)) << 8 | static_cast<unsigned>(working.at(i));
  }
  static const Immortal<Memo<std::uint64_t, ir::FunctionRef>> known;
  overload.function = known->get(
      key, [&] { return instantiate(fn, std::span(inputs).first(operands.size()), working); });
  return overload;
}

const ir::FunctionRef& cast_function(Dtype from, Dtype to) {
  static const Immortal<Memo<int, ir::FunctionRef>> known;
  return known->get(static_cast<int>(from) << 8 | static_cast<int>(to), [&] {
    return std::make_shared<const ir::Function>(define_function(
        std::array{from}, [&](std::span<const Value> x) { return std::vector{cast(x[0], to)}; }));
  });
}

Scalar compute(Fn fn, Dtype common, std::span<const Scalar> numbers) {
  std::array<OperandType, max_operands> types{common, common, common};
  if (fn == Fn::ldexp) types[1] = numbers[1].held_as();
  if (definition_of(fn).typing == Typing::comparison && is_integer(common)) {
    types = {numbers[0].held_as(), numbers[1].held_as()};
  }
  // As for an array, so that one model function gives one answer.
  if (fn == Fn::power) types[1] = numbers[1];
  const Overload overload = resolve(fn, std::span(types).first(numbers.size()));
  const ir::Function& function = *overload.function;
  std::array<Word, max_operands> inputs{};
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    inputs.at(i) = convert(numbers[i], function.inputs[i]);
  }
  return to_scalar(ir::evaluate(function, inputs).front(), function.output_type(0));
}

}  // namespace headroom::trace
