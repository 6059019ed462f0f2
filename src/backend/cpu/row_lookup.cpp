#include "backend/cpu/row_lookup.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/shape.hpp"

namespace headroom::backend::cpu {
namespace {

using ir::Op;
using ir::ValueId;

/// A smaller table is likely to be in the cache.
constexpr std::size_t least_fetched_bytes = 1 << 19;
/// A longer row might leave the cache again before its turn.
constexpr std::int64_t longest_fetched_row = 1 << 16;
/// About as many misses as a core can wait for at once.
constexpr std::int64_t most_rows_ahead = 32;

}  // namespace

std::vector<std::optional<std::size_t>> find_row_indices(const ir::Function& body,
                                                         std::span<const ir::Operand> inputs) {
  std::vector<bool> is_level;
  const auto stays_level = [&](const ir::Instruction& instruction) {
    if (instruction.op != Op::input)
      return std::ranges::all_of(instruction.operands(), [&](ValueId x) { return is_level[x]; });
    const ir::Operand& input = inputs[instruction.immediate];
    return !input.is_strided() || input.packing == ir::Packing::repeated;
  };
  std::vector<std::optional<std::size_t>> positions;
  const auto position_in = [&](const ir::Instruction& instruction) -> std::optional<std::size_t> {
    const auto [a, b, unused] = instruction.first_three();
    if (!is_integer(instruction.type) || itemsize(instruction.type) < 4) return std::nullopt;
    // A load with no check is the library's own, which narrows an index only if it fits.
    if (instruction.op == Op::cast) return positions[a];
    if (instruction.op == Op::add && (is_level[a] || is_level[b]))
      return positions[is_level[a] ? b : a];
    if (instruction.op != Op::input || stays_level(instruction) ||
        inputs[instruction.immediate].source != ir::Source::position)
      return std::nullopt;
    return instruction.immediate;
  };
  for (const ir::Instruction& instruction : body.code) {
    positions.push_back(position_in(instruction));
    is_level.push_back(stays_level(instruction));
  }
  return positions;
}

RowLookup::RowLookup(const RowLookupCode& code, Density density, Workspace& workspace)
    : code_(code),
      machine_(code.index, workspace),
      starts_(workspace.tile()),
      staging_(workspace.tile()),
      reader_(code.type, density),
      registers_(workspace.tiles(std::ranges::count(code.reads, true))) {
  inputs_.reserve(registers_.size());
  machine_.outputs().front() = starts_;
}

void RowLookup::bind(AxisRange axes, std::span<const BoundInput> inputs) {
  static constexpr Word one = 1;
  rows_ = {0, axes.last() > 0 ? axes.extents.first(axes.last()) : std::span(&one, 1)};
  const ir::Skeleton over_rows{.kept_rank = static_cast<std::uint8_t>(rows_.extents.size())};
  inputs_.clear();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const auto& [operand, memory, first, strides] = inputs[i];
    if (!code_.reads[i] || !operand.is_strided()) continue;
    std::array<Word, 1 + most_axes> words{first};
    std::ranges::copy(strides, words.begin() + 1);
    inputs_.push_back({i,
                       {operand, over_rows, rows_.extents.data(), words.data(), memory.data(),
                        std::span(registers_).subspan(inputs_.size(), 1)}});
  }
  table_ = inputs[code_.buffer].memory;
  row_count_ = rows_.elements_from(0);
  width_ = axes.last_extent();
  stride_ = static_cast<std::int64_t>(inputs[code_.position].strides[axes.last()]);
  const std::int64_t row_bytes = width_ * reader_.item_bytes;
  const bool fetches =
      table_.size() >= least_fetched_bytes && stride_ == 1 && row_bytes <= longest_fetched_row;
  rows_ahead_ =
      fetches ? std::min(most_rows_ahead, ceil_div<std::int64_t>(usual_bytes_ahead, row_bytes)) : 0;
  known_ = {};
}

Register RowLookup::load(Range tile) {
  auto [row, column] = std::div(tile.begin, width_);
  for (std::int64_t done = 0; done < tile.size(); column = 0) {
    if (row < known_.begin || std::min(row + rows_ahead_, row_count_ - 1) >= known_.end)
      look_up(row);
    std::byte* lanes = staging_.data + done * reader_.staged_bytes;
    if (const std::int64_t rows =
            column == 0 ? copy_short_rows(row, tile.size() - done, lanes) : 0) {
      row += rows;
      done += rows * width_;
      continue;
    }
    const auto count = static_cast<int>(std::min(width_ - column, tile.size() - done));
    fetch_after(row, column, count);
    const std::byte* memory = address(row++, column);
    const bool goes_on = (width_ - column - count) * reader_.item_bytes >= usual_bytes_ahead;
    const std::int32_t ahead = rows_ahead_ == 0 && goes_on ? usual_bytes_ahead : 0;
    // Routines write to no input.
    if (count == tile.size() && stride_ == 1 && reader_.can_leave(count))
      return {.data = const_cast<std::byte*>(memory), .ahead = ahead};
    reader_.gather(memory, {.count = count, .stride = stride_, .ahead = ahead}, lanes, count);
    done += count;
  }
  return staging_;
}

std::int64_t RowLookup::copy_short_rows(std::int64_t row, std::int64_t most,
                                        std::byte* lanes) const {
  if (width_ > ShortRows::longest * reader_.block / block_lanes || stride_ != 1) return 0;
  const std::int64_t rows = std::min(most / width_, known_.end - rows_ahead_ - row);
  if (rows <= 0) return 0;
  reader_.gather_rows(table_.data(),
                      {.starts = {starts_.block<std::int64_t>(0) + (row - known_.begin),
                                  static_cast<std::size_t>(rows)},
                       .count = static_cast<int>(width_),
                       .ahead = static_cast<int>(rows_ahead_),
                       .table_size = std::ssize(table_) / reader_.item_bytes},
                      lanes);
  return rows;
}

void RowLookup::look_up(std::int64_t row) {
  known_ = {row, std::min(row + tile_lanes, row_count_)};
  const Rows rows(rows_, row, static_cast<int>(known_.size()));
  for (const auto& [index, io] : inputs_) machine_.inputs()[index] = io.load(rows);
  machine_.run(rows.count());
}

const std::byte* RowLookup::address(std::int64_t row, std::int64_t column) const {
  const std::int64_t start = starts_.block<std::int64_t>(0)[row - known_.begin];
  return table_.data() + (start + column * stride_) * reader_.item_bytes;
}

// Inlined for the same reason as `prefetch`.
[[gnu::always_inline]] inline void RowLookup::fetch_after(std::int64_t row, std::int64_t column,
                                                          int count) const {
  if (rows_ahead_ == 0 || row + rows_ahead_ >= known_.end) return;
  const std::byte* later = address(row + rows_ahead_, column);
  const std::int64_t last = count * reader_.item_bytes - 1;
  for (std::int64_t at = 0; at < last; at += line_bytes) prefetch(later, at);
  prefetch(later, last);
}

}  // namespace headroom::backend::cpu
