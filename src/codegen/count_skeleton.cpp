#include "codegen/frame.hpp"

namespace headroom::codegen {

void write_count(Frame& frame, const Dialect& dialect) {
  Writer& out = frame.out;
  frame.place_group();
  frame.count_kept(ir::no_bin + 1);

  std::size_t totals = frame.kernel.inputs.size() - 1;
  while (!frame.kernel.inputs[totals].has_buffer()) --totals;
  // In two halves, since some devices have no 64-bit atomics.
  const std::string_view add = dialect.native_atomic(ir::Op::atomic_add, uint32);
  out.open("for (u32 bin = THREAD_ID; bin < {}; bin += step)", ir::no_bin);
  out.line("const u32 count = counts[bin];");
  out.line("GLOBAL u32* total = (GLOBAL u32*)in{} + 2 * bin;", totals);
  out.line("if (count > 0 && {0}(total, count) + count < count) {0}(total + 1, 1u);", add);
  out.close();
}

}  // namespace headroom::codegen
