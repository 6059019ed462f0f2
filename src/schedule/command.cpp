#include "schedule/command.hpp"

#include <algorithm>
#include <utility>

namespace headroom::schedule {
namespace {

Bound bind(const Fused& fused, Access access) {
  const ir::Operand operand = fused.operand(access.slot);
  if (access.segment_elements == 0) return {operand, access.view, {}};
  const auto segment = static_cast<std::size_t>(access.view.offset / access.segment_elements);
  access.view.offset %= access.segment_elements;
  return {operand, access.view, {access.slot, segment}};
}

ir::Packing packing_of_input(const Bound& input, const Window& window,
                             const ir::Skeleton& skeleton) {
  const ir::Packing packing = packing_of(input.view, window, skeleton);
  const std::size_t item = itemsize(input.operand.type);
  // One that was not expected to move may have been left out of the choice of the pack.
  if (packing == ir::Packing::aligned && input.operand.source == ir::Source::memory &&
      item * skeleton.pack > widest_pack_bytes)
    return ir::Packing::strided;
  const bool fills_words =
      item < 4 && item * skeleton.pack >= 4 && input.view.strides[skeleton.running_axis()] == 1;
  return packing == ir::Packing::strided && fills_words ? ir::Packing::unaligned : packing;
}

ir::Packing packing_of_output(const Bound& output, const Window& window,
                              const ir::Skeleton& skeleton) {
  const bool has_packs = skeleton.form != ir::Form::reduce ||
                         (skeleton.runs_along_kept && !skeleton.writes_states &&
                          itemsize(output.operand.type) * skeleton.pack <= widest_pack_bytes);
  return has_packs ? packing_of(output.view, window, skeleton) : ir::Packing::strided;
}

/// A replay may move one that has a cue anywhere.
bool has_small_positions(const std::vector<Bound>& in, const Window& window) {
  return std::ranges::all_of(in, [&](const Bound& input) {
    if (input.operand.source != ir::Source::position) return true;
    const auto [least, greatest] = index_range(window.shape, input.view);
    return !input.cue && least >= 0 && std::in_range<std::uint32_t>(greatest);
  });
}

}  // namespace

std::vector<Bound> bind_inputs(const Fused& fused, const Window& window) {
  std::vector<Bound> bound;
  bound.reserve(fused.arguments.size());
  auto access = window.accesses.begin();
  for (runtime::Slot slot = 0; slot < fused.arguments.size(); ++slot) {
    const ir::Operand operand = fused.operand(slot);
    bound.push_back(operand.is_strided()
                        ? bind(fused, *access++)
                        : Bound{operand, {}, {slot}, fused.arguments[slot].number});
    bound.back().cue = fused.arguments[slot].cue;
  }
  return bound;
}

std::vector<Bound> bind_outputs(const Fused& fused, const Window& window) {
  auto access = window.accesses.begin() +
                std::ranges::count_if(fused.kernel.inputs, &ir::Operand::is_strided);
  std::vector<Bound> bound;
  bound.reserve(fused.outputs.size());
  for (std::size_t i = 0; i < fused.outputs.size(); ++i) bound.push_back(bind(fused, *access++));
  return bound;
}

runtime::Command make_command(ir::Kernel kernel, const backend::Capacity& capacity,
                              const Window& window, const Geometry& geometry,
                              const std::vector<Bound>& in, const std::vector<Bound>& out,
                              std::int64_t split_stride) {
  const ir::Skeleton& skeleton = geometry.skeleton;
  runtime::Command command;
  command.kernel = std::move(kernel);
  command.kernel.skeleton = skeleton;
  // Another variant of an interpreted kernel costs next to nothing.
  command.kernel.skeleton.has_small_positions =
      (geometry.is_tailored || capacity.runs_tiles) && has_small_positions(in, window);
  command.groups = geometry.groups;
  std::vector<Word>& parameters = command.parameters;
  parameters.reserve(32);
  const auto append = [&](const Indices& words) {
    parameters.insert(parameters.end(), words.begin(), words.end());
  };

  const Window packed = in_packs(window, skeleton);
  append(Indices{packed.kept_count(), packed.reduced_count(), geometry.splits,
                 geometry.split_length, split_stride, geometry.sharing_bits,
                 /*failure_record=*/0, /*first_check=*/0});
  append(packed.shape);
  std::ranges::transform(packed.shape, std::back_inserter(parameters), ir::reciprocal_of);
  const auto add = [&](const std::vector<Bound>& all, std::vector<ir::Operand>& operands,
                       const auto& packing) {
    operands.clear();
    for (const Bound& bound : all) {
      ir::Operand& operand = operands.emplace_back(bound.operand);
      if (operand.has_buffer()) command.buffers.push_back(bound.binding);
      if (bound.cue) command.cued.push_back({parameters.size(), bound.cue});
      if (operand.source == ir::Source::number) {
        command.numbers.push_back({parameters.size(), bound.binding.slot});
        parameters.push_back(bound.number);
      }
      if (!operand.is_strided()) continue;
      if ((skeleton.pack > 1 || geometry.is_tailored) && !operand.is_crosswise())
        operand.packing = packing(bound, window, skeleton);
      parameters.push_back(bound.view.offset);
      append(bound.view.strides);
    }
  };
  add(in, command.kernel.inputs, packing_of_input);
  add(out, command.kernel.outputs, packing_of_output);
  command.digest = digest_of(command.kernel);
  return command;
}

}  // namespace headroom::schedule
