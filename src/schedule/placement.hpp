#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "graph/snapshot.hpp"
#include "schedule/budget.hpp"

namespace headroom::schedule {

/// Why a vertex is written to memory, if it is.
enum class Store : std::uint8_t {
  no,
  requested,
  reduction,
  scan,
  in_rows,      ///< A reduction that the kernel which needs it should do on the way.
  spelled_out,  ///< A reduction of so few terms that it is computed like any other formula.
  shared,       ///< It is costly, and several kernels need it.
  broadcast,    ///< It is costly, and each element is needed many times.
  loop_state,   ///< Each pass of the program's loop would compute it again.
  kernel_full,  ///< The kernel that needs it has no room for it.
  indexed,      ///< A kernel takes it whole.
  reshaped,     ///< Strides cannot express its reshaping, and its source is not in one buffer.
};

std::string_view describe(Store reason);

/// What may make a vertex fail, apart from its inputs. The outputs of one call share theirs.
const void* own_risk(const graph::Vertex& vertex);

/// Whether it will be on the device, and in one buffer.
bool is_at_hand(const graph::Vertex& stored);

struct Placement {
  Store store = Store::no;
  /// The longest chain of reductions under it.
  int level = 0;
  /// The weight of what would fuse into it, itself included.
  int weight = 0;
  /// The reductions that it is computed from, element for element, if it needs no other array.
  std::set<graph::VertexId> from_reductions;
  /// Whether it is to be stored after all, as a `broadcast`, if one of those is.
  bool counts_on_held_rows = false;
  /// For one that is `in_rows` and needed elsewhere too: the reduction whose kernel also stores it.
  std::optional<graph::VertexId> stored_with;
  /// Whatever under it may fail.
  std::set<const void*> risks;
};

/// Whether a reduction of such an array is over neighbouring axes, and a row map would hold them.
bool can_hold_rows(const Shape& shape, Dtype dtype, AxisSet reduced, const Budget& budget);

/// Decides, for each vertex, between storing it and computing it wherever it is needed. What could
/// be computed is stored only if it takes at most half of the spare bytes.
std::vector<Placement> place(const graph::Snapshot& graph, const Budget& budget);

}  // namespace headroom::schedule
