#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>
#include <utility>

#include <headroom/detail/access.hpp>
#include <headroom/operators.hpp>

namespace headroom {

/// A scalar variable inside a kernel. Operations on it compute nothing: they record what each
/// element will do. It takes the same functions and operators as an `Array`.
///
/// Its type is set when it is made. Assignment converts to that type, and throws rather than drop
/// a kind (bool < integer < float). It lasts until the end of its kernel, branch or loop body.
class Var {
 public:
  /// Of type bool, int64 or float32, by the kind of the number.
  Var(Number auto value) : Var(of(value), Itself{}) {}
  Var(Scalar value, Dtype dtype);
  /// A new variable with the same value.
  Var(const Var& other);
  ~Var() = default;

  Var& operator=(const Var& value) &;
  Var& operator=(Number auto value) & { return assign(value, false); }

  /// `buffer[i] = value` stores.
  Var& operator=(const Var& value) &&;
  Var& operator=(Number auto value) && { return assign(value, true); }

  [[nodiscard]] Dtype dtype() const;
  [[nodiscard]] Var astype(Dtype dtype) const;

  // clang ignores the spelling [[gnu::unavailable]].
  explicit operator bool() const __attribute__((unavailable(
      "a Var has no value while the kernel is being recorded, so C++ cannot branch on it. "
      "For `if` use hr::when, for `while` and `for` hr::loop_while and hr::loop, for `?:` "
      "hr::where, and for std::min and std::max hr::minimum and hr::maximum")));

  operator double() const __attribute__((unavailable(
      "a Var has no value while the kernel is being recorded, so it cannot become a C++ number. "
      "In place of std:: functions use hr::exp, hr::sqrt and the rest; in place of std:: "
      "distributions rng.sample(hr::Normal(...)); to index a table pass it with hr::whole")));

  void operator=(const Array&) __attribute__((unavailable(
      "an Array cannot be used inside a kernel without being passed. Give it to hr::map or "
      "hr::launch as an argument, with hr::whole to index it")));

 private:
  friend class trace::Tracer;
  Var(std::uint64_t kernel, std::uint32_t variable, int /*tag*/)
      : kernel_(kernel), variable_(variable) {}
  /// Becomes a variable just made. Delegating to the copy constructor would make another.
  struct Itself {};
  Var(const Var& made, Itself) : kernel_(made.kernel_), variable_(made.variable_) {}

  static Var of(Scalar value);
  Var& assign(const detail::Argument& value, bool stores);

  std::uint64_t kernel_;
  std::uint32_t variable_;
};

template <class V>
concept Steppable = std::same_as<std::remove_reference_t<V>, Var>;

template <Steppable V>
Var& operator++(V&& x) {
  return std::forward<V>(x) += 1;
}
template <Steppable V>
Var& operator--(V&& x) {
  return std::forward<V>(x) -= 1;
}
template <Steppable V>
Var operator++(V&& x, int) {
  Var before = x;
  ++std::forward<V>(x);
  return before;
}
template <Steppable V>
Var operator--(V&& x, int) {
  Var before = x;
  --std::forward<V>(x);
  return before;
}

}  // namespace headroom
