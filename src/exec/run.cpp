#include "exec/run.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include <fmt/ranges.h>

#include "exec/room.hpp"
#include "exec/transfer.hpp"
#include "os/log.hpp"

namespace headroom::exec {
namespace {

using runtime::Binding;
using runtime::Command;
using runtime::Lease;
using runtime::Step;
using Slots = std::span<const runtime::StorageRef>;

std::vector<Segment> segments_bound(const Step& step, Slots slots) {
  std::vector<Segment> segments;
  for (const Command& command : step.commands) {
    for (const auto [slot, segment] : command.buffers) {
      if (slot != Binding::scratch) segments.push_back({slots[slot].get(), segment});
    }
  }
  return segments;
}

void log_launch(const runtime::Device& device, const Step& step, const Command& command,
                std::span<const Word> parameters) {
  const ir::Kernel& kernel = command.kernel;
  const ir::Skeleton& skeleton = kernel.skeleton;
  const auto extents = parameters.subspan(ir::ParameterLayout::extents, skeleton.rank());
  std::vector<Word> shape(extents.begin(), extents.end());
  shape[skeleton.running_axis()] *= skeleton.pack;
  const char* kind = skeleton.reads_states ? "merge" : kernel.reductions.empty() ? "map" : "reduce";
  os::log(fmt::format(
      "launch on {} for {} ({}): {} over {}, {} fused operations, {} buffers, {} groups",
      device.info().name, step.operation, step.reason, kind, fmt::join(shape, " x "),
      kernel.calls.size(), command.buffers.size(), command.groups));
}

/// Compiles a step's kernels, binds its buffers and queues it.
void submit(runtime::Device& device, const Step& step, std::span<Word> parameters, Slots slots,
            const Lease& scratch, const runtime::Failures::Record& record) {
  std::size_t binding_count = 0;
  for (const Command& command : step.commands) binding_count += command.buffers.size() + 1;
  std::vector<backend::Buffer*> buffers;
  std::vector<std::shared_ptr<const void>> held;
  std::vector<backend::Dispatch> dispatches;
  buffers.reserve(binding_count);
  held.reserve(binding_count + step.commands.size());
  dispatches.reserve(step.commands.size());
  for (const Command& command : step.commands) {
    const std::size_t first_buffer = buffers.size();
    for (const auto [slot, segment] : command.buffers) {
      Lease lease = slot == Binding::scratch ? scratch : slots[slot]->lease(segment);
      buffers.push_back(&lease->buffer());
      held.push_back(std::move(lease));
    }
    if (record && command.kernel.can_fail()) {
      buffers.push_back(&device.failures().buffer());
      parameters[command.first_parameter + ir::ParameterLayout::failure_record] = *record;
    }
    runtime::ProgramRef program = device.kernels().get(command.kernel);
    dispatches.push_back({program.get(), std::span(buffers).subspan(first_buffer),
                          parameters.subspan(command.first_parameter, command.parameter_count),
                          command.groups});
    held.push_back(std::move(program));
    if (os::logging(os::Topic::launches))
      log_launch(device, step, command, dispatches.back().parameters);
  }
  device.queue().submit(dispatches);
}

}  // namespace

void run_step(runtime::Device& device, const Step& step, std::span<Word> parameters, Slots slots) {
  std::vector<Segment> segments = segments_bound(step, slots);
  std::vector<runtime::VerdictRef> causes;
  for (const Segment& segment : segments) {
    if (segment.storage->verdict()) causes.push_back(segment.storage->verdict());
  }
  const Lease scratch =
      make_resident(device, std::move(segments), step.scratch_bytes, step.operation);
  // Every window of a step runs the same calls, so they share a record.
  const ir::Kernel& first = step.commands.front().kernel;
  runtime::Failures::Record record;
  std::uint64_t bytes = step.scratch_bytes;
  for (const runtime::Slot slot : step.outputs) bytes += slots[slot]->bytes();
  with_room(device, bytes, step.operation, [&] {
    if (!record && first.can_fail()) record = device.failures().reserve();
    submit(device, step, parameters, slots, scratch, record);
  });
  if (!record && causes.empty()) return;
  const runtime::VerdictRef verdict =
      device.failures().expect(std::move(causes), std::move(record), first);
  for (const runtime::Slot slot : step.outputs) slots[slot]->set_verdict(verdict);
}

}  // namespace headroom::exec
