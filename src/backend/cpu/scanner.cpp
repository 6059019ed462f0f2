#include "backend/cpu/scanner.hpp"

#include <algorithm>
#include <bit>

#include "backend/cpu/shares.hpp"
#include "ir/simplify.hpp"

namespace headroom::backend::cpu {
namespace {

ir::Function accumulate_and_finish(const ir::Reduction& reduction) {
  ir::Function both = reduction.accumulate;
  both.outputs = both.call(reduction.finish, reduction.accumulate.outputs);
  return simplify(both);
}

}  // namespace

ScanCode::ScanCode(const ir::Reduction& reduction)
    : type(reduction.state_types().front()),
      identity(reduction.identity),
      scans(routines().scans(reduction.pair.value().code.back().op, type)),
      transfers(routines().transfers(type)),
      accumulate(assemble(reduction.accumulate)),
      onto(assemble(accumulate_and_finish(reduction))) {}

Scanner::Scanner(const ScanCode& code, Workspace& workspace)
    : code_(code),
      accumulate_(code.accumulate, workspace),
      onto_(code.onto, workspace),
      carry_(workspace.tiles(code.identity.size())),
      after_run_(workspace.tiles(code.identity.size())) {
  tree_totals_.make_room(std::bit_width(unsigned{tiles_in_tree}) * tile_lanes,
                         static_cast<std::int64_t>(lane_bytes(code.type)));
}

void Scanner::reset(int columns, int depth) {
  columns_ = columns;
  depth_ = depth;
  rows_in_run_ = 0;
  set_to_identity(carry_, columns == 1 ? block_lanes : columns * depth);
}

void Scanner::set_to_identity(std::span<const Register> state, int lanes) const {
  for (std::size_t i = 0; i < state.size(); ++i)
    fill(state[i].data, lanes, code_.type, code_.identity[i]);
}

Register Scanner::step(Register elements) {
  code_.scans.onward(elements, columns_, carry_.data(), carry_.front().data);
  return carry_.front();
}

void Scanner::add(Register elements, int rows, Register within_run) {
  if (depth_ == 1) {
    if (rows_in_run_ == 0) set_to_identity(after_run_, columns_);
    code_.scans.onward(elements, columns_, after_run_.data(), within_run.data);
  } else {
    code_.scans.down(elements, columns_, rows, {rows_in_run_, depth_, tree_totals_.at(0)},
                     within_run.data);
  }
  run_total_ = {within_run.data + (rows - 1) * columns_ * lane_bytes(code_.type)};
  rows_in_run_ += rows;
}

// A lone column's carry fills a block, and so serves all the lanes.
Machine& Scanner::carry_onto(Register within_run) {
  for (std::size_t i = 0; i < carry_.size(); ++i)
    onto_.inputs()[i] = {carry_[i].data, columns_ == 1 ? 0U : ~0U};
  onto_.inputs().back() = within_run;
  return onto_;
}

bool Scanner::is_run_full() const { return rows_in_run_ == tiles_in_tree * depth_; }

void Scanner::set_carry(std::size_t value, Register columns) {
  const Patch patch = columns_ == 1 ? Patch{block_lanes, 0}
                                    : Patch{columns_, columns.spread == 0 ? 0 : 1, depth_, 0};
  code_.transfers.gather(columns.data, patch, carry_[value].data, patch.count);
}

std::span<const Register> Scanner::state_after_run() {
  if (rows_in_run_ == 0) return carry_;
  *std::ranges::copy(carry_, accumulate_.inputs().begin()).out = run_total_;
  std::ranges::copy(after_run_, accumulate_.outputs().begin());
  accumulate_.run(columns_);
  return after_run_;
}

void Scanner::start_next_run() {
  state_after_run();
  rows_in_run_ = 0;
  for (std::size_t i = 0; i < carry_.size(); ++i) set_carry(i, after_run_[i]);
}

}  // namespace headroom::backend::cpu
