#pragma once

#include <concepts>
#include <functional>
#include <initializer_list>
#include <span>

#include "ir/function.hpp"

// A thin notation for writing IR, in which the library's own functions are defined.
// There is no promotion here: operands share one wide type, and numbers become literals of it.
namespace headroom::trace {

class Value {
 public:
  Value(ir::Function& function, ir::ValueId id) : function_(&function), id_(id) {}

  [[nodiscard]] ir::Function& function() const { return *function_; }
  [[nodiscard]] ir::ValueId id() const { return id_; }
  [[nodiscard]] Dtype type() const { return function_->type_of(id_); }

  /// A literal in the same function: of this value's type, or of the one given.
  [[nodiscard]] Value like(Scalar number) const { return like(number, type()); }
  [[nodiscard]] Value like(Scalar number, Dtype type) const;

 private:
  ir::Function* function_;
  ir::ValueId id_;
};

template <class T>
concept Term = std::same_as<T, Value> || std::convertible_to<T, Scalar>;

/// One instruction. It has its operands' type, unless it compares them.
Value apply(ir::Op op, Value a);
Value apply(ir::Op op, Value a, Value b);
Value apply(ir::Op op, Value a, Value b, Value c);
inline Value apply(ir::Op op, Value a, Scalar b) { return apply(op, a, a.like(b)); }
inline Value apply(ir::Op op, Scalar a, Value b) { return apply(op, b.like(a), b); }

Value select(Value condition, Value a, Value b);
inline Value select(Value condition, Value a, Scalar b) { return select(condition, a, a.like(b)); }
inline Value select(Value condition, Scalar a, Value b) { return select(condition, b.like(a), b); }

/// Between any two types, as `astype` does.
Value cast(Value x, Dtype to);
Value bitcast(Value x, Dtype to);
/// The same bits, as an unsigned integer.
Value bits_of(Value x);

Value operator+(Term auto a, Term auto b) { return apply(ir::Op::add, a, b); }
Value operator-(Term auto a, Term auto b) { return apply(ir::Op::subtract, a, b); }
Value operator*(Term auto a, Term auto b) { return apply(ir::Op::multiply, a, b); }
Value operator/(Term auto a, Term auto b) { return apply(ir::Op::divide, a, b); }
Value operator%(Term auto a, Term auto b) { return apply(ir::Op::remainder, a, b); }
Value operator&(Term auto a, Term auto b) { return apply(ir::Op::bit_and, a, b); }
Value operator|(Term auto a, Term auto b) { return apply(ir::Op::bit_or, a, b); }
Value operator^(Term auto a, Term auto b) { return apply(ir::Op::bit_xor, a, b); }
Value operator<<(Term auto a, Term auto b) { return apply(ir::Op::shift_left, a, b); }
Value operator>>(Term auto a, Term auto b) { return apply(ir::Op::shift_right, a, b); }
Value operator==(Term auto a, Term auto b) { return apply(ir::Op::equal, a, b); }
Value operator!=(Term auto a, Term auto b) { return apply(ir::Op::not_equal, a, b); }
Value operator<(Term auto a, Term auto b) { return apply(ir::Op::less, a, b); }
Value operator<=(Term auto a, Term auto b) { return apply(ir::Op::less_equal, a, b); }
Value operator>(Term auto a, Term auto b) { return b < a; }
Value operator>=(Term auto a, Term auto b) { return b <= a; }
inline Value operator-(Value x) { return apply(ir::Op::negate, x); }
inline Value operator!(Value x) { return x ^ true; }
inline Value operator~(Value x) { return x ^ -1; }

/// A value that a loop may change.
class Variable {
 public:
  explicit Variable(Value first);

  [[nodiscard]] Value get() const;
  void set(Value value) const;

 private:
  Value declaration_;
};

/// Repeats `body` while `variable` is not zero.
void while_nonzero(const Variable& variable, const std::function<void()>& body);

/// Traces `define` over inputs of the given types.
ir::Function define_function(
    std::span<const Dtype> inputs,
    const std::function<std::vector<Value>(std::span<const Value>)>& define);

}  // namespace headroom::trace
