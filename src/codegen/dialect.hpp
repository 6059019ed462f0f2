#pragma once

#include <span>
#include <string>
#include <string_view>

#include <headroom/dtype.hpp>

#include "ir/op.hpp"

namespace headroom::codegen {

/// All that sets one kernel language apart from the others.
struct Dialect {
  /// Defines the names that emitted code is written in:
  ///   types       i8 ... u64, f32; ZEROS(type), which also takes a vector
  ///   qualifiers  KERNEL(threads), FUNCTION, GLOBAL, SHARED, PRIVATE; IN_SHARED for a pointer; and
  ///               CROWDED_KERNEL(threads, groups), which asks that so many fit on a compute unit
  ///   arguments   SLOT(n) after the nth buffer; then PARAMETERS(n), which declares `Parameters p`
  ///   threads     GROUP_ID, THREAD_ID, BARRIER
  ///   functions   as_f32, bits_of_f32, half_to_f32, f32_to_half, multiply_high_u32 and _u64,
  ///               popcount, quick_log2, quick_sqrt, quick_sin, and the atomics compare_swap_u32
  ///               and _u64, read_fresh, which sees what another group's atomic has written, and
  ///               increment_shared, which takes the address of a SHARED u32
  /// For devices that keep groups running, it defines increment_global likewise.
  /// Where the hardware has them, it also defines quick_cos; quick_reciprocal with quick_rsqrt and
  /// quick_exp2; QUICK_F64, if `double` has half the speed of f32; and WARP, a number of threads
  /// that run in step, with exchange(u32, gap) between them, WARP_BARRIER, and
  /// lanes_with_byte(u32), the mask of those that pass the same byte. It may define ON_ENTRY, with
  /// which every kernel begins; ADVANCE(pointer, offset); LOADS_FIRST, which no load is put off
  /// past; signed_byte(u32, n); and DEFINE_EXTREME(name, "min" or "max"), for a function of two
  /// f32s that passes a NaN on.
  std::span<const std::string_view> prelude;
  /// Likewise f64, as_f64 and bits_of_f64. Left out unless needed, since a device may lack them.
  std::string_view float64_prelude;
  /// What turns the name of a C math function into that of its float32 form.
  std::string_view float32_suffix;
  /// Declares `name` as an aligned vector of `count` elements, with members s0 ... sf.
  std::string (*declare_vector)(std::string_view name, Dtype element, int count);
  /// The function for an atomic update. Empty if it must be made from compare-and-swap.
  std::string_view (*native_atomic)(ir::Op op, Dtype type);
};

}  // namespace headroom::codegen
