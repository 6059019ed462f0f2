#pragma once

#include <cstdint>
#include <optional>

#include "graph/snapshot.hpp"
#include "schedule/budget.hpp"

// A reduction of a few terms, such as the squared length of each point in space, can be *spelled
// out* as a formula of so many views. It then fuses with the work that follows.
namespace headroom::schedule {

/// Whether that suits the reduction itself, the device, and the memory that is to spare.
bool may_spell_out(const graph::Snapshot& graph, const graph::Vertex& reduction,
                   const Budget& budget);

/// An element behind each result of a reduction.
struct Term {
  Shape shape;
  graph::View view;
};

/// None if each result has no more than `n`.
std::optional<Term> nth_term(const Shape& shape, AxisSet reduced, std::int64_t n);

}  // namespace headroom::schedule
