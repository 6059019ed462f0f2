// Defines the function SLEEF_WIDTH over vectors of SLEEF_BYTES, with SLEEF_F32 and SLEEF_F64 for
// the names. Those are of the deterministic forms where there are any: the others choose a method
// for a whole vector, so that a sine would depend on its neighbours.

#include <sleef.h>

#include "backend/cpu/sleef/blocks.hpp"

// NOLINTBEGIN(misc-anonymous-namespace-in-header, misc-definitions-in-headers): one for each file
namespace headroom::backend::cpu::sleef {
namespace {

template <class T, class Compute>
void each_vector(const void* a, const void* b, void* result, unsigned bytes, Compute compute) {
  for (unsigned at = 0; at < bytes; at += SLEEF_BYTES) {
    T x __attribute__((vector_size(SLEEF_BYTES)));
    T y __attribute__((vector_size(SLEEF_BYTES)));
    __builtin_memcpy(&x, static_cast<const char*>(a) + at, SLEEF_BYTES);
    __builtin_memcpy(&y, static_cast<const char*>(b) + at, SLEEF_BYTES);
    x = compute(x, y);
    __builtin_memcpy(static_cast<char*>(result) + at, &x, SLEEF_BYTES);
  }
}

}  // namespace

#define OVER(T, call)                                                                          \
  return [](const void* a, const void* b, void* result, unsigned bytes) {                      \
    each_vector<T>(a, b, result, bytes, [](auto x, [[maybe_unused]] auto y) { return call; }); \
  }
#define CASE(name, ulp, ...)                                             \
  case ir::Op::name:                                                     \
    if (type == float32) OVER(float, SLEEF_F32(name, ulp)(__VA_ARGS__)); \
    OVER(double, SLEEF_F64(name, ulp)(__VA_ARGS__));
#define UNARY(name, ulp) CASE(name, ulp, x)
#define BINARY(name, ulp) CASE(name, ulp, x, y)

Function SLEEF_WIDTH(ir::Op op, Dtype type) {
  switch (op) {
    HEADROOM_SLEEF_UNARY(UNARY)
    HEADROOM_SLEEF_BINARY(BINARY)
    default: return nullptr;
  }
}

}  // namespace headroom::backend::cpu::sleef
// NOLINTEND(misc-anonymous-namespace-in-header, misc-definitions-in-headers)
