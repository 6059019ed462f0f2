#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "backend/cpu/bound_input.hpp"
#include "backend/cpu/machine.hpp"
#include "backend/cpu/operand_io.hpp"
#include "backend/cpu/table_reader.hpp"
#include "ir/kernel.hpp"

// A `take` of rows loads at an index that jumps from one row to the next, but counts along each.
// So it is computed only where rows start, which also tells what to fetch next.
namespace headroom::backend::cpu {

struct RowLookupCode {
  /// Of the kernel's inputs.
  Bytecode index;
  std::vector<bool> reads;
  /// Among those inputs: the table, and the one term of the index that changes along a row.
  std::size_t buffer = 0;
  std::size_t position = 0;
  Dtype type{};
};

/// For each instruction of a body with no control flow, the position that it adds to something
/// which is the same throughout a row, if that is what it does. Only a kernel that is tailored to
/// its operands says which those are.
std::vector<std::optional<std::size_t>> find_row_indices(const ir::Function& body,
                                                         std::span<const ir::Operand> inputs);

class RowLookup {
 public:
  RowLookup(const RowLookupCode& code, Density density, Workspace& workspace);

  /// The caller readies this as it does the body.
  Machine& machine() { return machine_; }
  /// A row is along the last axis.
  void bind(AxisRange axes, std::span<const BoundInput> inputs);
  /// The values of a tile: the table itself where they lie side by side, else a copy.
  Register load(Range tile);
  [[nodiscard]] bool has_rows_along_memory() const { return is_along_memory(stride_); }

 private:
  /// Makes known where this row starts, and those that are to be fetched with it.
  void look_up(std::int64_t row);
  /// In one step, as many as are known and fit `most` lanes, if they are short. Returns how many.
  std::int64_t copy_short_rows(std::int64_t row, std::int64_t most, std::byte* lanes) const;
  [[nodiscard]] const std::byte* address(std::int64_t row, std::int64_t column) const;
  /// Asks for the same columns of a later row.
  void fetch_after(std::int64_t row, std::int64_t column, int count) const;

  const RowLookupCode& code_;
  Machine machine_;
  Register starts_;
  Register staging_;
  TableReader reader_;
  /// Those that the index reads, over `rows_`. They have a register each.
  std::vector<Input> inputs_;
  std::vector<Register> registers_;
  std::span<const std::byte> table_;
  /// All the axes but the last, or else one of length 1.
  AxisRange rows_;
  std::int64_t row_count_ = 0;
  std::int64_t width_ = 0;
  std::int64_t stride_ = 0;
  /// 0 if a row is fetched as it is read, or not at all.
  std::int64_t rows_ahead_ = 0;
  /// The rows that have their lanes in `starts_`.
  Range known_{};
};

}  // namespace headroom::backend::cpu
