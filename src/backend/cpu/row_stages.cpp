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

std::vector<bool> uniform_inputs(const ir::Kernel& kernel, bool has_one_row) {
  std::vector<bool> is_uniform;
  is_uniform.reserve(kernel.inputs.size());
  for (const ir::Operand& input : kernel.inputs) {
    is_uniform.push_back(input.source == ir::Source::number ||
                         (input.source == ir::Source::fold && has_one_row));
  }
  return is_uniform;
}

class Stager {
 public:
  explicit Stager(const ir::Kernel& kernel) : kernel_(kernel), parked_(kernel.outputs.size()) {
    std::span<const Link> rest = kernel.results;
    for (const ir::Reduction* reduction : kernel.reductions) {
      results_.push_back(rest.first(reduction->element_count()));
      rest = rest.subspan(reduction->element_count());
    }
    results_.push_back(kernel.is_row_reduction ? rest.first(0) : rest);
    find_first_stages();
    find_row_values();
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
      stages.back().row_values = code_for_row_values(number);
    }
    if (!kernel_.is_row_reduction) stages.push_back(stage(last()));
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

  [[nodiscard]] Dtype type_of(Link link) const {
    if (link.call == Link::input) return kernel_.inputs[link.index].type;
    return kernel_.calls[link.call].function->output_type(link.index);
  }

  [[nodiscard]] bool is_from(ir::Source source, Link link) const {
    return link.call == Link::input && kernel_.inputs[link.index].source == source;
  }

  /// The stage after which a row value is known. None for anything else.
  [[nodiscard]] std::optional<std::size_t> known_after(Link link) const {
    if (link.call != Link::input) return known_after_[link.call];
    if (!is_from(ir::Source::fold, link)) return std::nullopt;
    return std::ranges::count(std::span(kernel_.inputs).first(link.index), ir::Source::fold,
                              &ir::Operand::source);
  }

  void find_row_values() {
    row_values_.resize(last());
    const auto spread = [&](Link link) {
      const std::optional<std::size_t> stage = known_after(link);
      if (stage && std::ranges::count(row_values_[*stage], link) == 0)
        row_values_[*stage].push_back(link);
    };
    for (const auto& [function, arguments] : kernel_.calls) {
      std::optional<std::size_t> latest;
      bool is_for_row = std::ranges::all_of(function->code, ir::is_pure, &ir::Instruction::op);
      for (const Link argument : arguments) {
        latest = std::max(latest, known_after(argument));
        is_for_row = is_for_row && (known_after(argument) || is_from(ir::Source::number, argument));
      }
      known_after_.push_back(is_for_row ? latest : std::nullopt);
      if (!is_for_row) std::ranges::for_each(arguments, spread);
    }
    for (const std::span<const Link> results : results_) std::ranges::for_each(results, spread);
  }

  [[nodiscard]] Bytecode code_for_row_values(std::size_t stage) const {
    const std::vector<Link>& values = row_values_[stage];
    return assemble(inline_calls(kernel_, values, calls_behind(kernel_, values)),
                    uniform_inputs(kernel_, false));
  }

  [[nodiscard]] int weight_behind(Link link) const {
    const std::vector<bool> needed = calls_behind(kernel_, {&link, 1});
    int weight = 0;
    for (std::size_t call = 0; call < needed.size(); ++call)
      weight += needed[call] && !known_after_[call] ? kernel_.calls[call].function->weight : 0;
    return weight;
  }

  /// Goes back from the outputs, so that as much work as can be lies behind what is parked.
  void choose_parked() {
    std::vector<Link> needed(results_.back().begin(), results_.back().end());
    for (std::size_t next = 0; next < needed.size(); ++next) {
      const Link link = needed[next];
      if (link.call == Link::input || known_after(link) ||
          (first_stage_[link.call] < last() && park(link)))
        continue;
      for (const Link argument : kernel_.calls[link.call].arguments) {
        if (std::ranges::count(needed, argument) == 0) needed.push_back(argument);
      }
    }
  }

  bool park(Link link) {
    if (weight_behind(link) < least_parked_weight) return false;
    for (std::size_t output = 0; output < parked_.size(); ++output) {
      if (!parked_[output] && kernel_.outputs[output].type == type_of(link)) parked_[output] = link;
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

  /// The stage as a map, which has an input more for each output and each row value.
  [[nodiscard]] ir::Kernel as_map(std::size_t number, std::vector<Link> results) const {
    ir::Kernel map{{}, kernel_.inputs, kernel_.calls, std::move(results), {}, {}};
    // Later calls may have checks on a fold that is still to come.
    while (!map.calls.empty() && first_stage_[map.calls.size() - 1] > number) map.calls.pop_back();
    const auto take_from_last_input = [&](Link value) {
      const Link input{Link::input, static_cast<std::uint16_t>(map.inputs.size() - 1)};
      for (ir::Call& call : map.calls) std::ranges::replace(call.arguments, value, input);
      std::ranges::replace(map.results, value, input);
    };
    for (std::size_t output = 0; output < parked_.size(); ++output) {
      map.inputs.push_back(kernel_.outputs[output]);
      if (parked_[output] && first_stage_[parked_[output]->call] < number)
        take_from_last_input(*parked_[output]);
    }
    for (const std::vector<Link>& values : std::span(row_values_).first(number)) {
      for (const Link value : values) {
        map.inputs.push_back({ir::Source::fold, type_of(value)});
        take_from_last_input(value);
      }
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

    const ir::Kernel map = as_map(number, std::move(results));
    const ir::Function function = flatten(map).body;
    stage.code = assemble(number == last() ? for_storing(function) : function,
                          uniform_inputs(map, !kernel_.skeleton.runs_along_kept));
    stage.reads = inputs_read(function);
    return stage;
  }

  const ir::Kernel& kernel_;
  /// Of each stage.
  std::vector<std::span<const Link>> results_;
  /// For each call, the first that needs it.
  std::vector<std::size_t> first_stage_;
  std::vector<std::optional<std::size_t>> known_after_;
  /// Those that each stage makes known, and that some element needs.
  std::vector<std::vector<Link>> row_values_;
  /// In each output.
  std::vector<std::optional<Link>> parked_;
};

}  // namespace

std::vector<RowStage> stages_of_row_map(const ir::Kernel& kernel) { return Stager(kernel).run(); }

}  // namespace headroom::backend::cpu
