#include "exec/plan.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "exec/admission.hpp"
#include "schedule/liveness.hpp"

namespace headroom::exec {
namespace {

using runtime::Binding;
using runtime::Command;
using runtime::Slot;

/// Calls `visit(step, array, binding)` for every binding but those of scratch buffers.
template <class Visitor>
void each_binding(Script& script, Visitor visit) {
  for (std::size_t step = 0; step < script.entries.size(); ++step) {
    Script::Entry& entry = script.entries[step];
    for (Command& command : entry.step.commands) {
      for (Binding& binding : command.buffers) {
        if (binding.slot != Binding::scratch) visit(step, entry.arrays[binding.slot], binding);
      }
    }
  }
}

/// Points every binding at one of the plan's arrays, and returns those that the plan keeps.
std::vector<runtime::StorageRef> lay_out(runtime::Device& device, Script& script,
                                         std::span<const std::size_t> passed) {
  std::vector<runtime::StorageRef> kept;
  const auto next_slot = [&] { return static_cast<Slot>(passed.size() + kept.size()); };
  std::vector<std::optional<Slot>> slots(script.arrays.size());
  for (Slot slot = 0; slot < passed.size(); ++slot) slots[passed[slot]] = slot;
  for (std::size_t array = 0; array < slots.size(); ++array) {
    if (!script.arrays[array].captured) continue;
    slots[array] = next_slot();
    kept.push_back(script.arrays[array].captured);
  }

  // Each segment of any other array has a lifetime of its own.
  std::vector<schedule::Lifetime> lifetimes;
  std::map<std::pair<std::size_t, std::size_t>, std::size_t> lifetime_of;
  const std::uint64_t most = device.granularity().segment_bytes;
  each_binding(script, [&](std::size_t step, std::size_t array, const Binding& binding) {
    if (slots[array]) return;
    const auto [known, is_new] = lifetime_of.insert({{array, binding.segment}, lifetimes.size()});
    if (is_new)
      lifetimes.push_back(
          {std::min(most, script.arrays[array].bytes - binding.segment * most), step});
    lifetimes[known->second].last_step = step;
  });
  const schedule::SharedBuffers shared = share_buffers(lifetimes);

  const Slot first_shared = next_slot();
  each_binding(script, [&](std::size_t /*step*/, std::size_t array, Binding& binding) {
    if (slots[array]) {
      binding.slot = *slots[array];
    } else {
      const std::size_t buffer = shared.chosen[lifetime_of.at({array, binding.segment})];
      binding = {first_shared + static_cast<Slot>(buffer)};
    }
  });
  for (const std::uint64_t bytes : shared.sizes)
    kept.push_back(std::make_shared<runtime::Storage>(device, bytes));
  return kept;
}

/// All the commands report to one record, so the first to fail is the one that is told.
runtime::Failures::Functions number_checks(std::span<Command> commands) {
  std::vector<ir::FunctionRef> functions;
  Word checks = 0;
  for (Command& command : commands) {
    command.parameters[ir::ParameterLayout::first_check] = checks;
    for (const ir::FunctionRef& function : fallible_functions(command.kernel)) {
      functions.push_back(function);
      checks += function->checks.size();
    }
  }
  if (functions.empty()) return nullptr;
  return std::make_shared<const std::vector<ir::FunctionRef>>(std::move(functions));
}

std::uint64_t footprint(const runtime::Storage& array) {
  std::uint64_t bytes = 0;
  for (std::size_t i = 0; i < array.segment_count(); ++i) bytes += rounded(array.segment(i).bytes);
  return bytes;
}

}  // namespace

Plan::Plan(runtime::Device& device, Script script, std::span<const std::size_t> inputs,
           std::span<const std::size_t> outputs) {
  std::vector<std::size_t> passed(inputs.begin(), inputs.end());
  passed.insert(passed.end(), outputs.begin(), outputs.end());
  passed_count = passed.size();
  kept = lay_out(device, script, passed);
  for (Script::Entry& entry : script.entries) {
    scratch_bytes = std::max(scratch_bytes, entry.step.scratch_bytes);
    std::ranges::move(entry.step.commands, std::back_inserter(commands));
  }
  fallible = number_checks(commands);

  peak_bytes = scratch_bytes > 0 ? rounded(scratch_bytes) : 0;
  for (const std::size_t array : passed)
    peak_bytes += footprint(runtime::Storage(device, script.arrays[array].bytes));
  for (const runtime::StorageRef& array : kept) peak_bytes += footprint(*array);
}

}  // namespace headroom::exec
