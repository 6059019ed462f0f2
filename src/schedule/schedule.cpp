#include "schedule/schedule.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "schedule/placement.hpp"
#include "schedule/softmax_divisors.hpp"

namespace headroom::schedule {
namespace {

using graph::VertexId;

class Scheduler {
 public:
  Scheduler(const graph::Snapshot& graph, const Budget& budget)
      : graph_(graph),
        budget_(budget),
        placements_(place(graph, budget)),
        available_(placements_.size()),
        is_all_at_hand_(std::ranges::all_of(graph.vertices, [](const graph::Vertex& vertex) {
          return !vertex.storage || is_at_hand(vertex);
        })) {
    for (VertexId id = 0; id < placements_.size(); ++id) {
      available_[id] = graph.vertices[id].storage != nullptr;
      if (is_goal(id)) goals_.push_back(id);
    }
    // Within a level maps go first, so that reductions can read what they stored.
    std::ranges::sort(goals_, std::less{}, [&](VertexId id) {
      return std::tuple(placements_[id].level, placements_[id].store, id);
    });
  }

  std::vector<Stage> run() && {
    for (const VertexId goal : goals_) store(goal);
    return std::move(stages_);
  }

 private:
  [[nodiscard]] bool is_goal(VertexId id) const {
    const Store store = placements_[id].store;
    return store == Store::requested || store == Store::reduction || store == Store::scan;
  }

  /// Adds the stage that stores a vertex, after the stages for whatever stands in its way.
  void store(VertexId goal) {
    std::vector<VertexId> wanted{goal};
    while (!wanted.empty()) {
      const VertexId next = wanted.back();
      if (available_[next]) {
        wanted.pop_back();
        continue;
      }
      auto outcome = fuse({graph_, placements_, available_, budget_}, with_siblings(next));
      if (const auto* obstacle = std::get_if<Obstacle>(&outcome)) {
        placements_[obstacle->vertex].store = obstacle->reason;
        wanted.push_back(obstacle->vertex);
        continue;
      }
      auto& fused = std::get<Fused>(outcome);
      for (const Argument& output : fused.outputs) available_[output.vertex] = true;
      stages_.push_back({std::move(fused), placements_[next].store});
    }
  }

  /// The CPU searches, or summarises, several times faster with no other reduction beside it. That
  /// is worth another pass over values that are cheap.
  [[nodiscard]] bool is_best_alone(VertexId id) const {
    const auto* reduce = graph_.vertices[id].node->as<graph::Reduce>();
    if (!budget_.capacity.runs_tiles || !is_all_at_hand_ || reduce == nullptr) return false;
    const ir::Reduction& reduction = *reduce->reduction;
    const int heaviest = reduction.element ? 256 : 64;
    return (reduction.element || reduction.search) && placements_[id].weight <= heaviest;
  }

  /// Goals of one kind and level cannot depend on each other's storage, so those over one space
  /// can share a kernel, and with it their common work and their reads. They would share a
  /// failure too, so they must run the same risks.
  [[nodiscard]] std::vector<VertexId> with_siblings(VertexId first) const {
    constexpr std::size_t most = 64;
    std::vector<VertexId> group{first};
    if (!is_goal(first) || placements_[first].store == Store::scan) return group;
    const Placement& own = placements_[first];
    for (VertexId held = 0; held < first; ++held) {
      if (placements_[held].stored_with == first && !available_[held] &&
          placements_[held].risks == own.risks)
        group.push_back(held);
    }
    if (is_best_alone(first)) return group;
    for (auto other = goals_.begin(); other != goals_.end() && group.size() < most; ++other) {
      const Placement& theirs = placements_[*other];
      if (*other != first && !available_[*other] && theirs.store == own.store &&
          theirs.level == own.level && theirs.risks == own.risks &&
          space_of(graph_, *other) == space_of(graph_, first) && !is_best_alone(*other)) {
        group.push_back(*other);
      }
    }
    return group;
  }

  const graph::Snapshot& graph_;
  const Budget& budget_;
  std::vector<Placement> placements_;
  std::vector<bool> available_;
  bool is_all_at_hand_;
  std::vector<VertexId> goals_;
  std::vector<Stage> stages_;
};

}  // namespace

std::vector<Stage> make_stages(const graph::Snapshot& graph, const Budget& budget) {
  graph::Snapshot rewritten = with_early_softmax_divisors(graph, budget);
  const std::vector<Repeat> repeats = merge_repeated_reductions(rewritten);
  std::vector<Stage> stages = Scheduler(rewritten, budget).run();
  for (Stage& stage : stages) {
    std::ranges::copy_if(repeats, std::back_inserter(stage.repeats), [&](Repeat repeat) {
      return std::ranges::count(stage.fused.outputs, repeat.original, &Argument::vertex) > 0;
    });
  }
  return stages;
}

}  // namespace headroom::schedule
