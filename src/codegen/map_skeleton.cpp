#include "codegen/frame.hpp"

namespace headroom::codegen {
namespace {

/// With no ragged end to test for, the body is written just once, which is quicker to compile.
void fill_in_turns(Frame& frame) {
  const ir::Skeleton& skeleton = frame.skeleton;
  Writer& out = frame.out;
  frame.operands.apply_offsets();
  out.line("const Count span = {}, step = {};", count_parameter(ir::ParameterLayout::split_length),
           skeleton.group_size);
  out.line("const Count first = kept - GROUP_ID * span < span ? kept - span : GROUP_ID * span;");
  out.verbatim("#pragma unroll 1\n");
  out.open("for (Count i = first + THREAD_ID; i < first + span; i += {} * step)", skeleton.turn);
  out.verbatim("#pragma unroll\n");
  out.open("for (Offset n = 0; n < {}; ++n)", skeleton.turn);
  Pack pack{frame.operands.unravel({}, skeleton.kept_rank, "(Offset)i + n * (Offset)step"), {}};
  pack.elements = frame.operands.load(pack.at);
  frame.compute({&pack, 1});
  frame.operands.store(pack.at, pack.elements);
  out.close();
  out.close();
}

}  // namespace

void write_map(Frame& frame) {
  if (frame.skeleton.turn > 0) return fill_in_turns(frame);
  frame.place_group();
  frame.walk_kept([&](const Pack& pack) { frame.operands.store(pack.at, pack.elements); });
}

}  // namespace headroom::codegen
