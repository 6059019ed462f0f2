#include "backend/cpu/machine.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <utility>

#include "backend/cpu/routines.hpp"
#include "backend/cpu/transfers.hpp"

namespace headroom::backend::cpu {
namespace {

constexpr Mask first_block_mask{0xffff};
constexpr Active one_block{{1}, &first_block_mask, true};

void remove_from(Mask& mask, Mask removed) {
  for (std::size_t i = 0; i < mask.size(); ++i) mask[i] &= static_cast<std::uint16_t>(~removed[i]);
}

/// The first of a step's registers that its test takes.
std::size_t first_tested(const Step& step) { return step.action == Action::check ? 2 : 0; }

}  // namespace

void fill(std::byte* lanes, int count, Dtype type, Word value) {
  with_computed_type(type, [&]<class T>(T) {
    const T element = from_word<T>(value);
    routines()
        .transfers(dtype_of<T>)
        .gather(reinterpret_cast<const std::byte*>(&element), {count, 0}, lanes, count);
  });
}

void Machine::Scope::fill(int count) {
  constexpr auto ones_then_zeros = [] {
    std::array<std::uint16_t, 2 * tile_blocks> both{};
    std::fill_n(both.begin(), tile_blocks, 0xffff);
    return both;
  };
  static constexpr auto window = ones_then_zeros();
  const int whole = count / block_lanes;
  std::memcpy(mask.data(), &window[tile_blocks - whole], sizeof mask);
  if (whole < tile_blocks)
    mask[whole] = static_cast<std::uint16_t>((1U << count % block_lanes) - 1);
  blocks = {~std::uint64_t{0} >> (tile_lanes - count) / block_lanes};
  lanes = width = count;
}

void Machine::Scope::recount() {
  const Census census = routines().census(mask);
  const std::uint64_t bits = census.blocks.bits;
  // Skipping a block or two costs more than computing them.
  blocks = {bits | ((bits << 1 | bits << 2) & bits >> 1) | (bits << 1 & bits >> 2)};
  lanes = census.lanes;
}

Machine::Machine(const Bytecode& code, Workspace& workspace)
    : code_(code),
      workspace_(workspace),
      file_(code.inputs.size() + code.outputs.size()),
      scopes_(code.depth + 1),
      lookahead_(code.steps) {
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

void Machine::run_into(std::byte* memory, Writer writer, int count) {
  run_steps(std::span(code_.steps).first(code_.steps.size() - 1), count);
  lookahead_.advance(code_.steps.back());  // No long step has a writer.
  lookahead_.clear();
  writer({file_.data(), code_.steps.back().registers.data()}, count, memory);
}

void Machine::evaluate(int count, std::span<Register> results) {
  const std::span steps(code_.steps);
  run_steps(steps.first(code_.computing_steps), count);
  std::ranges::transform(code_.results, results.begin(), [&](RegisterId id) { return file_[id]; });
  // A uniform one fills just a block.
  if (std::ranges::count(results, 0U, &Register::spread) > 0) {
    run_steps(steps.subspan(code_.computing_steps), count);
    std::ranges::copy(outputs(), results.begin());
  }
  lookahead_.clear();
}

void Machine::run_steps(std::span<const Step> steps, int count) {
  if (!prepared_) {
    for (const Step& step : code_.prologue) {
      step.routine({file_.data(), step.registers.data()}, one_block);
    }
    prepared_ = true;
  }
  if (lookahead_.is_of_use()) take_over_fetching(count);
  if (scope().width != count || scope().lanes != count) scope().fill(count);
  Active active = scope().active();
  Register* const file = file_.data();
  for (std::uint32_t next = 0; next < steps.size();) {
    const Step& step = steps[next++];
    const RegisterId* const numbers = step.registers.data();
    if (step.action == Action::compute || (step.action == Action::hand_over && !active.is_whole)) {
      active.to_fetch = lookahead_.advance(step);
      step.routine({file, numbers}, step.is_uniform ? one_block : active);
    } else if (step.action == Action::hand_over) {
      std::swap(file[numbers[0]].data, file[numbers[1]].data);
    } else if (step.action == Action::choose) {
      file[numbers[3]] = file[numbers[holds(step) ? 1 : 2]];
    } else if (step.action == Action::jump || step.action == Action::jump_unless) {
      if (step.action == Action::jump || !holds(step)) next = step.target;
    } else if (!step.is_uniform || holds(step)) {
      next = branch(next - 1);
      active = scope().active();
    }
  }
}

void Machine::take_over_fetching(int count) {
  const auto take = [&](Register& lanes, Dtype type) {
    const std::size_t bytes = count * lane_bytes(type);
    if (lookahead_.is_of_use(bytes) && lookahead_.fetch({lanes.data + lanes.ahead, bytes}))
      lanes.ahead = 0;
  };
  const auto take_all = [&](std::span<Register> registers, std::span<const Dtype> types) {
    for (std::size_t i = 0; i < registers.size(); ++i) {
      if (registers[i].ahead != 0) take(registers[i], types[i]);
    }
  };
  take_all(inputs(), code_.inputs);
  take_all(outputs(), code_.outputs);
}

bool Machine::holds(const Step& step) const {
  return (*file_[step.registers[first_tested(step)]].block<std::int32_t>(0) != 0) != step.negates;
}

bool Machine::find(const Step& step, Mask& lanes) {
  Mask found{};
  step.test({file_.data(), &step.registers[first_tested(step)]}, scope().active(), found);
  const Mask running = scope().mask;
  const std::uint16_t flip = step.negates ? 0xffff : 0;
  std::uint16_t any = 0;
  for (std::size_t i = 0; i < lanes.size(); ++i) {
    lanes[i] = (found[i] ^ flip) & running[i];
    any |= lanes[i];
  }
  return any != 0;
}

void Machine::open_scope(std::uint32_t at, const Mask& lanes) {
  Scope& inner = scopes_[depth_ + 1];
  inner.mask = lanes;
  inner.others = scope().mask;
  remove_from(inner.others, inner.mask);
  inner.width = scope().width;
  inner.begin = at;
  inner.compactions = compacted_;
  inner.recount();
  ++depth_;
  compact_if_sparse();
}

void Machine::compact_if_sparse() {
  const Boundary& boundary = code_.boundaries[code_.steps[scope().begin].boundary];
  if (scope().lanes == scope().width || !Compaction::pays(boundary, scope().lanes, scope().blocks))
    return;
  if (compacted_ == compactions_.size()) compactions_.emplace_back();
  compactions_[compacted_++].begin(boundary, scope().active(), file_, workspace_);
  scope().fill(scope().lanes);
}

void Machine::undo_compactions() {
  while (compacted_ > scope().compactions) compactions_[--compacted_].end(file_);
}

void Machine::remove(Mask lanes, std::size_t outermost) {
  std::size_t compaction = compacted_;
  for (std::size_t depth = depth_;; --depth) {
    remove_from(scopes_[depth].mask, lanes);
    scopes_[depth].recount();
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
    failure_->value = with_computed_type(check.value_type, [&]<class T>(T) {
      return to_word(file_[check.registers[0]].lane<T>(lane));
    });
    failure_->limit = file_[check.registers[1]].lane<Word>(lane);
  }
  remove(lanes, 0);
}

std::uint32_t Machine::branch(std::uint32_t at) {
  const Step& step = code_.steps[at];
  Mask lanes;
  switch (step.action) {
    case Action::begin_if:
      if (!find(step, lanes) && code_.steps[step.target].action == Action::end_if)
        return step.target + 1;
      open_scope(at, lanes);
      break;
    case Action::begin_loop: open_scope(at, scope().mask); break;
    case Action::begin_else:
      undo_compactions();
      scope().mask = scope().others;
      scope().width = scopes_[depth_ - 1].width;
      scope().begin = at;
      scope().recount();
      compact_if_sparse();
      break;
    case Action::break_if:
      if (find(step, lanes)) {
        std::size_t loop = depth_;
        while (code_.steps[scopes_[loop].begin].action != Action::begin_loop) --loop;
        remove(lanes, loop);
      }
      break;
    case Action::check:
      if (find(step, lanes)) stop_failed(step, lanes);
      break;
    case Action::end_loop:
      if (scope().lanes > 0) {
        compact_if_sparse();
        return scope().begin + 1;
      }
      [[fallthrough]];
    default: undo_compactions(); --depth_;
  }
  if (scope().lanes > 0) return at + 1;
  return depth_ > 0 ? code_.steps[scope().begin].target
                    : static_cast<std::uint32_t>(code_.steps.size());
}

}  // namespace headroom::backend::cpu
