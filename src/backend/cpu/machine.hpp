#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "backend/cpu/bytecode.hpp"
#include "backend/cpu/compaction.hpp"
#include "backend/cpu/lookahead.hpp"
#include "backend/cpu/workspace.hpp"
#include "ir/kernel.hpp"

namespace headroom::backend::cpu {

/// Fills the first `count` lanes with one value, and perhaps the rest of the last block.
void fill(std::byte* lanes, int count, Dtype type, Word value);

/// For the buffers that each lane has to itself.
using LocalMemory = std::vector<std::uint64_t>;

/// Runs one function over tiles, on one thread.
class Machine {
 public:
  Machine(const Bytecode& code, Workspace& workspace);

  /// The caller points these at its data. An input may be the same memory as an output of
  /// the same width. Call `restart` after changing a uniform input.
  std::span<Register> inputs() { return {file_.data(), code_.inputs.size()}; }
  std::span<Register> outputs() {
    return {file_.data() + code_.inputs.size(), code_.outputs.size()};
  }

  /// `locals` grows to what the function needs, and is its own until the next restart.
  void restart(LocalMemory& locals);

  /// Where a function that has checks reports a failure.
  void report_to(ir::FailureRecord* record, std::uint32_t first_check) {
    failure_ = record;
    first_check_ = first_check;
  }

  /// Computes the first `count` lanes. The rest of the last block is read, and overwritten.
  void run(int count) {
    run_steps(code_.steps, count);
    lookahead_.clear();
  }
  /// Has these fetched during the next run.
  void fetch_meanwhile(std::span<const std::byte> bytes) { lookahead_.fetch(bytes); }

  /// The same, but returns where its first result is. A lone one may be an input, which it leaves
  /// there, with nothing to read after its last block.
  Register evaluate(int count) {
    if (const auto input = code_.forwarded;
        input && code_.outputs.size() == 1 && file_[*input].spread != 0)
      return file_[*input];
    run(count);
    return outputs().front();
  }

  /// Likewise for several results. Any that is not in its output lasts only until the next run.
  void evaluate(int count, std::span<Register> results);

  [[nodiscard]] const Writers& writers() const { return code_.writers; }
  /// Runs with one of the `writers` in place of the last step.
  void run_into(std::byte* memory, Writer writer, int count);

 private:
  /// The lanes that run inside a branch or a loop.
  struct Scope {
    Mask mask{};
    /// For a branch, the lanes that did not take it.
    Mask others{};
    Blocks blocks;
    int lanes = 0;
    /// The lanes that its registers hold, running or waiting.
    int width = 0;
    /// The step that opened it.
    std::uint32_t begin = 0;
    /// How many compactions were in force then.
    std::size_t compactions = 0;

    /// Runs the first `count` lanes, which are all that there are.
    void fill(int count);
    /// Must follow any other change to the mask.
    void recount();
    [[nodiscard]] Active active() const { return {blocks, &mask, lanes == width}; }
  };

  /// `steps` is the code, a first part of it, or a part with no control flow.
  void run_steps(std::span<const Step> steps, int count);
  /// From the routines, for the registers that are streams from memory.
  void take_over_fetching(int count);
  /// Carries out a step of control flow that may change the running lanes, and returns the next.
  std::uint32_t branch(std::uint32_t at);
  /// Finds the running lanes for which a step's condition holds. Returns whether there are any.
  bool find(const Step& step, Mask& lanes);
  /// For a condition on which all lanes agree.
  [[nodiscard]] bool holds(const Step& step) const;
  void open_scope(std::uint32_t at, const Mask& lanes);
  void stop_failed(const Step& check, const Mask& lanes);
  /// Stops lanes of the innermost scope, in all the scopes from there out to `outermost`.
  void remove(Mask lanes, std::size_t outermost);
  void compact_if_sparse();
  void undo_compactions();

  Scope& scope() { return scopes_[depth_]; }

  const Bytecode& code_;
  Workspace& workspace_;
  std::vector<Register> file_;
  /// The outermost is the whole tile, and those past `depth_` wait to be used again.
  std::vector<Scope> scopes_;
  std::size_t depth_ = 0;
  /// The first `compacted_` are in force, outermost first. The rest wait to be used again.
  std::vector<Compaction> compactions_;
  std::size_t compacted_ = 0;
  ir::FailureRecord* failure_ = nullptr;
  std::uint32_t first_check_ = 0;
  bool prepared_ = false;
  Lookahead lookahead_;
};

}  // namespace headroom::backend::cpu
