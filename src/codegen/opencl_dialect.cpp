#include <array>

#include <fmt/format.h>

#include "base/dtype.hpp"
#include "codegen/dialect.hpp"
#include "codegen/emit.hpp"
#include "codegen/shared_spellings.hpp"

namespace headroom::codegen {
namespace {

constexpr std::string_view names = R"(#pragma OPENCL FP_CONTRACT OFF
#define KERNEL(threads) __kernel __attribute__((reqd_work_group_size(threads, 1, 1)))
#define CROWDED_KERNEL(threads, groups) KERNEL(threads)
#define FUNCTION static inline __attribute__((always_inline))
#define ZEROS(type) (type)(0)
#define GLOBAL __global
#define SHARED __local
#define IN_SHARED __local
#define PRIVATE __private
#define SLOT(n)
#define PARAMETERS(n) const Parameters p
#define GROUP_ID ((u32)get_group_id(0))
#define THREAD_ID ((u32)get_local_id(0))
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define as_f32(x) as_float(x)
#define bits_of_f32(x) as_uint(x)
#define multiply_high_u32 mul_hi
#define multiply_high_u64 mul_hi
#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#endif
#define compare_swap_u32 atomic_cmpxchg
#define compare_swap_u64 atom_cmpxchg
#define increment_shared atomic_inc
#define increment_global atomic_inc
FUNCTION f32 half_to_f32(u16 h) { return vload_half(0, (const PRIVATE half*)&h); }
FUNCTION u16 f32_to_half(f32 x) { u16 h; vstore_half_rte(x, 0, (PRIVATE half*)&h); return h; }
// OpenCL promises nothing about native_ functions; NVIDIA documents theirs, and takes assembly.
#ifdef cl_nv_pragma_unroll
FUNCTION u32 exchange(u32 word, u32 gap) {
  asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+r"(word) : "r"(gap));
  return word;
}
#define NATIVE_ADD_f32(at, x) \
  asm volatile("atom.global.add.f32 %0, [%1], %0;" : "+f"(x) : "l"(at) : "memory")
#if NVIDIA_GENERATION >= 6
#define NATIVE_ADD_f64(at, x) \
  asm volatile("atom.global.add.f64 %0, [%1], %0;" : "+d"(x) : "l"(at) : "memory")
#endif
#if NVIDIA_GENERATION == 9
#define QUICK_F64
#endif
#define quick_sin native_sin
#define quick_cos native_cos
)";

constexpr std::string_view for_other_makers = R"(#else
#define read_fresh(at) atomic_or(at, 0u)
#define multiply_wide(a, b, low, high) low = (a) * (b), high = mul_hi(a, b)
#define quick_log2 log2
#define quick_sqrt sqrt
#define quick_sin sin
#endif
)";

constexpr std::string_view float64_prelude = R"(#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double f64;
#define as_f64(x) as_double(x)
#define bits_of_f64(x) as_ulong(x)
)";

std::string declare_vector(std::string_view name, Dtype element, int count) {
  constexpr std::array stored{"uchar",  "char", "short", "int",    "long",  "uchar",
                              "ushort", "uint", "ulong", "ushort", "float", "double"};
  return fmt::format("typedef {}{} {};", stored.at(static_cast<std::size_t>(element)), count, name);
}

std::string_view native_atomic(ir::Op op, Dtype type) {
  if (type == int32 || type == uint32) return name(op);
  return op == ir::Op::atomic_add && is_integer(type) ? "atom_add" : "";
}

}  // namespace

const Dialect& opencl_dialect() {
  static constexpr std::array prelude{short_type_names, names, ptx_helpers, for_other_makers};
  static constexpr Dialect dialect{prelude, float64_prelude, "", declare_vector, native_atomic};
  return dialect;
}

}  // namespace headroom::codegen
