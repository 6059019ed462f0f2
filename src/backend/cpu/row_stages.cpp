#include "backend/cpu/row_stages.hpp"

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>

#include "ir/dependence.hpp"
#include "ir/simplify.hpp"

namespace headroom::backend::cpu {
namespace {

using ir::Link;

/// Anything lighter than an exponential is as quick to compute again.
constexpr int least_parked_weight = 8;

class Stager {
 public:
  explicit Stager(const ir::Kernel& kernel) : kernel_(kernel), parked_(kernel.outputs.size()) {
    std::span<const Link> rest = kernel.results;
    for (const ir::Reduction* reduction : kernel.reductions) {
      results_.push_back(rest.first(reduction->element_count()));
      rest = rest.subspan(reduction->element_count());
    }
    results_.push_back(rest);
    find_first_stages();
    choose_parked();
  }

  [[nodiscard]] std::vector<RowStage> run() const {
    std::vector<RowStage> stages;
    for (std::size_t input = 0; input < kernel_.inputs.size(); ++input) {
      if (kernel_.inputs[input].source != ir::Source::fold) continue;
      const std::size_t number = stages.size();
      stages.push_back(stage(number));
      stages.back().reduction.emplace(*kernel_.reductions[number], kernel_.form());
      stages.back().fold = input;
      stages.back().stored_folds = stored_folds_for(*stages.back().reduction, stages.back().code);
    }
    stages.push_back(stage(last()));
    return stages;
  }

 private:
  [[nodiscard]] std::size_t last() const { return results_.size() - 1; }

  void find_first_stages() {
    first_stage_.assign(kernel_.calls.size(), last());
    for (std::size_t stage = last(); stage-- > 0;) {
      const std::vector<bool> needed = calls_behind(kernel_, results_[stage]);
      for (std::size_t call = 0; call < needed.size(); ++call) {
        if (needed[call]) first_stage_[call] = stage;
      }
    }
  }

  [[nodiscard]] int weight_behind(Link link) const {
    const std::vector<bool> needed = calls_behind(kernel_, {&link, 1});
    int weight = 0;
    for (std::size_t call = 0; call < needed.size(); ++call)
      weight += needed[call] ? kernel_.calls[call].function->weight : 0;
    return weight;
  }

  /// Goes back from the outputs, so that as much work as can be lies behind what is parked.
  void choose_parked() {
    std::vector<Link> needed(results_.back().begin(), results_.back().end());
    for (std::size_t next = 0; next < needed.size(); ++next) {
      const Link link = needed[next];
      if (link.call == Link::input || (first_stage_[link.call] < last() && park(link))) continue;
      for (const Link argument : kernel_.calls[link.call].arguments) {
        if (std::ranges::count(needed, argument) == 0) needed.push_back(argument);
      }
    }
  }

  bool park(Link link) {
    if (weight_behind(link) < least_parked_weight) return false;
    const Dtype type = kernel_.calls[link.call].function->output_type(link.index);
    for (std::size_t output = 0; output < parked_.size(); ++output) {
      if (!parked_[output] && kernel_.outputs[output].type == type) parked_[output] = link;
      if (parked_[output] == link) return true;
    }
    return false;
  }

  /// Whether a link is `value`, or only widens it, which leaves its lanes as they are.
  [[nodiscard]] bool has_lanes_of(Link link, Link value) const {
    if (link == value || link.call == Link::input) return link == value;
    const auto& [function, arguments] = kernel_.calls[link.call];
    const ir::Instruction& result = function->code[function->outputs[link.index]];
    const ir::Instruction& source = function->code[result.operand[0]];
    return result.op == ir::Op::cast && source.op == ir::Op::input &&
           arguments[source.immediate] == value && result.type == widened(source.type);
  }

  /// The stage as a map, which has an input more for each output.
  [[nodiscard]] ir::Kernel as_map(std::size_t number, std::vector<Link> results) const {
    ir::Kernel map{{}, kernel_.inputs, kernel_.calls, std::move(results), {}, {}};
    // Later calls may have checks on a fold that is still to come.
    while (!map.calls.empty() && first_stage_[map.calls.size() - 1] > number) map.calls.pop_back();
    for (std::size_t output = 0; output < parked_.size(); ++output) {
      const Link input{Link::input, static_cast<std::uint16_t>(map.inputs.size())};
      map.inputs.push_back(kernel_.outputs[output]);
      if (!parked_[output] || first_stage_[parked_[output]->call] >= number) continue;
      for (ir::Call& call : map.calls)
        std::ranges::replace(call.arguments, *parked_[output], input);
      std::ranges::replace(map.results, *parked_[output], input);
    }
    return map;
  }

  [[nodiscard]] RowStage stage(std::size_t number) const {
    RowStage stage;
    std::vector<Link> results(results_[number].begin(), results_[number].end());
    stage.destinations.resize(results.size());
    for (std::size_t output = 0; output < parked_.size(); ++output) {
      if (number == last()) stage.destinations[output] = output;
      if (!parked_[output] || first_stage_[parked_[output]->call] != number) continue;
      if (!stage.destinations.front() && has_lanes_of(results.front(), *parked_[output])) {
        stage.destinations.front() = output;
      } else {
        results.push_back(*parked_[output]);
        stage.destinations.emplace_back(output);
      }
    }

    const ir::Function function = flatten(as_map(number, std::move(results))).body;
    std::vector<bool> is_uniform;
    is_uniform.reserve(kernel_.inputs.size());
    for (const ir::Operand& input : kernel_.inputs) {
      is_uniform.push_back(input.source == ir::Source::number ||
                           (input.source == ir::Source::fold && !kernel_.skeleton.runs_along_kept));
    }
    stage.code = assemble(number == last() ? for_storing(function) : function, is_uniform);
    stage.reads = inputs_read(function);
    return stage;
  }

  const ir::Kernel& kernel_;
  /// Of each stage.
  std::vector<std::span<const Link>> results_;
  /// For each call, the first that needs it.
  std::vector<std::size_t> first_stage_;
  /// In each output.
  std::vector<std::optional<Link>> parked_;
};

}  // namespace

std::vector<RowStage> stages_of_row_map(const ir::Kernel& kernel) { return Stager(kernel).run(); }

}  // namespace headroom::backend::cpu
