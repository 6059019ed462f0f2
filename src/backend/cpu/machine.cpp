#include "backend/cpu/machine.hpp"

#include <algorithm>
#include <atomic>
#include <bit>

#include "backend/cpu/routines.hpp"

namespace headroom::backend::cpu {
namespace {

using ir::Op;

constexpr std::array<std::uint16_t, 1> first_block{0};
constexpr Mask first_block_mask{0xffff};
constexpr Active one_block{first_block, &first_block_mask};

Mask first_lanes(int count) {
  Mask mask{};
  std::fill_n(mask.begin(), count / block_lanes, 0xffff);
  if (const int rest = count % block_lanes; rest != 0) {
    mask[count / block_lanes] = static_cast<std::uint16_t>((1U << rest) - 1);
  }
  return mask;
}

Mask without(Mask mask, const Mask& removed) {
  for (std::size_t i = 0; i < mask.size(); ++i) mask[i] &= static_cast<std::uint16_t>(~removed[i]);
  return mask;
}

}  // namespace

void fill(std::byte* lanes, int count, Dtype type, Word value) {
  with_computed_type(type, [&]<class T>(T) {
    std::fill_n(reinterpret_cast<T*>(lanes), count, from_word<T>(value));
  });
}

void Machine::Scope::set(const Mask& lanes) {
  if (block_count > 0 && mask == lanes) return;
  mask = lanes;
  std::size_t count = 0;
  const std::size_t end = mask == Mask{} ? 0 : mask.size();
  for (std::size_t block = 0; block < end; ++block) {
    blocks[count] = static_cast<std::uint16_t>(block * block_lanes);
    count += mask[block] != 0 ? 1 : 0;
  }
  block_count = count;
}

void Machine::Scope::remove(const Mask& lanes) { set(without(mask, lanes)); }

Machine::Machine(const Bytecode& code, Workspace& workspace)
    : code_(code),
      workspace_(workspace),
      file_(code.inputs.size() + code.outputs.size()),
      scopes_(1) {
  file_.reserve(file_.size() + code.is_uniform.size());
  for (const bool uniform : code.is_uniform) {
    file_.push_back(uniform ? workspace.uniform() : workspace.tile());
  }
  for (const auto& [target, type, value] : code.constants) {
    fill(file_[target].data, block_lanes, type, value);
  }
}

void Machine::restart(LocalMemory& locals) {
  prepared_ = false;
  constexpr std::size_t words_per_byte = tile_lanes / sizeof(LocalMemory::value_type);
  std::size_t end = 0;
  for (const Bytecode::Local& local : code_.locals) end += local.bytes_per_lane * words_per_byte;
  if (locals.size() < end) locals.resize(end);
  for (const auto [target, bytes_per_lane] : code_.locals) {
    end -= bytes_per_lane * words_per_byte;
    file_[target].data = reinterpret_cast<std::byte*>(locals.data() + end);
  }
}

void Machine::run(int count) {
  if (!prepared_) {
    for (const Step& step : code_.prologue) {
      step.routine({file_.data(), step.registers.data()}, one_block);
    }
    prepared_ = true;
  }
  if (count != lane_count_) scopes_.front().set(first_lanes(lane_count_ = count));

  Active active = scopes_.front().active();
  for (std::uint32_t at = 0; at < code_.steps.size();) {
    const Step& step = code_.steps[at];
    if (step.routine != nullptr) {
      step.routine({file_.data(), step.registers.data()}, step.is_uniform ? one_block : active);
      ++at;
    } else {
      at = branch(at);
      active = scopes_.back().active();
    }
  }
}

void Machine::open_scope(std::uint32_t at, const Mask& lanes) {
  Scope scope = scopes_.back();
  scope.others = without(scope.mask, lanes);
  scope.begin = at;
  scope.compactions = compacted_;
  scope.set(lanes);
  scopes_.push_back(scope);
  compact_if_sparse();
}

void Machine::compact_if_sparse() {
  Scope& scope = scopes_.back();
  const Boundary& boundary = code_.boundaries[code_.steps[scope.begin].boundary];
  if (!Compaction::pays(boundary, scope.mask, scope.block_count)) return;
  if (compacted_ == compactions_.size()) compactions_.emplace_back();
  scope.set(first_lanes(compactions_[compacted_++].begin(boundary, scope.mask, file_, workspace_)));
}

void Machine::undo_compactions() {
  while (compacted_ > scopes_.back().compactions) compactions_[--compacted_].end(file_);
}

void Machine::remove(Mask lanes, std::size_t outermost) {
  std::size_t compaction = compacted_;
  for (std::size_t depth = scopes_.size() - 1;; --depth) {
    scopes_[depth].remove(lanes);
    if (depth == outermost) return;
    while (compaction > scopes_[depth].compactions)
      lanes = compactions_[--compaction].origin_of(lanes);
  }
}

void Machine::stop_failed(const Step& check, const Mask& lanes) {
  const auto* block = std::ranges::find_if(lanes, [](std::uint16_t bits) { return bits != 0; });
  const auto lane =
      static_cast<std::uint32_t>((block - lanes.begin()) * block_lanes + std::countr_zero(*block));
  if (std::uint32_t none = 0; std::atomic_ref(failure_->check)
                                  .compare_exchange_strong(none, first_check_ + check.target + 1)) {
    failure_->value = file_[check.registers[1]].lane<Word>(lane);
    failure_->limit = file_[check.registers[2]].lane<Word>(lane);
  }
  remove(lanes, 0);
  // The next tile starts with all its lanes again.
  lane_count_ = 0;
}

std::uint32_t Machine::branch(std::uint32_t at) {
  const Step& step = code_.steps[at];
  const auto where_true = [&] {
    return routines().where_true(file_[step.registers[0]], scopes_.back().active());
  };
  switch (step.op) {
    case Op::begin_if: open_scope(at, where_true()); break;
    case Op::begin_loop: open_scope(at, scopes_.back().mask); break;
    case Op::begin_else:
      undo_compactions();
      scopes_.back().set(scopes_.back().others);
      scopes_.back().begin = at;
      compact_if_sparse();
      break;
    case Op::break_if:
      if (const Mask leaving = where_true(); leaving != Mask{}) {
        std::size_t loop = scopes_.size() - 1;
        while (code_.steps[scopes_[loop].begin].op != Op::begin_loop) --loop;
        remove(leaving, loop);
      }
      break;
    case Op::check:
      if (const Mask failed = where_true(); failed != Mask{}) stop_failed(step, failed);
      break;
    case Op::end_loop:
      if (scopes_.back().block_count > 0) {
        compact_if_sparse();
        return scopes_.back().begin + 1;
      }
      [[fallthrough]];
    default: undo_compactions(); scopes_.pop_back();
  }
  const Scope& scope = scopes_.back();
  if (scope.block_count > 0) return at + 1;
  return scopes_.size() > 1 ? code_.steps[scope.begin].target
                            : static_cast<std::uint32_t>(code_.steps.size());
}

}  // namespace headroom::backend::cpu
