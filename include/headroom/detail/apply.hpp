#pragma once

#include <array>
#include <concepts>
#include <span>
#include <type_traits>

#include <headroom/array.hpp>
#include <headroom/detail/fn.hpp>
#include <headroom/scalar.hpp>

namespace headroom {

class Var;

/// What the element-wise functions take.
template <class T>
concept Operand = std::same_as<T, Array> || std::same_as<T, Var> || Number<T>;

/// What `+=` and its kin update: an array variable, a `Var`, or the element `buffer[i]`.
template <class T>
concept Assignable = std::same_as<T, Array&> || std::same_as<std::remove_reference_t<T>, Var>;

namespace detail {

/// One operand, borrowed for the length of a call.
struct Argument {
  Argument(const Array& value) : array(&value) {}
  Argument(const Var& value) : var(&value) {}
  Argument(Scalar value) : number(value) {}
  Argument(Number auto value) : number(value) {}

  const Array* array = nullptr;
  const Var* var = nullptr;
  Scalar number = 0;
};

template <class Result>
Result apply_to(Fn fn, std::span<const Argument> arguments);
template <>
Array apply_to<Array>(Fn fn, std::span<const Argument> arguments);
template <>
Var apply_to<Var>(Fn fn, std::span<const Argument> arguments);

/// Computes on the host, with the numbers converted to `common`.
Scalar apply_to_numbers(Fn fn, Dtype common, std::span<const Argument> arguments);

template <Fn F, class... Operands>
auto apply(const Operands&... operands) {
  const std::array<Argument, sizeof...(Operands)> arguments{Argument(operands)...};
  if constexpr ((Number<Operands> && ...)) {
    using Common = std::common_type_t<Operands...>;
    using Float = std::conditional_t<std::floating_point<Common>, Common, float>;
    using Value = std::conditional_t<gives_float(F), Float, Common>;
    return apply_to_numbers(F, dtype_of<Common>, arguments)
        .template as<std::conditional_t<gives_bool(F), bool, Value>>();
  } else {
    using Result = std::conditional_t<(std::same_as<Operands, Var> || ...), Var, Array>;
    return apply_to<Result>(F, arguments);
  }
}

}  // namespace detail
}  // namespace headroom
