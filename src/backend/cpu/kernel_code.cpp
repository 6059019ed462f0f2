#include "backend/cpu/kernel_code.hpp"

#include <algorithm>
#include <iterator>
#include <span>
#include <utility>

#include "backend/cpu/lightening.hpp"
#include "ir/packing.hpp"
#include "ir/simplify.hpp"

namespace headroom::backend::cpu {
namespace {

using ir::Source;

/// Which of the body's inputs have this source. A packed body may take several for each operand.
std::vector<bool> body_inputs_from(Source source, const ir::Kernel& kernel) {
  std::vector<bool> matches;
  for (const ir::Operand& input : kernel.inputs)
    matches.insert(matches.end(), copies_in_pack(input, kernel.skeleton.pack),
                   input.source == source);
  return matches;
}

/// Null unless it has a lone reduction that makes an element of each input.
Summariser summariser_for(const ir::Kernel& kernel) {
  if (kernel.form() != ir::Form::reduce || kernel.reductions.size() > 1 ||
      kernel.skeleton.reads_states)
    return nullptr;
  const ir::Reduction& reduction = *kernel.reductions.front();
  if (!reduction.element) return nullptr;
  return routines().summariser(reduction.summary, reduction.element->inputs.front());
}

/// A separate pass to pair its elements would leave the memory idle for much of a short body's
/// time.
bool gains_from_pairing_body(const KernelCode& code) {
  constexpr std::size_t most_steps = 12;
  return code.skeleton.runs_along_kept && !code.body.forwarded && !code.tracked_body &&
         code.body.steps.size() <= most_steps &&
         code.reduction.value().parts.size() == code.body.outputs.size() && !code.position;
}

ir::Function with_pairing(ir::Function body, const ir::Function& pair) {
  std::vector<ir::ValueId> elements;
  std::ranges::transform(std::span(pair.inputs).first(body.outputs.size()),
                         std::back_inserter(elements),
                         [&](Dtype type) { return body.add_input(type); });
  std::ranges::copy(body.outputs, std::back_inserter(elements));
  body.outputs = body.call(pair, elements);
  return simplify(body);
}

}  // namespace

KernelCode::KernelCode(ir::Kernel kernel)
    : skeleton(kernel.skeleton),
      inputs(kernel.inputs),
      outputs(kernel.outputs),
      layout(kernel),
      is_unread(inputs.size()) {
  if (kernel.form() == ir::Form::row_map) {
    for (const ir::Operand& input : inputs) body.inputs.push_back(input.type);
    row_stages = stages_of_row_map(kernel);
    if (kernel.is_row_reduction)
      row_results.assign(kernel.results.end() - std::ssize(outputs), kernel.results.end());
    return;
  }
  const Summariser summariser = summariser_for(kernel);
  if (summariser != nullptr) kernel.results = kernel.calls[kernel.results.front().call].arguments;
  ir::Stages stages = flatten(kernel);
  stages.body = with_fewer_narrowings(stages.body);
  if (kernel.form() == ir::Form::reduce) {
    if (skeleton.pack == 1) pair_narrow_terms(stages.body, *stages.reduction);
    reduction.emplace(*stages.reduction, kernel.form(), kernel.reductions, summariser);
    if (reduction->searches && skeleton.pack == 1) position = drop_position(stages.body, inputs);
  } else if (stages.reduction) {
    scan.emplace(*stages.reduction);
  } else if (kernel.form() == ir::Form::map && skeleton.pack == 1) {
    strided_store = take_strided_store(stages.body, inputs);
  } else if (kernel.form() == ir::Form::sift) {
    position = sieve.emplace(sieve_of(kernel)).position;
  }
  if (position) is_unread[*position] = !inputs_read(stages.body)[*position];
  if (strided_store) {
    is_unread[strided_store->position] = true;
    outputs.push_back({Source::memory, inputs[strided_store->buffer].type});
    layout.outputs.push_back(layout.inputs[strided_store->position]);
  }
  assemble_bodies(kernel, std::move(stages));
}

void KernelCode::assemble_bodies(const ir::Kernel& kernel, ir::Stages stages) {
  const std::vector<bool> uniform = body_inputs_from(Source::number, kernel);
  const std::vector<bool> positions = body_inputs_from(Source::position, kernel);
  if (skeleton.pack > 1) stages.body = packed(kernel);
  if (skeleton.has_small_positions && stages.body.has(ir::Op::philox))
    stages.body = with_narrow_inputs(stages.body, positions);
  narrow_positions(stages.body, inputs, skeleton.pack);
  const bool is_map = kernel.form() == ir::Form::map;
  const ir::Function function = is_map ? for_storing(stages.body) : stages.body;
  const bool stages_results = interleaves() || reduction;
  body = assemble(function, uniform, stages_results ? Overlap::none : Overlap::possible);
  if (is_map && skeleton.pack == 1 && !interleaves()) {
    may_compute_gaps = std::ranges::all_of(function.code, ir::is_exact, &ir::Instruction::op);
    if (const auto dense = densified(stages.body, inputs, outputs))
      dense_body = assemble(*dense, uniform);
    tracked_body = tracked(function, inputs, positions, uniform);
    dense_tracked_body = densely_tracked(function, inputs, outputs, positions, uniform);
  }
  if (reduction && skeleton.pack == 1) {
    stored_folds = stored_folds_for(*reduction, body);
    tracked_body = tracked(function, inputs, positions, uniform);
    if (gains_from_pairing_body(*this)) {
      pairing_body = assemble(with_pairing(function, stages.reduction.value().pair.value()),
                              uniform, Overlap::none);
    }
  }
}

}  // namespace headroom::backend::cpu
