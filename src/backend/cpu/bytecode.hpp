#pragma once

#include <array>
#include <cstdint>
#include <optional>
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

enum class Action : std::uint8_t {
  compute,
  /// (condition, a, b, result). A select on which all lanes agree only points at its choice.
  choose,
  /// (from, to). An assignment of a value that nothing else needs. It swaps the two registers, if
  /// no lane has to keep what it had.
  hand_over,
  // A branch on which all lanes agree needs no scope.
  jump,
  jump_unless,
  // The instructions of these names.
  begin_if,
  begin_else,
  end_if,
  begin_loop,
  break_if,
  end_loop,
  check,
};

/// A routine, or a piece of control flow, over numbered registers.
struct Step {
  Action action = Action::compute;
  /// Whether all lanes agree, so that one block does for them.
  bool is_uniform = false;
  /// Whether its condition is the opposite of what `test` finds.
  bool negates = false;
  /// The bytes for each lane that it can fetch as it goes. 0 unless it is long and always runs.
  std::uint8_t fetches = 0;
  /// Of a check's value.
  Dtype value_type{};
  Routine routine = nullptr;
  Test test = nullptr;
  std::array<RegisterId, 10> registers{};
  /// Where a jump goes, or the step that closes a scope. For a check: its number.
  std::uint32_t target = 0;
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
  /// How far its scopes nest.
  std::size_t depth = 0;
  /// The steps before those that only copy results to the outputs, and where each result is then.
  std::size_t computing_steps = 0;
  std::vector<RegisterId> results;
  /// If all that it does is to copy this input to every output.
  std::optional<RegisterId> forwarded;
  /// Of its last step, if that gives its one output.
  Writers writers;
};

/// Whether an output may be given the memory of an input.
enum class Overlap : bool { none, possible };

/// `uniform_inputs` marks those that are the same in every lane. It may be short.
Bytecode assemble(const ir::Function& function, const std::vector<bool>& uniform_inputs = {},
                  Overlap overlap = Overlap::possible);

/// Whether a simplified function needs each of its inputs.
std::vector<bool> inputs_read(const ir::Function& function);

}  // namespace headroom::backend::cpu
