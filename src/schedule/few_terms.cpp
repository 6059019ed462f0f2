#include "schedule/few_terms.hpp"

#include <algorithm>
#include <utility>

#include "schedule/placement.hpp"
#include "schedule/space.hpp"
#include "trace/reductions.hpp"

namespace headroom::schedule {
namespace {

using graph::Vertex;

bool has_few_terms(const graph::Node& source, const graph::Node& result, const Budget& budget) {
  const std::int64_t terms = source.size() / result.size();
  if (!budget.capacity.runs_tiles) return terms > 1 && terms <= trace::most_folded;
  // The CPU passes over interleaved terms once for each, and is slow to gather short runs.
  const std::optional<Slabs> slabs = slabs_of(source.shape(), result.as<graph::Reduce>()->axes);
  return terms > 1 && terms <= 3 && slabs && (slabs->width == 1 || slabs->width >= 8);
}

/// The terms of a reduction that is spelled out stay in memory until its user runs. Where room is
/// short, they must be ones that would stay anyway.
bool can_keep_terms(const graph::Snapshot& graph, const Budget& budget) {
  const bool has_room = std::ranges::all_of(graph.vertices, [&](const Vertex& each) {
    return each.storage || each.node->bytes() <= budget.spare_bytes / 4;
  });
  return std::ranges::all_of(graph.vertices, [&](const Vertex& each) {
    if (each.storage) return is_at_hand(each) && (has_room || !each.is_doomed);
    return has_room || !each.node->is_scan();
  });
}

}  // namespace

bool may_spell_out(const graph::Snapshot& graph, const Vertex& reduction, const Budget& budget) {
  const graph::Node& result = *reduction.node;
  const graph::Node& source = *graph.vertices[reduction.inputs[0].from].node;
  return result.as<graph::Reduce>()->reduction->element_count() == 1 &&
         source.size() >= budget.granularity.unrolled_elements &&
         has_few_terms(source, result, budget) && can_keep_terms(graph, budget);
}

std::optional<Term> nth_term(const Shape& shape, AxisSet reduced, std::int64_t n) {
  Term term{shape, graph::contiguous(shape)};
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (!contains(reduced, axis)) continue;
    term.view.offset += n % shape[axis] * std::exchange(term.view.strides[axis], 0);
    term.shape[axis] = 1;
    n /= shape[axis];
  }
  return n == 0 ? std::optional(term) : std::nullopt;
}

}  // namespace headroom::schedule
