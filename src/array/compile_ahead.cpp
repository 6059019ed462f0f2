#include "array/compile_ahead.hpp"

#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

#include "array/access.hpp"
#include "base/digest.hpp"
#include "exec/recorder.hpp"
#include "exec/shelf.hpp"
#include "ir/kernel.hpp"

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
    if (!node.shape().empty()) print.add(std::bit_width(node.shape().back() - std::uint64_t{1}));
    print.add(node.size() % ir::Sieve::word_bits == 0);
  }
  return print.digest();
}

bool is_new(const Digest& key) {
  const bool was_seen = exec::Shelf<bool>::borrow(key);
  bool is_seen = true;
  exec::Shelf<bool>::put_back(key, is_seen);
  return !was_seen;
}

std::vector<runtime::Step> recorded(const std::function<void()>& work) {
  exec::Recorder recorder;
  work();
  exec::Script script = recorder.take();
  std::vector<runtime::Step> steps;
  steps.reserve(script.entries.size());
  for (exec::Script::Entry& entry : script.entries) steps.push_back(std::move(entry.step));
  return steps;
}

}  // namespace

void compile_ahead(std::string_view operation, std::initializer_list<const Array*> operands,
                   const std::function<void()>& steps) {
  if (current_recording() != 0) return;
  node_of(**operands.begin())->device().kernels().prepare_ahead([&] {
    return is_new(key_of(operation, operands)) ? recorded(steps) : std::vector<runtime::Step>{};
  });
}

}  // namespace headroom
