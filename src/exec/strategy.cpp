#include "exec/strategy.hpp"

#include <algorithm>
#include <memory>
#include <vector>

#include <headroom/error.hpp>

#include "base/bytes.hpp"
#include "exec/admission.hpp"
#include "exec/eviction.hpp"
#include "exec/lowered.hpp"
#include "exec/recipe.hpp"
#include "exec/run.hpp"
#include "exec/spill.hpp"
#include "exec/stream.hpp"

namespace headroom::exec {
namespace {

using runtime::Slot;
using runtime::StorageRef;

std::uint64_t output_bytes(const Job& job) {
  std::uint64_t bytes = 0;
  for (const StorageRef& output : job.outputs()) bytes += output->bytes();
  return bytes;
}

/// The inputs that are not on the device.
struct Away {
  std::uint64_t bytes = 0;
  /// Of those, the ones that the job reads.
  std::uint64_t needed = 0;
};

Away inputs_away(const Job& job) {
  Away away;
  const std::span inputs = job.inputs();
  for (Slot slot = 0; slot < inputs.size(); ++slot) {
    const StorageRef& input = inputs[slot];
    if (!input || input->is_resident()) continue;
    if (std::ranges::count(inputs.first(slot), input) == 0) away.bytes += input->bytes();
    const ir::Operand operand = job.fused.operand(slot);
    away.needed += operand.source == ir::Source::buffer
                       ? input->bytes()
                       : elements_reached(job.fused.space.shape, job.fused.arguments[slot].view) *
                             itemsize(operand.type);
  }
  return away;
}

bool is_better_in_tiles(const Job& job) {
  runtime::Device& device = job.device;
  const std::uint64_t outputs = output_bytes(job);
  if (exceeds_limit(device, outputs)) return true;
  if (const Away away = inputs_away(job); away.bytes > 0) {
    const bool is_a_glance = away.bytes > 64 * mib && away.needed < away.bytes / 4;
    // Bringing them in must leave some room for what comes next.
    return is_a_glance || !could_fit(device, (away.bytes + outputs) / 3 * 4);
  }
  // Nothing else bounds the time that a reduction of generated values may take without a word.
  return job.fused.form() == ir::Form::reduce &&
         element_count(job.fused.space.shape) / 4 > device.granularity().tile_elements;
}

/// Whether a job that did not fit whole has any other way.
bool has_another_way(const Job& job, const runtime::Step& whole, IfNoRoom if_no_room) {
  const auto is_backed = [](const StorageRef& input) { return input && input->peek().backing; };
  // Tiles fit their scratch memory to the room that there is.
  const bool could_need_less = whole.scratch_bytes > 0 && could_fit(job.device, output_bytes(job));
  return if_no_room == IfNoRoom::defer || std::ranges::any_of(job.inputs(), is_backed) ||
         could_need_less || output_bytes(job) <= spill_room(job.device);
}

bool spill_outputs(const Job& job) {
  std::vector<std::shared_ptr<Spill>> spills;
  std::vector<runtime::Sink*> sinks;
  for (const StorageRef& output : job.outputs()) {
    spills.push_back(make_spill(job.device, output->bytes()));
    sinks.push_back(spills.back().get());
    if (!spills.back()) return false;
  }
  const runtime::VerdictRef verdict = stream(job, sinks);
  for (std::size_t i = 0; i < spills.size(); ++i) {
    job.outputs()[i]->set_backing(spills[i]);
    job.outputs()[i]->set_verdict(verdict);
  }
  return true;
}

void run_in_tiles(const Job& job, IfNoRoom if_no_room) {
  const std::uint64_t bytes = output_bytes(job);
  const std::uint64_t for_tiles = std::max(bytes / 8, std::min(4 * bytes, 128 * kib));
  // A driver that refuses late may have left them buffers from an attempt to run whole.
  const bool fits =
      job.outputs().front()->is_resident() || could_fit(job.device, bytes + for_tiles);
  if (!fits && spill_outputs(job)) return;
  const bool has_parts = job.fused.form() == ir::Form::map || job.fused.form() == ir::Form::reduce;
  if (!fits && if_no_room == IfNoRoom::defer && has_parts && can_defer(job)) {
    const Pass skipped(element_count(job.fused.space.shape));
    return defer(job);
  }
  const Held held = make_resident(job.device, job.outputs(), 0, job.operation);
  const runtime::VerdictRef verdict = stream(job, std::vector<runtime::Sink*>(held.arrays.size()));
  for (const StorageRef& output : job.outputs()) output->set_verdict(verdict);
}

}  // namespace

void run(const Job& job, IfNoRoom if_no_room) {
  if (!is_better_in_tiles(job)) {
    Lowered lowered(job);
    try {
      run_whole(job, lowered.step());
      return;
    } catch (const OutOfMemory&) {
      if (!has_another_way(job, lowered.step(), if_no_room)) throw;
    }
  }
  run_in_tiles(job, if_no_room);
}

void run_for_effect(const Job& job, std::span<const StorageRef> targets) {
  const Held held = make_resident(job.device, targets, 0, job.operation);
  for (const StorageRef& target : targets) target->set_backing(nullptr);
  const runtime::VerdictRef verdict =
      is_better_in_tiles(job) ? stream(job, {}) : run_whole(job, Lowered(job).step());
  for (const StorageRef& target : targets) target->set_verdict(verdict);
}

}  // namespace headroom::exec
