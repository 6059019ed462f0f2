#pragma once

#include <headroom/dtype.hpp>

#include "ir/op.hpp"

// SLEEF takes vectors in registers, which clang passes there only if the whole file is compiled for
// them. So each width has a file of its own, with its own flags. Those files must use no inline
// function that others use too, or the linker might give everyone their copy.
namespace headroom::backend::cpu::sleef {

// Each function, with its error bound in tenths of a unit in the last place.
// clang-format off
#define HEADROOM_SLEEF_UNARY(X)                                                                  \
  X(exp, u10) X(exp2, u10) X(expm1, u10) X(log, u10) X(log2, u10) X(log10, u10) X(log1p, u10)    \
  X(cbrt, u10) X(sin, u10) X(cos, u10) X(tan, u10) X(asin, u10) X(acos, u10) X(atan, u10)        \
  X(sinh, u10) X(cosh, u10) X(tanh, u10) X(asinh, u10) X(acosh, u10) X(atanh, u10)               \
  X(erf, u10) X(erfc, u15) X(lgamma, u10)
#define HEADROOM_SLEEF_BINARY(X) X(pow, u10) X(atan2, u10) X(hypot, u05)
// clang-format on

/// Over `bytes` of each operand, a whole number of vectors. A unary one ignores `b`.
using Function = void (*)(const void* a, const void* b, void* result, unsigned bytes);

Function baseline(ir::Op op, Dtype type);
Function avx2(ir::Op op, Dtype type);
Function avx512(ir::Op op, Dtype type);

}  // namespace headroom::backend::cpu::sleef
