#include "codegen/frame.hpp"

namespace headroom::codegen {

void write_map(Frame& frame) {
  frame.place_group();
  frame.walk_kept([&](const Pack& pack) { frame.operands.store(pack.at, pack.elements); });
}

}  // namespace headroom::codegen
