#pragma once

#include <utility>

#include <headroom/math.hpp>

// On integers `/` and `%` truncate, as in C++; `true_divide`, `floor_divide` and `remainder`
// follow NumPy. `&&` and `||` work element by element, and evaluate both sides.
namespace headroom {

auto operator+(const Operand auto& x) { return positive(x); }
auto operator-(const Operand auto& x) { return negative(x); }
auto operator~(const Operand auto& x) { return invert(x); }
auto operator!(const Operand auto& x) { return logical_not(x); }

auto operator+(const Operand auto& a, const Operand auto& b) { return add(a, b); }
auto operator-(const Operand auto& a, const Operand auto& b) { return subtract(a, b); }
auto operator*(const Operand auto& a, const Operand auto& b) { return multiply(a, b); }
auto operator/(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::quotient>(a, b);
}
auto operator%(const Operand auto& a, const Operand auto& b) { return fmod(a, b); }
auto operator&(const Operand auto& a, const Operand auto& b) { return bitwise_and(a, b); }
auto operator|(const Operand auto& a, const Operand auto& b) { return bitwise_or(a, b); }
auto operator^(const Operand auto& a, const Operand auto& b) { return bitwise_xor(a, b); }
auto operator<<(const Operand auto& a, const Operand auto& b) { return left_shift(a, b); }
auto operator>>(const Operand auto& a, const Operand auto& b) { return right_shift(a, b); }
auto operator==(const Operand auto& a, const Operand auto& b) { return equal(a, b); }
auto operator!=(const Operand auto& a, const Operand auto& b) { return not_equal(a, b); }
auto operator<(const Operand auto& a, const Operand auto& b) { return less(a, b); }
auto operator<=(const Operand auto& a, const Operand auto& b) { return less_equal(a, b); }
auto operator>(const Operand auto& a, const Operand auto& b) { return greater(a, b); }
auto operator>=(const Operand auto& a, const Operand auto& b) { return greater_equal(a, b); }
auto operator&&(const Operand auto& a, const Operand auto& b) { return logical_and(a, b); }
auto operator||(const Operand auto& a, const Operand auto& b) { return logical_or(a, b); }

// `a += b` is `a = a + b`: copies of `a` keep their values.
template <Assignable A>
decltype(auto) operator+=(A&& a, const Operand auto& b) {
  return std::forward<A>(a) = a + b;
}
template <Assignable A>
decltype(auto) operator-=(A&& a, const Operand auto& b) {
  return std::forward<A>(a) = a - b;
}
template <Assignable A>
decltype(auto) operator*=(A&& a, const Operand auto& b) {
  return std::forward<A>(a) = a * b;
}
template <Assignable A>
decltype(auto) operator/=(A&& a, const Operand auto& b) {
  return std::forward<A>(a) = a / b;
}
template <Assignable A>
decltype(auto) operator%=(A&& a, const Operand auto& b) {
  return std::forward<A>(a) = a % b;
}
template <Assignable A>
decltype(auto) operator&=(A&& a, const Operand auto& b) {
  return std::forward<A>(a) = a & b;
}
template <Assignable A>
decltype(auto) operator|=(A&& a, const Operand auto& b) {
  return std::forward<A>(a) = a | b;
}
template <Assignable A>
decltype(auto) operator^=(A&& a, const Operand auto& b) {
  return std::forward<A>(a) = a ^ b;
}
template <Assignable A>
decltype(auto) operator<<=(A&& a, const Operand auto& b) {
  return std::forward<A>(a) = a << b;
}
template <Assignable A>
decltype(auto) operator>>=(A&& a, const Operand auto& b) {
  return std::forward<A>(a) = a >> b;
}

}  // namespace headroom
