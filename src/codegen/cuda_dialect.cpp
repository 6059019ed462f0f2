#include <array>

#include "base/dtype.hpp"
#include "codegen/dialect.hpp"
#include "codegen/emit.hpp"
#include "codegen/shared_spellings.hpp"

namespace headroom::codegen {
namespace {

constexpr std::string_view names = R"(typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef float f32;
#define KERNEL(threads) extern "C" __global__ __launch_bounds__(threads)
#define CROWDED_KERNEL(threads, groups) extern "C" __global__ __launch_bounds__(threads, groups)
#define FUNCTION static __device__ __forceinline__
#define ZEROS(type) type{}
#define GLOBAL
#define SHARED __shared__
#define IN_SHARED
#define PRIVATE
#define SLOT(n)
#define PARAMETERS(n) const Parameters p
#define GROUP_ID blockIdx.x
#define THREAD_ID threadIdx.x
#define BARRIER __syncthreads()
// A kernel may be started while the one before it still runs, and must wait for it.
#if __CUDA_ARCH__ >= 900
#define ON_ENTRY asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory")
#endif
#if __CUDA_ARCH__ >= 800
#define DEFINE_EXTREME(name, which) FUNCTION void name(f32 a, f32 b, f32* out) { \
  asm(which ".NaN.f32 %0, %1, %2;" : "=f"(*out) : "f"(a), "f"(b)); }
#endif
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
#define QUICK_F64
#endif
// Hidden from the optimiser, which would add the offset again at every access.
#define ADVANCE(pointer, offset) \
  pointer += offset; asm("" : "+l"(pointer)); __builtin_assume(__isGlobal(pointer))
#define exchange(word, gap) __shfl_xor_sync(~0u, word, gap)
#define as_f32 __uint_as_float
#define bits_of_f32 __float_as_uint
#define multiply_high_u32 __umulhi
#define multiply_high_u64 __umul64hi
#define popcount __popc
#define compare_swap_u32 atomicCAS
#define compare_swap_u64 atomicCAS
#define increment_shared(at) atomicAdd(at, 1u)
#define increment_global increment_shared
#define atomic_add_as_u64(at, x) (i64)atomicAdd((u64*)(at), (u64)(x))
#define NATIVE_ADD_f32(at, x) x = atomicAdd(at, x)
#define quick_sin __sinf
#define quick_cos __cosf
// From libdevice. The optimiser would not share work that followed a conversion in assembly.
extern "C" __device__ f32 __nv_half2float(u16);
extern "C" __device__ u16 __nv_float2half_rn(f32);
#define half_to_f32 __nv_half2float
#define f32_to_half __nv_float2half_rn
)";

constexpr std::string_view float64_prelude = R"(typedef double f64;
#define as_f64(x) __longlong_as_double((i64)(x))
#define bits_of_f64(x) ((u64)__double_as_longlong(x))
)";

std::string_view native_atomic(ir::Op op, Dtype type) {
  if (op == ir::Op::atomic_add && type != float32)
    return type == int64 ? "atomic_add_as_u64" : "atomicAdd";
  if (is_float(type)) return {};
  return op == ir::Op::atomic_min ? "atomicMin" : "atomicMax";
}

}  // namespace

const Dialect& cuda_dialect() {
  static constexpr std::array prelude{names, ptx_helpers};
  static constexpr Dialect dialect{prelude, float64_prelude, "f", declare_aligned_struct,
                                   native_atomic};
  return dialect;
}

}  // namespace headroom::codegen
