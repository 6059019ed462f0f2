#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <span>
#include <type_traits>
#include <vector>

#include "backend/cpu/routines.hpp"
#include "ir/arithmetic.hpp"

// Expressions of instructions, as types. Each both computes its value and lists its terms, so a
// fused routine cannot disagree with the code that it replaces.
namespace headroom::backend::cpu::expression {

using Terms = std::vector<Term>;
using Types = std::span<const Dtype>;

/// The routine's operand with this number.
template <std::uint8_t Number, bool IsOpaque = false>
struct Operand {
  auto operator()(auto first, auto... rest) const {
    if constexpr (Number == 0) {
      return first;
    } else {
      return Operand<Number - 1>{}(rest...);
    }
  }
  static void list(Terms& terms, Types types) {
    terms.push_back({ir::Op::input, Number, types[Number], IsOpaque});
  }
};

using A = Operand<0>;
using B = Operand<1>;
using C = Operand<2>;
using D = Operand<3>;
template <std::uint8_t Number>
using Opaque = Operand<Number, true>;

template <ir::Op Operation, class... Arguments>
struct Do {
  /// The plus makes a boolean an int32.
  auto operator()(auto... x) const { return +ir::Exact<Operation>{}(Arguments{}(x...)...); }
  static void list(Terms& terms, Types types) {
    terms.push_back({Operation});
    (Arguments::list(terms, types), ...);
  }
};

template <class Condition, class IfTrue, class IfFalse>
struct Select : Do<ir::Op::select, Condition, IfTrue, IfFalse> {
  auto operator()(auto... x) const {
    const auto if_true = IfTrue{}(x...);
    const auto if_false = IfFalse{}(x...);
    return Condition{}(x...) != 0 ? if_true : if_false;
  }
};

template <class To, class Argument>
struct Cast {
  To operator()(auto... x) const { return static_cast<To>(Argument{}(x...)); }
  static void list(Terms& terms, Types types) {
    terms.push_back({.op = ir::Op::cast, .type = dtype_of<To>});
    Argument::list(terms, types);
  }
};

/// To a float16, which stays in a float's lane.
template <class Argument>
struct Rounded {
  static void list(Terms& terms, Types types) {
    terms.push_back({.op = ir::Op::cast, .type = float16});
    Argument::list(terms, types);
  }
};

/// A if it wins or is NaN, else B.
template <class T, class Wins>
using Extreme =
    Select<std::conditional_t<std::floating_point<T>,
                              Do<ir::Op::bit_or, Wins, Do<ir::Op::not_equal, A, A>>, Wins>,
           A, B>;
template <class T>
using Minimum = Extreme<T, Do<ir::Op::less, A, B>>;
template <class T>
using Maximum = Extreme<T, Do<ir::Op::less, B, A>>;

/// What `astype` makes of a float A, given the integer's limits as floats B and C and as
/// themselves. The last operand is a zero.
template <class To>
using Saturated = Select<
    Do<ir::Op::less_equal, A, B>, D,
    Select<Do<ir::Op::less_equal, C, A>, Operand<4>,
           Cast<To, Select<Do<ir::Op::bit_and, Do<ir::Op::less, B, A>, Do<ir::Op::less, A, C>>, A,
                           Operand<5>>>>>;

/// For operands of these types.
template <class Expression, class... In>
Terms terms_of() {
  static constexpr std::array types{dtype_of<In>...};
  Terms terms;
  Expression::list(terms, types);
  return terms;
}

}  // namespace headroom::backend::cpu::expression
