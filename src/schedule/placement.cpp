#include "schedule/placement.hpp"

#include <algorithm>
#include <limits>

#include "base/bytes.hpp"
#include "schedule/few_terms.hpp"
#include "schedule/fusion.hpp"
#include "schedule/geometry.hpp"

namespace headroom::schedule {
namespace {

using graph::Edge;
using graph::Vertex;
using graph::VertexId;

/// About the arithmetic that costs as much as writing an element and reading it back.
constexpr int costly = 128;

/// The kernels that would compute a vertex if it were not stored.
struct Demand {
  int first_level = std::numeric_limits<int>::max();
  int last_level = -1;
  bool from_a_map = false;
  std::int64_t most_elements = 0;
  int least_times_fused = std::numeric_limits<int>::max();
  /// Whether all of them run over `most_elements`, and could hold their rows.
  bool holds_rows = true;
  /// Any of them that is a reduction which could hold its rows.
  std::optional<VertexId> row_reduction = std::nullopt;
  /// Whether the vertex's own user takes it whole. It must be stored, so the others may read it.
  bool is_indexed = false;
  bool from_a_scan = false;

  void merge(const Demand& other) {
    first_level = std::min(first_level, other.first_level);
    last_level = std::max(last_level, other.last_level);
    from_a_map = from_a_map || other.from_a_map;
    from_a_scan = from_a_scan || other.from_a_scan;
    holds_rows = holds_rows && other.holds_rows &&
                 (most_elements == 0 || most_elements == other.most_elements);
    if (!row_reduction) row_reduction = other.row_reduction;
    most_elements = std::max(most_elements, other.most_elements);
    least_times_fused = std::min(least_times_fused, other.least_times_fused);
  }
};

std::set<VertexId> reductions_behind(const graph::Snapshot& graph,
                                     const std::vector<Placement>& placements,
                                     const Vertex& vertex) {
  std::set<VertexId> all;
  for (const Edge& edge : vertex.inputs) {
    if (edge.is_number()) continue;
    const Placement& input = placements[edge.from];
    const std::set<VertexId> own =
        input.store == Store::reduction ? std::set{edge.from} : input.from_reductions;
    if (own.empty() || graph.vertices[edge.from].node->size() != vertex.node->size()) return {};
    all.insert(own.begin(), own.end());
  }
  return all;
}

std::vector<Placement> measure(const graph::Snapshot& graph) {
  std::vector<Placement> placements(graph.vertices.size());
  for (VertexId id = 0; id < placements.size(); ++id) {
    const Vertex& vertex = graph.vertices[id];
    Placement& own = placements[id];
    if (const void* risk = own_risk(vertex)) own.risks.insert(risk);
    if (vertex.storage) continue;
    if (const auto* reduce = vertex.node->as<graph::Reduce>())
      own.store = reduce->is_running ? Store::scan : Store::reduction;
    if (vertex.node->as<graph::Apply>() != nullptr) own.weight = vertex.node->weight();
    for (const Edge& edge : vertex.inputs) {
      if (edge.is_number()) continue;
      const Placement& input = placements[edge.from];
      own.risks.insert(input.risks.begin(), input.risks.end());
      const bool is_barrier = input.store != Store::no;
      own.level = std::max(own.level, input.level + (is_barrier ? 1 : 0));
      if (!is_barrier) own.weight = std::min(own.weight + input.weight, 1 << 20);
    }
    if (own.store == Store::no) own.from_reductions = reductions_behind(graph, placements, vertex);
  }
  return placements;
}

/// In large work even the division of a mean is worth a launch, and so are a few passes on the CPU.
int least_broadcast_weight(const Placement& own, const Demand& demand, const Budget& budget) {
  const bool is_felt = budget.capacity.runs_tiles || !own.from_reductions.empty();
  return is_felt && budget.granularity.is_large(demand.most_elements) ? costly / 16 : costly / 8;
}

Store reason_to_store(const Vertex& vertex, const Placement& own, const Demand& demand,
                      const Budget& budget, std::uint64_t affordable_bytes) {
  const graph::Node& node = *vertex.node;
  const int weight = own.weight;
  const auto* apply = node.as<graph::Apply>();
  if (apply == nullptr) return Store::no;
  if (weight >= costly && demand.from_a_map && demand.first_level != demand.last_level &&
      node.size() <= demand.most_elements) {
    return Store::shared;
  }
  // A scan computes its terms twice, and storing costs little while they fit in a cache.
  if (weight >= costly / 4 && demand.from_a_scan && demand.first_level != demand.last_level &&
      node.size() >= 1 << 16 && node.bytes() <= 8 * mib) {
    return Store::shared;
  }
  // A check would keep the CPU from moving a `take`'s rows whole, however short they are.
  const bool hinders = budget.capacity.runs_tiles && !apply->function->checks.empty();
  const int least_reads = hinders && node.bytes() <= affordable_bytes ? 2 : 8;
  // A GPU computes a lone value again for each pack sooner than it starts another launch.
  const bool is_lone = !budget.capacity.runs_tiles && node.size() == 1;
  if (weight >= least_broadcast_weight(own, demand, budget) &&
      demand.most_elements / least_reads >= node.size() &&
      demand.most_elements >= std::max(1 << 16, is_lone ? (1 << 28) / weight : 0)) {
    return Store::broadcast;
  }
  // In `x = f(x); print(sum(x))` the old `x` is lazy, out of the user's hands, and under newer
  // work.
  const bool superseded = !vertex.is_held && demand.least_times_fused < node.times_fused();
  if (superseded && node.times_fused() >= (weight >= costly ? 1 : 2) &&
      node.bytes() <= affordable_bytes) {
    return Store::loop_state;
  }
  return Store::no;
}

bool is_best_spelled_out(const graph::Snapshot& graph, const Vertex& vertex, const Placement& own,
                         const Demand& demand, const Budget& budget) {
  const bool is_needed_once = vertex.is_doomed && demand.most_elements == vertex.node->size() &&
                              !demand.is_indexed && !demand.from_a_scan &&
                              demand.first_level == demand.last_level;
  return is_needed_once && own.weight <= costly / 2 && may_spell_out(graph, vertex, budget);
}

/// Rows cannot be cut between buffers, or computed in part for a reader. So a map holds them only
/// if it is sure to run whole; and only if they lie along memory, or it would gain nothing.
bool suits_row_maps(const graph::Snapshot& graph, const Budget& budget) {
  const runtime::Granularity& granularity = budget.granularity;
  const auto suits = [&](const Vertex& vertex) {
    const graph::Node& node = *vertex.node;
    if (vertex.storage) return is_at_hand(vertex);
    const auto* reindex = node.as<graph::Reindex>();
    if (reindex != nullptr && !node.shape().empty() && std::abs(reindex->view.strides.back()) > 1)
      return false;
    return node.bytes() <= std::min(budget.spare_bytes / 4, granularity.segment_bytes) &&
           node.size() <= granularity.window_elements;
  };
  return std::ranges::all_of(graph.vertices, suits);
}

bool reduces_short_rows(const graph::Snapshot& graph, const Vertex& vertex, const Budget& budget) {
  const graph::Node& source = *graph.vertices[vertex.inputs[0].from].node;
  const auto [reduction, axes, is_running] = *vertex.node->as<graph::Reduce>();
  return reduction->element_count() <= ir::RowBoard::values &&
         can_hold_rows(source.shape(), source.dtype(), axes, budget);
}

/// What the kernel that stores a vertex asks of its inputs.
Demand demand_to_store(const graph::Snapshot& graph, VertexId id, const Placement& own,
                       const Budget& budget) {
  const Vertex& vertex = graph.vertices[id];
  const bool is_map = vertex.node->as<graph::Reduce>() == nullptr;
  const graph::Node& space = is_map ? *vertex.node : *graph.vertices[vertex.inputs[0].from].node;
  Demand demand{own.level, own.level, is_map, space.size()};
  demand.from_a_scan = own.store == Store::scan;
  demand.holds_rows =
      own.weight <= costly &&
      (is_map || (own.store == Store::reduction && reduces_short_rows(graph, vertex, budget)));
  if (demand.holds_rows && !is_map) demand.row_reduction = id;
  return demand;
}

/// Whether the kernels that need a reduction should do it on the way: all of them, or else the
/// first, which then stores it for the others.
bool will_be_held(const graph::Snapshot& graph, const std::vector<Placement>& placements,
                  VertexId reduction, const Demand& demand, const Budget& budget) {
  const Vertex& vertex = graph.vertices[reduction];
  const std::optional<VertexId> first = demand.row_reduction;
  const bool is_held_first = first && placements[*first].level == demand.first_level &&
                             space_of(graph, *first) == space_of(graph, reduction);
  return (demand.holds_rows || is_held_first) &&
         demand.most_elements == graph.vertices[vertex.inputs[0].from].node->size() &&
         placements[reduction].weight <= costly &&
         std::ranges::count(graph.roots, reduction) == 0 &&
         reduces_short_rows(graph, vertex, budget) && suits_row_maps(graph, budget);
}

void pass_down(const Demand& demand, const Vertex& vertex, std::vector<Demand>& demands) {
  const auto* apply = vertex.node->as<graph::Apply>();
  for (std::size_t i = 0; i < vertex.inputs.size(); ++i) {
    if (vertex.inputs[i].is_number()) continue;
    Demand& below = demands[vertex.inputs[i].from];
    below.merge(demand);
    below.is_indexed = below.is_indexed || (apply != nullptr && apply->function->is_buffer(i));
  }
}

/// In bytes. An array that exists only as a formula may be far larger than memory.
std::uint64_t largest_affordable(const graph::Snapshot& graph) {
  std::uint64_t bytes = 64 * mib;
  for (const Vertex& vertex : graph.vertices) {
    if (vertex.storage && vertex.storage->is_resident())
      bytes = std::max(bytes, vertex.storage->bytes());
  }
  return bytes;
}

}  // namespace

const void* own_risk(const Vertex& vertex) {
  if (vertex.storage) {
    const runtime::VerdictRef& verdict = vertex.storage->verdict();
    return verdict && !verdict->is_known_good() ? verdict.get() : nullptr;
  }
  const auto* apply = vertex.node->as<graph::Apply>();
  if (apply == nullptr || apply->function->checks.empty()) return nullptr;
  return apply->siblings ? static_cast<const void*>(apply->siblings.get()) : vertex.node.get();
}

bool is_at_hand(const Vertex& stored) {
  // A recording's arrays are all resident by the time that it runs.
  return (stored.node->recording() != 0 || stored.storage->is_resident()) &&
         stored.storage->segment_count() == 1;
}

std::string_view describe(Store reason) {
  switch (reason) {
    case Store::shared: return "costly, and needed by several kernels";
    case Store::broadcast: return "costly, and broadcast";
    case Store::loop_state: return "recomputed by each pass of a loop";
    case Store::kernel_full: return "too much for one kernel";
    case Store::indexed: return "indexed by a kernel";
    case Store::reshaped: return "reshaped across its strides";
    case Store::reduction: return "a reduction";
    case Store::scan: return "a scan";
    default: return "requested";
  }
}

bool can_hold_rows(const Shape& shape, Dtype dtype, AxisSet reduced, const Budget& budget) {
  if (element_count(shape) < budget.granularity.unrolled_elements) return false;
  const std::optional<Slabs> slabs = slabs_of(shape, reduced);
  if (!slabs || slabs->height <= 1) return false;
  return slabs->height <= (slabs->width > 1
                               ? tallest_held_column(*slabs, itemsize(dtype), budget)
                               : longest_held_row(slabs->count, itemsize(dtype), budget));
}

std::vector<Placement> place(const graph::Snapshot& graph, const Budget& budget) {
  std::vector<Placement> placements = measure(graph);
  for (const VertexId root : graph.roots) {
    if (!graph.vertices[root].storage && placements[root].store == Store::no) {
      placements[root].store = Store::requested;
    }
  }
  const std::uint64_t affordable_bytes = largest_affordable(graph);

  std::vector<Demand> demands(placements.size());
  for (auto id = static_cast<VertexId>(placements.size()); id-- > 0;) {
    const Vertex& vertex = graph.vertices[id];
    if (vertex.storage) continue;
    Placement& own = placements[id];
    Demand demand = demands[id];
    // A rewrite has left it unused.
    if (own.store == Store::no && demand.most_elements == 0) continue;
    if (own.store == Store::no && demand.is_indexed) own.store = Store::indexed;
    if (own.store == Store::no && vertex.node->bytes() <= budget.spare_bytes / 2)
      own.store = reason_to_store(vertex, own, demand, budget, affordable_bytes);
    const auto is_held = [&](VertexId reduction) {
      return will_be_held(graph, placements, reduction, demand, budget);
    };
    // Storing a row's result would cost a pass over the rows.
    own.counts_on_held_rows = own.store == Store::broadcast && !own.from_reductions.empty() &&
                              std::ranges::all_of(own.from_reductions, is_held);
    if (own.counts_on_held_rows) own.store = Store::no;
    if (own.store == Store::reduction && is_best_spelled_out(graph, vertex, own, demand, budget)) {
      own.store = Store::spelled_out;
    } else if (own.store == Store::reduction && is_held(id)) {
      own.store = Store::in_rows;
      if (!demand.holds_rows) own.stored_with = demand.row_reduction;
    } else if (own.store != Store::no) {
      demand = demand_to_store(graph, id, own, budget);
    }
    demand.least_times_fused = vertex.node->times_fused();
    pass_down(demand, vertex, demands);
  }
  return placements;
}

}  // namespace headroom::schedule
