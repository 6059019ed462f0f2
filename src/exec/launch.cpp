#include "exec/launch.hpp"

#include <vector>

#include "exec/run.hpp"
#include "graph/node.hpp"
#include "schedule/lowering.hpp"

namespace headroom::exec {

void launch(runtime::Device& device, std::int64_t threads, const ir::FunctionRef& function,
            std::span<const LaunchArgument> arguments) {
  schedule::Fused fused;
  fused.space.shape = threads;
  fused.weight = graph::weight_of(*function);
  ir::Call& call = fused.kernel.calls.emplace_back(ir::Call{function, {}});
  std::vector<runtime::StorageRef> slots;
  std::vector<runtime::Slot> written;
  for (const LaunchArgument& argument : arguments) {
    const auto slot = static_cast<runtime::Slot>(slots.size());
    const ir::Source source = argument.storage    ? ir::Source::buffer
                              : argument.is_index ? ir::Source::position
                                                  : ir::Source::number;
    fused.kernel.inputs.push_back({source, function->inputs[slot]});
    fused.arguments.push_back(
        {slot, {static_cast<std::int64_t>(argument.number), {1}}, argument.number});
    call.arguments.push_back({ir::Link::input, static_cast<std::uint16_t>(slot)});
    slots.push_back(argument.storage);
    if (argument.is_written) written.push_back(slot);
  }
  runtime::Plan plan;
  lower(fused, {device.capacity(), device.granularity()}, plan);
  runtime::Step& step = plan.steps.front();
  step.operation = "launch";
  step.reason = "requested";
  step.outputs = written;
  run_step(device, step, plan.parameters, slots);
}

}  // namespace headroom::exec
