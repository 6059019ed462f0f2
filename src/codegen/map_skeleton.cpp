#include "codegen/frame.hpp"

namespace headroom::codegen {

// Each group takes the next `span` packs.
void write_map(Frame& frame) {
  const ir::Skeleton& skeleton = frame.skeleton;
  frame.operands.apply_offsets();
  frame.out.line("const Count span = {}, first = GROUP_ID * span, step = {};",
                 count_parameter(ir::ParameterLayout::split_length), skeleton.group_size);
  frame.out.line("const Count end = kept - first < span ? kept : first + span;");
  frame.walk_kept([&](const Pack& pack) { frame.operands.store(pack.at, pack.elements); });
}

}  // namespace headroom::codegen
