#pragma once

#include <string>
#include <string_view>

#include <headroom/dtype.hpp>

// What two of the dialects spell alike.
namespace headroom::codegen {

/// For a language that has OpenCL's names for the integers.
inline constexpr std::string_view short_type_names = R"(typedef char i8;
typedef short i16;
typedef int i32;
typedef long i64;
typedef uchar u8;
typedef ushort u16;
typedef uint u32;
typedef ulong u64;
typedef float f32;
)";

/// For NVIDIA's compilers, which take its assembly language.
inline constexpr std::string_view ptx_helpers = R"(#define WARP 32
// Written in C, this becomes two multiplications, or else arithmetic in 64 bits throughout.
#define multiply_wide(a, b, low, high) \
  asm("{ .reg .u64 t; mul.wide.u32 t, %2, %3; mov.b64 {%0, %1}, t; }" : "=r"(low), "=r"(high) : "r"(a), "r"(b))
#define LOADS_FIRST asm volatile("" ::: "memory")
#define read_fresh(at) (*(volatile GLOBAL u32*)(at))
// In C this takes two instructions. A selector with its high bit set spreads the byte's sign.
#define signed_byte(word, n) permuted(word, 0x8880 + 0x1111 * n)
FUNCTION i32 permuted(u32 word, u32 selectors) {
  asm("prmt.b32 %0, %0, 0, %1;" : "+r"(word) : "r"(selectors));
  return (i32)word;
}
#define WARP_BARRIER asm volatile("bar.warp.sync -1;" ::: "memory")
FUNCTION u32 lanes_with_byte(u32 byte) {
  u32 lanes = ~0u;
#pragma unroll
  for (u32 bit = 1; bit < 256; bit *= 2) {
    u32 alike;
    asm volatile("{ .reg .pred set; setp.ne.u32 set, %1, 0; vote.sync.ballot.b32 %0, set, -1; @!set not.b32 %0, %0; }"
                 : "=r"(alike) : "r"(byte & bit));
    lanes &= alike;
  }
  return lanes;
}
#define quick_reciprocal quick_reciprocal
FUNCTION f32 quick_reciprocal(f32 x) { asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
FUNCTION f32 quick_rsqrt(f32 x) { asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
FUNCTION f32 quick_log2(f32 x) { asm("lg2.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
FUNCTION f32 quick_exp2(f32 x) { asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
FUNCTION f32 quick_sqrt(f32 x) { asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
)";

/// `Dialect::declare_vector` for C++, whose own vectors stop at four elements.
std::string declare_aligned_struct(std::string_view name, Dtype element, int count);

}  // namespace headroom::codegen
