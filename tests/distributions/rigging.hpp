#pragma once

#include "trace/tracer.hpp"

namespace headroom::test {

/// Makes every random word in the kernel so far a copy of `word`.
inline void rig_words(trace::Value word) {
  for (ir::Instruction& instruction : word.function().code) {
    if (instruction.op != ir::Op::word) continue;
    instruction = {ir::Op::bit_or, uint32, 2, {word.id(), word.id()}};
  }
}

}  // namespace headroom::test
