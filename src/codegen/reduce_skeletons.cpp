#include <algorithm>

#include "codegen/frame.hpp"

namespace headroom::codegen {
namespace {

/// Of elements that are each a value and its position.
Values first_best(Frame& frame, const ir::Reduction& reduction,
                  const std::vector<Values>& elements) {
  std::vector<Values> values(elements.size());
  std::ranges::transform(elements, values.begin(), [](const Values& x) { return Values{x[0]}; });
  const Values best = frame.paired("better", reduction.search.value().better, values);
  const Values position = frame.variables(std::span(reduction.state_types()).last(1),
                                          {Frame::neutral_element(reduction).back()});
  for (const Values& element : elements) frame.update("earlier", position, joined(best, element));
  return joined(best, position);
}

void accumulate(Frame& frame, const ir::Reduction& reduction, const std::vector<Pack>& packs,
                const std::vector<Values>& states) {
  // Outputs that overlap are merely found twice.
  const std::size_t counted_before = frame.skeleton.runs_along_kept ? 0 : frame.skeleton.overlap;
  for (std::size_t state = 0; state < states.size(); ++state) {
    std::vector<Values> elements;
    for (const Pack& pack : packs) {
      for (std::size_t lane = state; lane < pack.elements.size(); lane += states.size()) {
        elements.push_back(lane < counted_before
                               ? chosen(frame.operands.is_last_pack(pack.at),
                                        Frame::neutral_element(reduction), pack.elements[lane])
                               : pack.elements[lane]);
      }
    }
    if (reduction.search && elements.size() > 1) {
      elements = {first_best(frame, reduction, elements)};
    } else if (reduction.pair) {
      elements = {frame.paired("pair", *reduction.pair, elements)};
    }
    for (const Values& element : elements) frame.update("accumulate", states[state], element);
  }
}

/// How many packs of a ragged end are taken at a time, so that their loads overlap too. A row
/// of one round is all end.
std::size_t ragged_batch(const ir::Skeleton& skeleton) {
  if (skeleton.is_one_round) return skeleton.batch;
  return std::min<std::size_t>(skeleton.batch, skeleton.pack > 4 ? 1 : skeleton.pack > 1 ? 2 : 4);
}

void accumulate_the_rest(Frame& frame, const ir::Reduction& reduction, const Coordinates& kept_at,
                         const std::vector<Values>& states) {
  const std::size_t count = ragged_batch(frame.skeleton);
  const Places places{"i", "step", frame.skeleton.is_one_round ? count - 1 : 1};
  if (frame.skeleton.is_one_round) {
    frame.out.open("/* the one round */");
  } else {
    frame.out.verbatim("#pragma unroll 1\n");
    frame.out.open("for (; i < end; i += {} * step)", count);
  }
  std::vector<Pack> packs = frame.load_batch(kept_at, places, count);
  frame.compute(packs);
  for (std::size_t n = places.surely_inside; n < count; ++n) {
    for (Values& element : packs[n].elements)
      element = chosen(places.is_inside(n), element, Frame::neutral_element(reduction));
  }
  accumulate(frame, reduction, packs, states);
  frame.out.close();
}

}  // namespace

// Each of the threads that share an output folds its part of one split, and then they combine.
void write_reduce(Frame& frame) {
  const ir::Reduction& reduction = frame.stages.reduction.value();
  const ir::Skeleton& skeleton = frame.skeleton;
  Writer& out = frame.out;
  const Values mailboxes = frame.declare_mailboxes(reduction.state_types());
  frame.place_thread();
  frame.operands.apply_offsets();
  const Coordinates kept_at = frame.operands.unravel({}, skeleton.kept_rank, "k");

  std::vector<Values> states(skeleton.runs_along_kept ? skeleton.pack : 1);
  for (Values& state : states) state = frame.empty_state(reduction);
  out.open("if (k < kept)");
  out.line("Count i = first + rank;");
  if (skeleton.batch > ragged_batch(skeleton)) {
    frame.walk(skeleton.batch, kept_at, skeleton.reduced_rank, [&](const std::vector<Pack>& packs) {
      accumulate(frame, reduction, packs, states);
    });
  }
  accumulate_the_rest(frame, reduction, kept_at, states);
  out.close();

  for (const Values& state : states) {
    frame.butterfly(reduction.state_types(), mailboxes, state, "apart", "apart * step",
                    [&](const Values& theirs) { frame.update("combine", state, theirs); });
  }
  out.open("if (k < kept && rank == 0)");
  for (Values& state : states) state = frame.call("finish", reduction.finish, state);
  frame.operands.store(kept_at, states);
  out.close();
}

}  // namespace headroom::codegen
