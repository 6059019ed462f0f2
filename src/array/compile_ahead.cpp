#include "array/compile_ahead.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <iterator>
#include <utility>
#include <vector>

#include <headroom/error.hpp>

#include "array/access.hpp"
#include "base/digest.hpp"
#include "exec/recorder.hpp"
#include "exec/shelf.hpp"

namespace headroom {
namespace {

/// Roughly what kernels depend on. A wrong guess costs only time.
Digest key_of(std::string_view operation, std::initializer_list<const Array*> operands) {
  Fingerprint print;
  print.add_all(operation);
  for (const Array* operand : operands) {
    const graph::Node& node = *node_of(*operand);
    print.add(&node.device());
    print.add(node.dtype());
    print.add(node.is_stored() ? 0 : node.signature());
    print.add(node.shape().size());
    print.add(std::bit_width(static_cast<std::uint64_t>(node.size())));
    print.add(node.size() % 32 == 0);
  }
  return print.digest();
}

bool is_new(const Digest& key) {
  const bool was_seen = exec::Shelf<bool>::borrow(key);
  bool is_seen = true;
  exec::Shelf<bool>::put_back(key, is_seen);
  return !was_seen;
}

std::vector<runtime::Command> commands_of(const std::function<void()>& steps) {
  exec::Recorder recorder;
  steps();
  std::vector<runtime::Command> commands;
  for (exec::Script script = recorder.take(); exec::Script::Entry & entry : script.entries)
    std::ranges::move(entry.step.commands, std::back_inserter(commands));
  return commands;
}

}  // namespace

void compile_ahead(std::string_view operation, std::initializer_list<const Array*> operands,
                   const std::function<void()>& steps) {
  runtime::KernelCache& kernels = node_of(**operands.begin())->device().kernels();
  if (!kernels.builds_side_by_side() || current_recording() != 0 ||
      !is_new(key_of(operation, operands)))
    return;
  try {
    kernels.prepare(commands_of(steps));
  } catch (const OutOfMemory&) {  // NOLINT(bugprone-empty-catch): each step makes room itself
  }
}

}  // namespace headroom
