#include "exec/launch.hpp"

#include <utility>

#include "exec/lowered.hpp"
#include "exec/recorder.hpp"
#include "exec/run.hpp"
#include "graph/node.hpp"

namespace headroom::exec {

void launch(runtime::Device& device, std::string_view operation, std::int64_t threads,
            const ir::FunctionRef& function, std::span<const LaunchArgument> arguments) {
  Job job{device, operation, "requested", {}, {}};
  schedule::Fused& fused = job.fused;
  fused.space.shape = threads;
  fused.weight = graph::weight_of(*function);
  ir::Call& call = fused.kernel.calls.emplace_back(ir::Call{function, {}});
  for (const LaunchArgument& argument : arguments) {
    const auto slot = static_cast<runtime::Slot>(job.arrays.size());
    const ir::Source source = argument.storage    ? ir::Source::buffer
                              : argument.is_index ? ir::Source::position
                                                  : ir::Source::number;
    fused.kernel.inputs.push_back({source, function->inputs[slot]});
    const graph::View view{argument.is_index ? static_cast<std::int64_t>(argument.number) : 0, {1}};
    fused.arguments.push_back({slot, view, argument.number, 0, argument.cue});
    call.arguments.push_back({ir::Link::input, static_cast<std::uint16_t>(slot)});
    job.arrays.push_back(argument.storage);
  }
  if (Recorder* recorder = Recorder::current()) return recorder->add(job);
  Lowered lowered(job);
  const Held held = make_resident(device, job.arrays, 0, job.operation);
  for (const LaunchArgument& argument : arguments) {
    if (argument.is_written) argument.storage->set_backing(nullptr);
  }
  Submitter submitter(job);
  submitter.submit(lowered.step(), held);
  const runtime::VerdictRef verdict = std::move(submitter).verdict();
  for (const LaunchArgument& argument : arguments) {
    if (argument.is_written) argument.storage->set_verdict(verdict);
  }
}

}  // namespace headroom::exec
