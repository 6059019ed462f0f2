#include "backend/cpu/accumulator.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "backend/cpu/expression.hpp"
#include "backend/cpu/selection.hpp"
#include "ir/simplify.hpp"

namespace headroom::backend::cpu {
namespace {

/// Up to 2^5 tiles are paired before the careful step, which costs as much as fifteen pairings.
constexpr std::size_t paired_levels = 5;

void run(Machine& machine, std::span<const Register> left, std::span<const Register> right,
         std::span<const Register> results, int count) {
  std::ranges::copy(right, std::ranges::copy(left, machine.inputs().begin()).out);
  std::ranges::copy(results, machine.outputs().begin());
  machine.run(count);
}

std::optional<Pairing> pairing_of(const ir::Reduction& reduction) {
  if (reduction.name == "argmin") return Pairing::minimum;
  if (reduction.name == "argmax") return Pairing::maximum;
  const ir::Function& pair = reduction.pair.value();
  return with_computed_type(pair.inputs.front(), [&]<class T>(T) -> std::optional<Pairing> {
    using namespace expression;  // NOLINT(google-build-using-namespace)
    if (computes(pair, terms_of<Do<ir::Op::add, A, B>, T, T>())) return Pairing::add;
    if (computes(pair, terms_of<Do<ir::Op::multiply, A, B>, T, T>())) return Pairing::multiply;
    if (computes(pair, terms_of<Minimum<T>, T, T>())) return Pairing::minimum;
    if (computes(pair, terms_of<Maximum<T>, T, T>())) return Pairing::maximum;
    return std::nullopt;
  });
}

std::vector<ReductionCode::Part> parts_of(std::span<const ir::Reduction* const> reductions) {
  std::vector<ReductionCode::Part> parts;
  for (std::size_t value = 0, total = 0; const ir::Reduction* reduction : reductions) {
    const std::optional<Pairing> pairing = pairing_of(*reduction);
    if (!pairing) return {};
    const Dtype type = reduction->pair.value().inputs.front();
    parts.push_back({value, total, type, *pairing, routines().folds(*pairing, type), std::nullopt});
    if (reduction->element_count() == 2)
      parts.back().searches = routines().searches(*pairing, type);
    value += reduction->element_count();
    total += reduction->identity.size();
  }
  return parts;
}

/// What `accumulate` and then `finish` make of one element, as a single function.
ir::Function result_of_one(const ir::Reduction& reduction) {
  ir::Function lone;
  std::vector<ir::ValueId> values;
  for (const Dtype type : reduction.accumulate.inputs) {
    const std::size_t i = values.size();
    values.push_back(i < reduction.identity.size()
                         ? lone.append(ir::Op::constant, type, {}, reduction.identity[i])
                         : lone.add_input(type));
  }
  lone.outputs = lone.call(reduction.finish, lone.call(reduction.accumulate, values));
  return simplify(lone);
}

}  // namespace

ReductionCode::ReductionCode(const ir::Reduction& reduction, ir::Form form,
                             std::span<const ir::Reduction* const> joined, Summariser summarise)
    : identity(reduction.identity),
      summariser(summarise),
      accumulate(assemble(reduction.accumulate, {}, Overlap::none)),
      combine(assemble(reduction.combine, {}, Overlap::none)),
      finish(assemble(reduction.finish)) {
  if (reduction.pair) {
    parts = joined.size() > 1 ? parts_of(joined) : parts_of(std::array{&reduction});
    // It works in place, but a part of one value overwrites nothing that is still to be read.
    const bool has_lone_values = parts.size() == reduction.element_count();
    pair = assemble(*reduction.pair, {}, has_lone_values ? Overlap::none : Overlap::possible);
  }
  if (parts.size() == 1) searches = parts.front().searches;
  skips_first_step = !parts.empty() && std::ranges::all_of(parts, [&](const Part& part) {
    return accumulate.inputs[part.total] == part.type && (searches || !part.searches);
  });
  if (form != ir::Form::row_map) return;
  finish_lone = assemble(skips_first_step && !searches ? ir::folding(reduction, 1)
                                                       : result_of_one(reduction));
}

std::vector<StoredFolds> stored_folds_for(const ReductionCode& reduction, const Bytecode& body) {
  if (!body.forwarded) return {};
  const Dtype stored = body.inputs[*body.forwarded];
  std::vector<StoredFolds> all;
  for (const ReductionCode::Part& part : reduction.parts) {
    if (part.type != wide_number(stored)) return {};
    all.push_back(routines().stored_folds(part.pairing, stored));
  }
  return all;
}

Accumulator::Accumulator(const ReductionCode& code, Workspace& workspace)
    : code_(code),
      accumulate_(code.accumulate, workspace),
      combine_(code.combine, workspace),
      finish_(code.finish, workspace),
      state_(workspace.tiles(code.identity.size())),
      updated_(workspace.tiles(state_.size())),
      upper_half_(state_.size()),
      next_(workspace.tiles(code.accumulate.inputs.size() - state_.size())),
      totals_(code.parts.size()) {
  if (code.finish_lone) finish_lone_.emplace(*code.finish_lone, workspace);
  if (code.summariser != nullptr) {
    samples_ = {Sample(workspace), Sample(workspace)};
    room_ = workspace.tiles(1);
  }
  if (!code.pair) return;
  pair_.emplace(*code.pair, workspace);
  levels_.resize(paired_levels);
  for (Tile& level : levels_) level = workspace.tiles(next_.size());
  single_ = levels_.front();
}

void Accumulator::reset(int count) {
  width_ = count;
  is_empty_ = true;
}

void Accumulator::fill_if_empty() {
  if (!std::exchange(is_empty_, false)) return;
  for (std::size_t i = 0; i < state_.size(); ++i) {
    fill(state_[i].data, width_, code_.finish.inputs[i], code_.identity[i]);
  }
}

void Accumulator::add(int count) {
  samples_.empty() ? add_elements(count) : add_to_sample(room_.front(), count);
}

void Accumulator::add_elements(int count) {
  if (count < width_) return update(accumulate_, next_, count);
  if (!pair_) return take(next_);
  if ((waiting_ & 1U) != 0) return carry(next_);
  next_.swap(levels_.front());
  single_ = levels_.front();
  waiting_ |= 1U;
}

void Accumulator::add_to_sample(Register inputs, int count) {
  Sample& sample = count == width_ ? samples_.front() : samples_.back();
  if (count != sample.lanes()) summarise(sample);
  sample.add(inputs, count, room_.front());
  if (sample.is_full()) summarise(sample);
}

void Accumulator::summarise(Sample& sample) {
  const int count = sample.lanes();
  if (count == 0) return;
  code_.summariser(sample.take_all(), count, next_);
  add_elements(count);
}

void Accumulator::add_lasting(Register elements, int count) {
  if (!samples_.empty()) return add_to_sample(elements, count);
  if (!pair_ || count < width_) return update(accumulate_, {&elements, 1}, count);
  if ((waiting_ & 1U) != 0) return carry({&elements, 1});
  single_.front() = elements;
  waiting_ |= 1U;
}

void Accumulator::carry(std::span<const Register> elements) {
  run(*pair_, single_, elements, next_, width_);
  waiting_ ^= 1U;
  for (std::size_t level = 1; level < levels_.size(); ++level) {
    waiting_ ^= 1U << level;
    if ((waiting_ >> level & 1U) != 0) return next_.swap(levels_[level]);
    run(*pair_, levels_[level], next_, next_, width_);
  }
  take(next_);
}

void Accumulator::flush() {
  for (Sample& sample : samples_) summarise(sample);
  if (waiting_ == 0) return;
  Tile* paired = (waiting_ & 1U) != 0 ? &single_ : nullptr;
  for (std::size_t level = 1; level < levels_.size(); ++level) {
    if ((waiting_ >> level & 1U) == 0) continue;
    if (paired != nullptr) run(*pair_, *paired, levels_[level], levels_[level], width_);
    paired = &levels_[level];
  }
  // A search would keep the registers, which a single tile only borrows.
  waiting_ == 1 && code_.searches ? update(accumulate_, single_, width_) : take(*paired);
  waiting_ = 0;
}

void Accumulator::take(Tile& elements) {
  if (!is_empty_ || !code_.skips_first_step) return update(accumulate_, elements, width_);
  if (code_.searches) {
    is_empty_ = false;
    return state_.swap(elements);
  }
  fill_if_empty();
  // Pairing with the identity makes a sum of negative zeros positive, as that step does.
  for (std::size_t i = 0; i < totals_.size(); ++i) totals_[i] = state_[code_.parts[i].total];
  run(*pair_, totals_, elements, totals_, width_);
}

void Accumulator::update(Machine& machine, std::span<const Register> with, int count) {
  fill_if_empty();
  run(machine, state_, with, updated_, count);
  if (count == width_) return state_.swap(updated_);
  for (std::size_t i = 0; i < state_.size(); ++i) {
    std::memcpy(state_[i].data, updated_[i].data, count * lane_bytes(code_.finish.inputs[i]));
  }
}

void Accumulator::combine_lanes(int count) {
  flush();
  fill_if_empty();
  while (width_ > count) {
    const int upper = width_ / count / 2 * count;
    width_ -= upper;
    for (std::size_t i = 0; i < state_.size(); ++i) {
      upper_half_[i] = {state_[i].data + width_ * lane_bytes(code_.finish.inputs[i])};
    }
    update(combine_, upper_half_, upper);
  }
}

Machine& Accumulator::finisher() {
  flush();
  fill_if_empty();
  std::ranges::copy(state_, finish_.inputs().begin());
  return finish_;
}

void Accumulator::finish(int count, std::span<const Register> results) {
  run(finisher(), {}, {}, results, count);
}

void Accumulator::finish_lone(int count, std::span<const Register> results) {
  run(finish_lone_.value(), next_, {}, results, count);
}

}  // namespace headroom::backend::cpu
