#include "numpy/functions.hpp"

#include <map>

namespace headroom::test {

Array call_function(const std::string& name, const std::vector<Array>& operands) {
  using Arrays = std::vector<Array>;
  // clang-format off
#define UNARY(f) {#f, [](Arrays& x) { return f(x[0]); }}
#define BINARY(f) {#f, [](Arrays& x) { return f(x[0], x[1]); }}
#define TERNARY(f) {#f, [](Arrays& x) { return f(x[0], x[1], x[2]); }}
#define PREFIX(op) {#op "x", [](Arrays& x) { return op x[0]; }}  // NOLINT(bugprone-macro-parentheses)
#define INFIX(op) {#op, [](Arrays& x) { return x[0] op x[1]; }}
  static const std::map<std::string, Array (*)(Arrays&)> functions{
      UNARY(negative), UNARY(positive), UNARY(abs), UNARY(sign), UNARY(square), UNARY(reciprocal),
      UNARY(floor), UNARY(ceil), UNARY(trunc), UNARY(round), UNARY(invert), UNARY(fabs),
      UNARY(rint), UNARY(sqrt), UNARY(cbrt), UNARY(exp), UNARY(exp2), UNARY(expm1), UNARY(log),
      UNARY(log2), UNARY(log10), UNARY(log1p), UNARY(sin), UNARY(cos), UNARY(tan), UNARY(arcsin),
      UNARY(arccos), UNARY(arctan), UNARY(sinh), UNARY(cosh), UNARY(tanh), UNARY(arcsinh),
      UNARY(arccosh), UNARY(arctanh), UNARY(sinc), UNARY(deg2rad), UNARY(rad2deg), UNARY(erf),
      UNARY(erfc), UNARY(erfinv), UNARY(lgamma), UNARY(logical_not), UNARY(isnan), UNARY(isinf),
      UNARY(isfinite), UNARY(signbit), UNARY(nan_to_num), UNARY(absolute), UNARY(bitwise_not),
      UNARY(asin), UNARY(acos), UNARY(atan), UNARY(asinh), UNARY(acosh), UNARY(atanh),
      UNARY(radians), UNARY(degrees), BINARY(add), BINARY(subtract), BINARY(multiply),
      BINARY(power), BINARY(floor_divide), BINARY(remainder), BINARY(fmod), BINARY(gcd),
      BINARY(lcm), BINARY(maximum), BINARY(minimum), BINARY(fmax), BINARY(fmin),
      BINARY(bitwise_and), BINARY(bitwise_or), BINARY(bitwise_xor), BINARY(left_shift),
      BINARY(right_shift), BINARY(true_divide), BINARY(hypot), BINARY(copysign), BINARY(nextafter),
      BINARY(heaviside), BINARY(logaddexp), BINARY(logaddexp2), BINARY(arctan2), BINARY(equal),
      BINARY(not_equal), BINARY(less), BINARY(less_equal), BINARY(greater), BINARY(greater_equal),
      BINARY(logical_and), BINARY(logical_or), BINARY(logical_xor), BINARY(ldexp), BINARY(isclose),
      BINARY(divide), BINARY(mod), BINARY(pow), BINARY(atan2), TERNARY(where), TERNARY(clip),
      TERNARY(fma), PREFIX(+), PREFIX(-), PREFIX(~), PREFIX(!), INFIX(+), INFIX(-), INFIX(*),
      INFIX(/), INFIX(%), INFIX(&), INFIX(|), INFIX(^), INFIX(<<), INFIX(>>), INFIX(==), INFIX(!=),
      INFIX(<), INFIX(<=), INFIX(>), INFIX(>=), INFIX(&&), INFIX(||), INFIX(+=), INFIX(-=),
      INFIX(*=), INFIX(/=), INFIX(%=), INFIX(&=), INFIX(|=), INFIX(^=), INFIX(<<=), INFIX(>>=),
      {"quotient", [](Arrays& x) { return x[0] / x[1]; }}};
  // clang-format on
  Arrays copies = operands;  // `+=` and its kin assign to the first.
  return functions.at(name)(copies);
}

Array call_reduction(const std::string& name, const Array& x, const Axes& axes) {
  if (name == "var") return var(x, axes);
  if (name == "std") return headroom::std(x, axes);
  static const std::map<std::string, Array (*)(const Array&, const Axes&, bool)> reductions{
      {"sum", sum}, {"prod", prod},          {"mean", mean},     {"min", min},
      {"max", max}, {"argmin", argmin},      {"argmax", argmax}, {"any", any},
      {"all", all}, {"logsumexp", logsumexp}};
  return reductions.at(name)(x, axes, false);
}

}  // namespace headroom::test
