#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "codegen/operand_emitter.hpp"
#include "codegen/writer.hpp"
#include "ir/kernel.hpp"

namespace headroom::codegen {

using Coordinates = OperandEmitter::Coordinates;

Values joined(Values first, const Values& second);
/// `condition ? a : b`, for each value.
Values chosen(std::string_view condition, Values a, const Values& b);

/// One pack of a batch: where it is, and the values of each of its elements.
struct Pack {
  Coordinates at;
  std::vector<Values> elements;
};

/// Where the packs of a thread's batch are in its range. Spelled in signed arithmetic, which cannot
/// wrap, so that the compiler makes each distance a part of the instruction that uses it.
struct Places {
  std::string first;
  std::string apart = "step";
  /// How many of them are sure to be below `end`.
  std::size_t surely_inside = 0;

  [[nodiscard]] std::string of(std::size_t n) const;
  [[nodiscard]] std::string is_inside(std::size_t n) const;
};

/// The kernel that is being written, and the pieces that its skeleton is put together from.
/// `kept` is in scope throughout.
struct Frame {
  explicit Frame(const ir::Kernel& from);

  /// Those that run side by side in a reduction, if they can make one element of many. Their steps
  /// for that are written under names that end in their place here.
  [[nodiscard]] std::vector<const ir::Reduction*> parts() const;

  /// Calls a function that has been written under this name.
  Values call(std::string_view name, const ir::Function& function, Values arguments);
  /// `state = name(state, with)`.
  void update(std::string_view name, const Values& state, const Values& with);
  /// Calls it on all the elements, as a balanced tree.
  Values paired(std::string_view name, const ir::Function& pair, std::span<const Values> elements);
  void assign(const Values& variables, const Values& values);
  Values variables(std::span<const Dtype> types, const Values& first);
  /// A new state, before any element.
  Values empty_state(const ir::Reduction& reduction);
  /// The element that changes no state.
  static Values neutral_element(const ir::Reduction& reduction);

  /// Replaces each element's inputs by what the body gives for them.
  void compute(std::span<Pack> packs);
  void compute_together(std::vector<Values>& elements);
  /// Runs the body from `i` toward `end` by `step`, for as long as there are `batch` more packs.
  /// `i` counts over the `axes` after `outer`.
  void walk(int batch, const Coordinates& outer, std::size_t axes,
            const std::function<void(const std::vector<Pack>&)>& consume);
  /// Gives each group the next `span` packs of the kept axes, from `first` to `end`.
  void place_group();
  /// Walks those: whole batches while they last, then single packs.
  void walk_kept(const std::function<void(const Pack&)>& consume);
  /// Leaves how many of those elements the body puts in each bin, in the shared array `counts`.
  void count_kept(std::uint32_t bins);

  /// `step` threads, `apart` in number, share each kept element `k` of one `split`. Gives the
  /// thread its `rank` among those, its `slot` among the group's, and the range `first` to `end`.
  void place_thread(std::string_view group = "GROUP_ID");
  /// Declares `first` and `end` for a split of the row.
  void bound_split(std::string_view split);
  /// `count` packs of the thread's row, with no branch. Those outside it are safe to compute with.
  std::vector<Pack> load_batch(const Coordinates& kept_at, const Places& places, std::size_t count);

  /// At the start of the kernel: an array of each type, with an element for each thread.
  Values declare_mailboxes(std::span<const Dtype> types);
  /// For each `gap` from `first_gap`, doubling, while it is below `limit`: gives `meet` the values
  /// of the thread whose number differs by that bit.
  void butterfly(std::span<const Dtype> types, const Values& mailboxes, const Values& values,
                 std::string_view first_gap, std::string_view limit,
                 const std::function<void(const Values&)>& meet);
  /// A butterfly that pairs up a scan's `totals`. Pairing is commutative, so the threads agree on
  /// them. Each of the `prefixes` takes on the totals of the threads that come before `place`.
  void scan_across_threads(const Values& mailboxes, const Values& totals,
                           std::string_view first_gap, std::string_view limit,
                           std::string_view place, const std::vector<Values>& prefixes);

  const ir::Kernel& kernel;
  const ir::Skeleton& skeleton;
  /// Whether the body takes a whole pack.
  bool has_packed_body;
  bool has_pure_body;
  ir::Stages stages;
  Writer out;
  OperandEmitter operands;
};

// Each writes the statements of one `ir::Form`.
void write_map(Frame& frame);
void write_transposing_map(Frame& frame);
void write_row_map(Frame& frame);
void write_reduce(Frame& frame);
void write_scan(Frame& frame);
void write_relayed_scan(Frame& frame);
void write_tally(Frame& frame);
void write_partition(Frame& frame);
void write_row_sort(Frame& frame);
void write_count(Frame& frame, const Dialect& dialect);

}  // namespace headroom::codegen
