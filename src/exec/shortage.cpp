#include "exec/shortage.hpp"

#include <algorithm>
#include <functional>
#include <vector>

#include "base/bytes.hpp"
#include "base/fail.hpp"
#include "exec/room.hpp"
#include "graph/census.hpp"

namespace headroom::exec {
namespace {

std::string largest_arrays(const memory::Ledger& ledger) {
  constexpr std::size_t most = 5;
  const auto alone = begin_sweep();
  std::vector<graph::NodeRef> stored;
  for (const std::weak_ptr<graph::Node>& weak : graph::census()) {
    graph::NodeRef node = weak.lock();
    if (node && &node->device().ledger() == &ledger && node->is_stored() &&
        node->state().result->is_resident()) {
      stored.push_back(std::move(node));
    }
  }
  std::ranges::sort(stored, std::greater{}, &graph::Node::bytes);
  std::string lines = stored.empty() ? "" : "\nThe largest live arrays:";
  for (std::size_t i = 0; i < std::min(most, stored.size()); ++i) {
    const graph::Node& node = *stored[i];
    lines += fmt::format("\n  {:>10}  {} {}, from {}", format_bytes(node.bytes()), node.dtype(),
                         to_string(node.shape()), node.name());
  }
  if (stored.size() > most) lines += fmt::format("\n  and {} more", stored.size() - most);
  return lines;
}

std::string_view way_past(memory::Limit::Source source) {
  switch (source) {
    case memory::Limit::Source::user: return "raise the limit";
    case memory::Limit::Source::container: return "give the container more memory";
    case memory::Limit::Source::process: return "raise the limit with ulimit";
    case memory::Limit::Source::device:
      return "use a device with more memory free, such as the cpu";
    default: return "close other programs; HEADROOM_OVERCOMMIT=1 accepts swapping";
  }
}

}  // namespace

std::string describe_shortage(runtime::Device& device, std::uint64_t bytes,
                              std::string_view operation, std::string_view refusal) {
  const memory::Limit limit = device.limit();
  const MemoryStats stats = device.ledger().stats();
  return fmt::format(
      "{}: out of memory on {}: {} was requested{}{}\n"
      "{} is live, {} cached and {} in flight. The limit is {}, set by {}.{}\n"
      "Try to drop arrays that are no longer needed (see hr::add_collector, if a garbage "
      "collector holds them), use a smaller type or smaller pieces, let arrays spill to a "
      "folder with HEADROOM_SPILL_DIR, or {}.",
      operation, device.info().name, format_bytes(bytes),
      refusal.empty() ? "." : ", and refused: ", refusal, format_bytes(stats.live),
      format_bytes(stats.cached), format_bytes(stats.in_flight), format_bytes(limit.bytes),
      limit.reason, largest_arrays(device.ledger()), way_past(limit.source));
}

}  // namespace headroom::exec
