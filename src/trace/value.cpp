#include "trace/value.hpp"

#include <vector>

#include "ir/simplify.hpp"

namespace headroom::trace {
namespace {

using ir::Op;

Value emit(Op op, Dtype type, Value a) {
  return {a.function(), a.function().append(op, type, {a.id()})};
}

Value raw_cast(Value x, Dtype to) { return x.type() == to ? x : emit(Op::cast, to, x); }

/// Rounds to odd, which leaves a second rounding, to float16, as good as a single one.
Value narrowed_to_odd(Value x) {
  const Value near = raw_cast(x, float32);
  const Value back = raw_cast(near, float64);
  const Value overshot = cast(apply(Op::fabs, back) > apply(Op::fabs, x), uint32);
  return select(back == x, near, bitcast((bits_of(near) - overshot) | 1, float32));
}

Value saturated(Value x, Dtype to) {
  const Scalar low = to_scalar(lowest(to), to);
  const Scalar high = to_scalar(highest(to), to);
  // As a float, `high` is exact or rounds up to the first value that is out of range.
  const Value inside = (x > low) & (x < high);
  const Value truncated = raw_cast(select(inside, x, 0), widened(to));
  return select(x <= low, low, select(x >= high, high, truncated));
}

}  // namespace

Value Value::like(Scalar number, Dtype type) const {
  return {*function_, function_->append(Op::constant, type, {}, convert(number, type))};
}

Value apply(Op op, Value a) { return emit(op, a.type(), a); }

Value apply(Op op, Value a, Value b) {
  const Dtype type = ir::is_comparison(op) ? bool_ : a.type();
  return {a.function(), a.function().append(op, type, {a.id(), b.id()})};
}

Value apply(Op op, Value a, Value b, Value c) {
  return {a.function(), a.function().append(op, c.type(), {a.id(), b.id(), c.id()})};
}

Value select(Value condition, Value a, Value b) { return apply(Op::select, condition, a, b); }

Value cast(Value x, Dtype to) {
  if (x.type() == to) return x;
  x = raw_cast(x, wide_number(x.type()));
  if (to == bool_) return x != 0;
  if (x.type() == float64 && to == float16) x = narrowed_to_odd(x);
  if (is_float(x.type()) && is_integer(to)) x = saturated(x, to);
  return raw_cast(raw_cast(x, widened(to)), to);
}

Value bitcast(Value x, Dtype to) { return x.type() == to ? x : emit(Op::bitcast, to, x); }

Value bits_of(Value x) { return bitcast(x, integer_dtype(itemsize(x.type()), false)); }

Variable::Variable(Value first) : declaration_(apply(Op::declare, first)) {}

Value Variable::get() const { return apply(Op::read, declaration_); }

void Variable::set(Value value) const { apply(Op::assign, declaration_, value); }

void while_nonzero(const Variable& variable, const std::function<void()>& body) {
  ir::Function& function = variable.get().function();
  function.append(Op::begin_loop, bool_);
  apply(Op::break_if, variable.get() == 0);
  body();
  function.append(Op::end_loop, bool_);
}

ir::Function define_function(
    std::span<const Dtype> inputs,
    const std::function<std::vector<Value>(std::span<const Value>)>& define) {
  ir::Function function;
  std::vector<Value> values;
  for (const Dtype type : inputs) values.emplace_back(function, function.add_input(type));
  for (const Value output : define(values)) function.outputs.push_back(output.id());
  return ir::simplify(function);
}

}  // namespace headroom::trace
