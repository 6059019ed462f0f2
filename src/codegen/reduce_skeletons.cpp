#include <algorithm>

#include "codegen/frame.hpp"

namespace headroom::codegen {
namespace {

/// Of each element, `count` values from `first` on.
std::vector<Values> part_of(std::vector<Values> elements, std::size_t first, std::size_t count) {
  for (Values& element : elements) {
    element.resize(first + count);
    element.erase(element.begin(), element.end() - count);
  }
  return elements;
}

Values searched(Frame& frame, const ir::Reduction::Search& search, const std::string& suffix,
                std::vector<Values> elements) {
  const Values best = frame.paired("better" + suffix, search.better, part_of(elements, 0, 1));
  for (Values& element : elements)
    element = frame.call("weigh" + suffix, search.weigh, joined(best, element));
  return joined(best, frame.paired("settle" + suffix, search.settle, elements));
}

/// One element that stands for them all.
Values gathered(Frame& frame, const std::vector<Values>& elements) {
  Values all;
  for (std::size_t i = 0; const ir::Reduction* part : frame.parts()) {
    const std::string suffix = std::to_string(i++);
    const std::vector<Values> own = part_of(elements, all.size(), part->element_count());
    all = joined(all, part->search ? searched(frame, *part->search, suffix, own)
                                   : frame.paired("pair" + suffix, part->pair.value(), own));
  }
  return all;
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
    if (reduction.pair && elements.size() > 1) elements = {gathered(frame, elements)};
    for (const Values& element : elements) frame.update("accumulate", states[state], element);
  }
}

/// One for each output of a pack.
std::vector<Values> empty_states(Frame& frame, const ir::Reduction& reduction) {
  std::vector<Values> states(frame.skeleton.runs_along_kept ? frame.skeleton.pack : 1);
  for (Values& state : states) state = frame.empty_state(reduction);
  return states;
}

/// For packs as they are loaded, of which some may be past the end.
void accumulate_ragged(Frame& frame, const ir::Reduction& reduction, std::vector<Pack> packs,
                       const Places& places, const std::vector<Values>& states) {
  frame.compute(packs);
  for (std::size_t n = places.surely_inside; n < packs.size(); ++n) {
    for (Values& element : packs[n].elements)
      element = chosen(places.is_inside(n), element, Frame::neutral_element(reduction));
  }
  accumulate(frame, reduction, packs, states);
}

/// A thread's output, or pack of them.
struct Row {
  std::string number;
  Coordinates at;
};

void combine_threads(Frame& frame, const ir::Reduction& reduction, const Values& mailboxes,
                     const std::vector<Values>& states) {
  const auto combine = [&](const Values& state) {
    frame.butterfly(reduction.state_types(), mailboxes, state, "apart", "apart * step",
                    [&](const Values& theirs) { frame.update("combine", state, theirs); });
  };
  if (states.size() == 1 || !frame.kernel.has_large_state() || frame.skeleton.sharing == 1)
    return void(std::ranges::for_each(states, combine));
  // They take turns in the first place, so that the code is compiled once.
  frame.out.verbatim("#pragma unroll 1\n");
  frame.out.open("for (u32 turn = 0; turn < {}; ++turn)", states.size());
  const Values first = frame.variables(reduction.state_types(), states.front());
  combine(first);
  for (std::size_t i = 0; i < states.size(); ++i)
    frame.assign(states[i], i + 1 < states.size() ? states[i + 1] : first);
  frame.out.close();
}

void combine_and_store(Frame& frame, const ir::Reduction& reduction, const Values& mailboxes,
                       const Row& row, std::vector<Values> states) {
  combine_threads(frame, reduction, mailboxes, states);
  frame.out.open("if ({} < kept && rank == 0)", row.number);
  for (Values& state : states) state = frame.call("finish", reduction.finish, state);
  frame.operands.store(row.at, states);
  frame.out.close();
}

/// How many packs of a ragged end are taken at a time, so that their loads overlap too.
std::size_t ragged_batch(const Frame& frame) {
  const ir::Skeleton& skeleton = frame.skeleton;
  const bool is_much_code = skeleton.pack > (frame.kernel.has_large_state() ? 1 : 4);
  return std::min<std::size_t>(skeleton.batch, is_much_code ? 1 : skeleton.pack > 1 ? 2 : 4);
}

void reduce_long_row(Frame& frame, const ir::Reduction& reduction, const Values& mailboxes) {
  const ir::Skeleton& skeleton = frame.skeleton;
  Writer& out = frame.out;
  const Row row{"k", frame.operands.unravel({}, skeleton.kept_rank, "k")};
  const std::vector<Values> states = empty_states(frame, reduction);
  const std::size_t few = ragged_batch(frame);
  out.open("if (k < kept)");
  out.line("Count i = first + rank;");
  if (skeleton.batch > few) {
    frame.walk(skeleton.batch, row.at, skeleton.reduced_rank, [&](const std::vector<Pack>& packs) {
      accumulate(frame, reduction, packs, states);
    });
  }
  out.verbatim("#pragma unroll 1\n");
  out.open("for (; i < end; i += {} * step)", few);
  const Places places{"i", "step", 1};
  accumulate_ragged(frame, reduction, frame.load_batch(row.at, places, few), places, states);
  out.close();
  out.close();
  combine_and_store(frame, reduction, mailboxes, row, states);
}

/// Loads all the thread's rows before it folds any. They are a whole launch's threads apart.
void reduce_short_rows(Frame& frame, const ir::Reduction& reduction, const Values& mailboxes) {
  const ir::Skeleton& skeleton = frame.skeleton;
  const Places places{"rank", "step", skeleton.batch - 1U};
  frame.out.line("const Count launched = ((kept - 1) / ({} * width) + 1) * width;",
                 skeleton.rows_per_thread);
  std::vector<Row> rows(skeleton.rows_per_thread);
  std::vector<std::vector<Pack>> packs(rows.size());
  for (std::size_t n = 0; n < rows.size(); ++n) {
    rows[n].number = fmt::format("(k + {} * launched)", n);
    rows[n].at = frame.operands.unravel({}, skeleton.kept_rank,
                                        fmt::format("{0} < kept ? {0} : kept - 1", rows[n].number));
    packs[n] = frame.load_batch(rows[n].at, places, skeleton.batch);
  }
  for (std::size_t n = 0; n < rows.size(); ++n) {
    const std::vector<Values> states = empty_states(frame, reduction);
    accumulate_ragged(frame, reduction, packs[n], places, states);
    combine_and_store(frame, reduction, mailboxes, rows[n], states);
  }
}

}  // namespace

// Each of the threads that share an output folds its part of one split, and then they combine.
void write_reduce(Frame& frame) {
  const ir::Reduction& reduction = frame.stages.reduction.value();
  const Values mailboxes = frame.declare_mailboxes(reduction.state_types());
  frame.place_thread();
  frame.operands.apply_offsets();
  const auto reduce = frame.skeleton.rows_per_thread > 0 ? reduce_short_rows : reduce_long_row;
  reduce(frame, reduction, mailboxes);
}

}  // namespace headroom::codegen
