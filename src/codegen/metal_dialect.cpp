#include <array>
#include <string>

#include "codegen/dialect.hpp"
#include "codegen/emit.hpp"
#include "codegen/metal_math.hpp"
#include "codegen/shared_spellings.hpp"

namespace headroom::codegen {
namespace {

// Safe math alone still contracts. Without its attribute, the compiler may allow a kernel fewer
// threads than it was written for. The namespace is full of names such as `step`, so only what the
// helpers use is taken from it.
constexpr std::string_view library = R"(#include <metal_stdlib>
#pragma METAL fp contract(off)
using metal::fma;
using metal::popcount;
using metal::precise::sqrt;
)";

constexpr std::string_view names =
    R"(#define KERNEL(threads) [[kernel, max_total_threads_per_threadgroup(threads)]]
#define CROWDED_KERNEL(threads, groups) KERNEL(threads)
#define FUNCTION inline __attribute__((always_inline))
#define ZEROS(type) type{}
#define GLOBAL device
#define SHARED threadgroup
#define IN_SHARED threadgroup
#define PRIVATE thread
#define SLOT(n) [[buffer(n)]]
#define PARAMETERS(n) constant Parameters& p [[buffer(n)]], \
  uint GROUP_ID [[threadgroup_position_in_grid]], uint THREAD_ID [[thread_position_in_threadgroup]]
#define BARRIER metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup)
#define RELAXED metal::memory_order_relaxed
FUNCTION f32 as_f32(u32 bits) { return as_type<f32>(bits); }
FUNCTION u32 bits_of_f32(f32 x) { return as_type<u32>(x); }
FUNCTION f32 half_to_f32(u16 h) { return (f32)as_type<half>(h); }
FUNCTION u16 f32_to_half(f32 x) { return as_type<u16>((half)x); }
FUNCTION u32 multiply_high_u32(u32 a, u32 b) { return metal::mulhi(a, b); }
FUNCTION u64 multiply_high_u64(u64 a, u64 b) {
  const u64 a0 = (u32)a, a1 = a >> 32, b0 = (u32)b, b1 = b >> 32;
  const u64 middle = a1 * b0 + (a0 * b0 >> 32);
  return a1 * b1 + (middle >> 32) + ((a0 * b1 + (u32)middle) >> 32);
}
#define multiply_wide(a, b, low, high) low = (a) * (b), high = multiply_high_u32(a, b)
#define quick_log2 metal::precise::log2
#define quick_sqrt metal::precise::sqrt
#define quick_sin metal::precise::sin
#define ATOMIC(verb, T, Atomic) FUNCTION T fetch_##verb(device T* at, T x) { \
  return metal::atomic_fetch_##verb##_explicit((device metal::Atomic*)at, x, RELAXED); }
ATOMIC(add, i32, atomic_int) ATOMIC(min, i32, atomic_int) ATOMIC(max, i32, atomic_int)
ATOMIC(add, u32, atomic_uint) ATOMIC(min, u32, atomic_uint) ATOMIC(max, u32, atomic_uint)
FUNCTION u32 increment_shared(threadgroup u32* at) {
  return metal::atomic_fetch_add_explicit((threadgroup metal::atomic_uint*)at, 1u, RELAXED);
}
// Metal has only the weak form, which may fail though the values match.
FUNCTION u32 compare_swap_u32(device u32* at, u32 expected, u32 desired) {
  u32 seen = expected;
  while (!metal::atomic_compare_exchange_weak_explicit((device metal::atomic_uint*)at, &seen,
                                                       desired, RELAXED, RELAXED)) {
    if (seen != expected) break;
  }
  return seen;
}
#define read_fresh(at) fetch_add(at, 0u)
)";

std::string_view native_atomic(ir::Op op, Dtype type) {
  if (type != int32 && type != uint32) return {};
  if (op == ir::Op::atomic_add) return "fetch_add";
  return op == ir::Op::atomic_min ? "fetch_min" : "fetch_max";
}

}  // namespace

const Dialect& metal_dialect() {
  // Never destroyed, since a global's destructor may still compile a kernel.
  static const auto* const math = new std::string(metal_math());
  static const std::array prelude{library, short_type_names, names, std::string_view(*math)};
  static const Dialect dialect{prelude, "#error Metal has no float64\n", "_f32",
                               declare_aligned_struct, native_atomic};
  return dialect;
}

}  // namespace headroom::codegen
