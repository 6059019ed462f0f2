#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "backend/cpu/tile.hpp"
#include "ir/function.hpp"

namespace headroom::backend::cpu {

using RegisterId = std::uint32_t;

/// What a branch or a loop has to do with the registers outside it.
struct Boundary {
  struct Crossing {
    RegisterId id;
    std::size_t lane_bytes;
    bool is_assigned;
  };

  /// Those that differ from lane to lane.
  std::vector<Crossing> crossings;
  /// Of the code inside. 0 if its lanes cannot be moved, because it uses their own memory.
  int weight = 0;
};

/// A routine, or a piece of control flow, over numbered registers.
struct Step {
  ir::Op op{};
  /// Null for control flow.
  Routine routine = nullptr;
  std::array<RegisterId, 10> registers{};
  /// For control flow that opens a scope: the step that closes it. For a check: its number.
  std::uint32_t target = 0;
  /// Whether all lanes agree, so that one block does for them.
  bool is_uniform = false;
  /// For control flow that opens a scope: its place among the boundaries.
  std::uint32_t boundary = 0;
};

/// A function, ready to run over tiles. Its registers are numbered in this order: inputs and
/// outputs, which point at the memory of the caller, then its own.
struct Bytecode {
  struct Constant {
    RegisterId target;
    Dtype type;
    Word value;
  };

  /// A buffer that each lane has for itself.
  struct Local {
    RegisterId target;
    std::size_t bytes_per_lane;
  };

  std::vector<Dtype> inputs;
  std::vector<Dtype> outputs;
  std::vector<bool> is_uniform;  ///< For each register after the outputs.
  std::vector<Constant> constants;
  std::vector<Local> locals;
  std::vector<Boundary> boundaries;
  /// Work that is the same for every lane, done once for a launch.
  std::vector<Step> prologue;
  std::vector<Step> steps;
};

/// `uniform_inputs` marks those that are the same in every lane. It may be short.
Bytecode assemble(const ir::Function& function, const std::vector<bool>& uniform_inputs = {});

}  // namespace headroom::backend::cpu
