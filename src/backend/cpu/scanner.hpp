#pragma once

#include <span>
#include <vector>

#include "backend/cpu/machine.hpp"
#include "backend/cpu/panel.hpp"
#include "backend/cpu/routines.hpp"
#include "backend/cpu/scans.hpp"
#include "backend/cpu/transfers.hpp"
#include "ir/reduction.hpp"

namespace headroom::backend::cpu {

struct ScanCode {
  explicit ScanCode(const ir::Reduction& reduction);

  Dtype type;
  std::vector<Word> identity;
  Scans scans;
  Transfers transfers;
  Bytecode accumulate;
  /// (state, element) -> the result of accumulating it.
  Bytecode onto;
};

/// The running totals down some columns. An element's total within its *run* is accumulated onto
/// the carry, which is the state before the run. A run is a tree of tiles, in which rows are
/// stacked, or at a depth of 1 a chain of them.
class Scanner {
 public:
  Scanner(const ScanCode& code, Workspace& workspace);

  /// Starts again with no carry, for tiles of up to `depth` rows.
  void reset(int columns, int depth);

  /// Takes a tile, and gives its totals within the run. Both may be overrun as by `Scans::down`.
  void add(Register elements, int rows, Register within_run);
  /// Readies the machine that adds the carry to such totals.
  Machine& carry_onto(Register within_run);

  /// Instead of those, at a depth of 1: moves the carry itself past a row, and gives the results.
  Register step(Register elements);

  [[nodiscard]] bool is_run_full() const;
  /// One value of the carry, for each column.
  void set_carry(std::size_t value, Register columns);
  /// Gives the state after the run. The carry stays as it is.
  std::span<const Register> state_after_run();
  void start_next_run();

 private:
  void set_to_identity(std::span<const Register> state, int lanes) const;

  const ScanCode& code_;
  Machine accumulate_;
  Machine onto_;
  /// Repeated for each row of a tile.
  std::vector<Register> carry_;
  /// Until the run ends, at a depth of 1, the state within it.
  std::vector<Register> after_run_;
  Panel tree_totals_;
  /// In the registers that were last given to `add`.
  Register run_total_;
  int columns_ = 0;
  int depth_ = 0;
  int rows_in_run_ = 0;
};

}  // namespace headroom::backend::cpu
