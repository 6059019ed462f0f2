#include "exec/lowered.hpp"

#include "exec/shelf.hpp"
#include "schedule/lowering.hpp"

namespace headroom::exec {
namespace {

/// A longer step takes room, and is a small part of the time that it runs for.
constexpr std::size_t most_commands = 4;

/// Of all that lowering depends on.
Digest key_of(const Job& job) {
  const schedule::Fused& fused = job.fused;
  Fingerprint print;
  print.add(&job.device);
  print.add(job.device.granularity());
  print.add(digest_of(fused.kernel));
  print.add_all(fused.space.shape);
  print.add(fused.space.reduced);
  print.add(fused.row_length);
  print.add(fused.most_spans);
  print.add_all(fused.table_strides.value_or(Indices{}));
  for (const auto* operands : {&fused.arguments, &fused.outputs}) {
    for (const schedule::Argument& operand : *operands) {
      print.add(operand.view.offset);
      print.add_all(operand.view.strides);
      print.add(operand.segment_elements);
    }
  }
  return print.digest();
}

}  // namespace

Lowered::Lowered(const Job& job)
    : key_(job.key ? *job.key : key_of(job)), step_(Shelf<runtime::Step>::borrow(key_)) {
  if (step_.commands.empty()) step_ = lower(job.fused, job.budget());
  for (runtime::Command& command : step_.commands) {
    for (const auto [place, slot] : command.numbers)
      command.parameters[place] = job.fused.arguments[slot].number;
  }
}

Lowered::~Lowered() {
  if (step_.commands.size() <= most_commands) Shelf<runtime::Step>::put_back(key_, step_);
}

}  // namespace headroom::exec
