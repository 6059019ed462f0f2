#include "exec/run.hpp"

#include <utility>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "exec/progress.hpp"
#include "exec/room.hpp"
#include "os/log.hpp"

namespace headroom::exec {
namespace {

using runtime::Binding;
using runtime::Command;
using runtime::Step;

/// For trivial items, the first `Usual` of which need no heap.
template <class Item, std::size_t Usual>
using SmallVector = fmt::basic_memory_buffer<Item, Usual>;

void log_launch(const Job& job, const Command& command) {
  const ir::Kernel& kernel = command.kernel;
  const ir::Skeleton& skeleton = kernel.skeleton;
  const auto extents =
      std::span(command.parameters).subspan(ir::ParameterLayout::extents, skeleton.rank());
  std::vector<Word> shape(extents.begin(), extents.end());
  Word& running = shape[skeleton.running_axis()];
  running = running * skeleton.pack - skeleton.overlap;
  constexpr std::array forms{"map",      "transposing map", "row map", "reduce",
                             "scan",     "scan totals",     "tally",   "partition",
                             "row sort", "count",           "sift"};
  const bool merges = kernel.form() == ir::Form::reduce && skeleton.reads_states;
  const char* kind = merges ? "merge" : forms.at(static_cast<std::size_t>(kernel.form()));
  os::log(fmt::format(
      "launch on {} for {} ({}): {} over {}, {} fused operations, {} buffers, {} groups",
      job.device.info().name, job.operation, job.reason, kind, fmt::join(shape, " x "),
      kernel.calls.size(), command.buffers.size(), command.groups));
}

runtime::VerdictRef submit_whole(const Job& job, Step& step, const Held& held) {
  Submitter submitter(job);
  submitter.submit(step, held);
  runtime::VerdictRef verdict = std::move(submitter).verdict();
  for (const runtime::StorageRef& output : job.outputs()) output->set_verdict(verdict);
  return verdict;
}

}  // namespace

Submitter::Submitter(const Job& job) : job_(job) {
  if (!job.fused.kernel.can_fail()) return;
  with_room(job.device, sizeof(ir::FailureRecord), job.operation,
            [&] { record_ = job.device.failures().reserve(); });
}

void Submitter::submit(Step& step, const Held& held) const {
  if (step.commands.empty()) return;
  std::uint64_t bytes = step.scratch_bytes;
  for (const runtime::StorageRef& output : job_.outputs()) bytes += output ? output->bytes() : 0;
  with_room(job_.device, bytes, job_.operation, [&] { queue(step, held); });
}

void Submitter::queue(Step& step, const Held& held) const {
  runtime::Device& device = job_.device;
  device.kernels().prepare(step.commands);
  std::size_t binding_count = 0;
  for (const Command& command : step.commands) binding_count += command.buffers.size() + 1;
  SmallVector<backend::Buffer*, 32> buffers;
  SmallVector<backend::Dispatch, 2> dispatches;
  std::vector<runtime::ProgramRef> programs;
  buffers.reserve(binding_count);
  programs.reserve(step.commands.size());
  for (Command& command : step.commands) {
    const std::size_t first_buffer = buffers.size();
    for (const Binding binding : command.buffers) buffers.push_back(&held.buffer(binding));
    if (record_ && command.kernel.can_fail()) {
      buffers.push_back(&device.failures().buffer());
      command.parameters[ir::ParameterLayout::failure_record] = *record_;
    }
    programs.push_back(device.kernels().get(command.kernel, command.digest));
    dispatches.push_back({programs.back().get(), std::span(buffers).subspan(first_buffer),
                          command.parameters, command.groups});
    if (os::logging(os::Topic::launches)) log_launch(job_, command);
  }
  device.queue().submit(dispatches);
}

runtime::VerdictRef Submitter::verdict() && {
  runtime::Failures::Functions functions;
  if (record_)
    functions =
        std::make_shared<std::vector<ir::FunctionRef>>(fallible_functions(job_.fused.kernel));
  return job_.device.failures().expect(verdicts_of(job_.inputs()), std::move(record_),
                                       std::move(functions));
}

runtime::VerdictRef run_whole(const Job& job, Step& step) {
  Pass pass(element_count(job.fused.space.shape));
  const Held held = make_resident(job.device, job.arrays, step.scratch_bytes, job.operation, &pass);
  return submit_whole(job, step, held);
}

void run_held(const Job& job, Step& step, const Held& held) {
  const Pass pass(element_count(job.fused.space.shape));
  submit_whole(job, step, held);
}

}  // namespace headroom::exec
