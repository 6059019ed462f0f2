#include "schedule/tiling.hpp"

#include <algorithm>
#include <iterator>
#include <limits>
#include <utility>

#include "base/bytes.hpp"
#include "base/fail.hpp"

namespace headroom::schedule {
namespace {

/// Starting a run takes about as long as moving this many bytes.
constexpr std::size_t run_overhead = 4 * kib;

/// A guess at computing a byte against copying it, high enough that none is computed twice lightly.
constexpr double computing_effort = 64;
constexpr std::size_t computed_run_overhead = 256 * kib;

constexpr std::int64_t least_partials = 64;

/// Long lengths stay multiples of the widest pack.
std::int64_t halved(std::int64_t length) {
  const std::int64_t granule = length >= 64 ? 16 : 1;
  return ceil_div(length, 2 * granule) * granule;
}

}  // namespace

Tiling::Tiling(const Fused& fused, const Budget& budget, const TileLimits& limits, Window box)
    : fused_(fused),
      budget_(budget),
      limits_(limits),
      box_(std::move(box)),
      scratch_{.soloists = limits.soloists},
      halos_(find_halos()),
      shape_(choose_shape()) {
  const std::uint64_t state = partial_bytes(fused);
  if (state == 0) return;
  // As many as a full tile would like, if it were all there was, and then the carry.
  Window alone = box_;
  alone.shape = shape_;
  const std::int64_t least = least_partials * scratch_.least_rows();
  scratch_.most_partials = std::max(least, static_cast<std::int64_t>(limits.most_bytes / state));
  const auto wanted = limits.soloists > 0
                          ? 0
                          : ceil_div(make_tile(std::move(alone), 0).in_turn.scratch_bytes, state);
  scratch_.most_partials =
      std::max(least, static_cast<std::int64_t>(wanted) + carried_states(shape_));
}

std::int64_t Tiling::count() const {
  std::int64_t tiles = 1;
  for (std::size_t axis = 0; axis < shape_.size(); ++axis)
    tiles *= ceil_div(box_.shape[axis], shape_[axis]);
  return tiles;
}

Tile Tiling::tile(std::int64_t number, int soloist) const {
  Window window = box_;
  for (std::size_t axis = shape_.size(); axis-- > 0;) {
    const std::int64_t along = ceil_div(box_.shape[axis], shape_[axis]);
    const std::int64_t start = number % along * shape_[axis];
    window.narrow(axis, start, std::min(shape_[axis], box_.shape[axis] - start));
    number /= along;
  }
  Tile made = make_tile(std::move(window), soloist);
  // A ragged tile is lowered afresh, perhaps in another form, and must not overrun the buffer.
  if (made.in_turn.scratch_bytes > scratch_bytes())
    fail("internal error: a tile needs {} bytes of scratch memory, and has {}",
         made.in_turn.scratch_bytes, scratch_bytes());
  return made;
}

Tile Tiling::make_tile(Window window, int soloist) const {
  Tile tile;
  for (Access& access : window.accesses) {
    if (!limits_.is_staged(access.slot)) continue;
    const auto [runs, view] = staged(window.shape, access);
    const bool is_input = !fused_.is_output(access.slot);
    if (is_input ? !is_follower(access) : window.ends || fused_.form() == ir::Form::scan)
      (is_input ? tile.before : tile.after).push_back({access.slot, runs});
    access.view = view;
    access.slot = halos_[access.slot].leader;
    access.segment_elements = std::numeric_limits<std::int64_t>::max();
  }
  Scratch scratch = scratch_;
  scratch.soloist = soloist;
  tile.in_turn = lower(fused_, budget_, std::move(window), scratch);
  std::vector<runtime::Command>& commands = tile.in_turn.commands;
  const bool is_all_in_turn =
      fused_.form() == ir::Form::scan ||
      (fused_.form() == ir::Form::row_map && tile.in_turn.scratch_bytes > 0);
  const auto first_in_turn = std::ranges::find_if(commands, [&](const runtime::Command& command) {
    const ir::Skeleton& skeleton = command.kernel.skeleton;
    return is_all_in_turn || skeleton.reads_states ||
           (skeleton.writes_states && scratch.soloists == 0);
  });
  std::move(commands.begin(), first_in_turn, std::back_inserter(tile.free.commands));
  commands.erase(commands.begin(), first_in_turn);
  return tile;
}

std::uint64_t Tiling::staging_bytes(runtime::Slot slot) const {
  if (!limits_.is_staged(slot) || halos_[slot].leader != slot) return 0;
  return staged(shape_, *std::ranges::find(box_.accesses, slot, &Access::slot)).runs.bytes();
}

std::uint64_t Tiling::scratch_bytes() const {
  constexpr std::int64_t alignment = 16;
  return ceil_div(scratch_.most_partials, alignment) * alignment * partial_bytes(fused_);
}

Shape Tiling::choose_shape() const {
  for (Candidate now = appraise(box_.shape);;) {
    const bool fits = now.bytes <= limits_.most_bytes &&
                      element_count(now.shape) <= budget_.granularity.tile_elements;
    if (fits && now.bytes <= limits_.ideal_bytes) return now.shape;
    const std::optional<Candidate> half = best_half(now.shape);
    if (!half || (fits && half->cost > 1.05 * now.cost)) return now.shape;
    now = *half;
  }
}

bool Tiling::may_cut(const Shape& shape, std::size_t axis) const {
  if (axis >= box_.kept_rank && fused_.form() == ir::Form::row_map) return false;
  for (std::size_t earlier = box_.kept_rank; box_.is_ordered && earlier < axis; ++earlier) {
    if (shape[earlier] > 1) return false;
  }
  if (!limits_.in_order) return true;
  // Any axis that is outside this one in the output must be down to 1, and be counted first.
  const Indices& strides = box_.accesses.back().view.strides;
  for (std::size_t other = 0; strides[axis] != 0 && other < shape.size(); ++other) {
    if (strides[other] > strides[axis] && (other < axis ? shape : box_.shape)[other] > 1)
      return false;
  }
  return true;
}

std::optional<Tiling::Candidate> Tiling::best_half(const Shape& shape) const {
  std::optional<Candidate> best;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1 || !may_cut(shape, axis)) continue;
    Shape half = shape;
    half[axis] = halved(shape[axis]);
    const Candidate candidate = appraise(half);
    if (!best || candidate.cost < best->cost) best = candidate;
  }
  return best;
}

/// Arrays on the device take no staging, but they too are best walked in long runs.
Tiling::Candidate Tiling::appraise(const Shape& shape) const {
  std::uint64_t bytes = carried_states(shape) * partial_bytes(fused_);
  auto cost = static_cast<double>(bytes);
  for (const Access& access : box_.accesses) {
    if (access.segment_elements == 0 || is_follower(access)) continue;
    const Runs runs = staged(shape, access).runs;
    if (limits_.is_staged(access.slot)) bytes += runs.bytes();
    const bool is_computed = limits_.supplies[access.slot] == Supply::computed;
    cost += (is_computed ? computing_effort : 1) * static_cast<double>(element_count(runs.counts)) *
            static_cast<double>(runs.first.bytes +
                                (is_computed ? computed_run_overhead : run_overhead));
  }
  return {shape, bytes, cost / static_cast<double>(element_count(shape))};
}

/// A tile with only part of what its outputs reduce needs their totals so far, and its own.
std::int64_t Tiling::carried_states(const Shape& shape) const {
  const std::int64_t kept = element_count(std::span(shape.begin(), box_.kept_rank));
  return element_count(shape) / kept < box_.reduced_count() ? scratch_.least_rows() * kept : 0;
}

/// Reading each view of a stencil apart would move, or compute, the same elements many times.
std::vector<Tiling::Halo> Tiling::find_halos() const {
  std::vector<Halo> halos(limits_.supplies.size());
  std::vector<const Access*> inputs;
  for (const Access& access : box_.accesses) {
    halos[access.slot].leader = access.slot;
    if (limits_.is_staged(access.slot) && !fused_.is_output(access.slot) &&
        box_.shape.size() < max_ndim)
      inputs.push_back(&access);
  }
  std::ranges::sort(inputs, std::less{}, [](const Access* access) { return access->view.offset; });
  for (const Access* access : inputs) {
    const auto leads_it = [&](const Access* other) {
      const std::uint64_t apart =
          (access->view.offset - other->view.offset) * itemsize(fused_.operand(other->slot).type);
      return halos[other->slot].leader == other->slot && apart <= limits_.most_bytes / 8 &&
             fused_.arguments[other->slot].vertex == fused_.arguments[access->slot].vertex &&
             other->view.strides == access->view.strides;
    };
    const Access* leader = *std::ranges::find_if(inputs, leads_it);
    halos[access->slot].leader = leader->slot;
    halos[access->slot].ahead = halos[leader->slot].width =
        access->view.offset - leader->view.offset;
  }
  return halos;
}

Staged Tiling::staged(Shape shape, const Access& access) const {
  const Halo& halo = halos_[access.slot];
  const std::int64_t width = halos_[halo.leader].width;
  graph::View view = access.view;
  view.offset -= halo.ahead;
  if (width > 0) {
    shape.push_back(width + 1);
    view.strides.push_back(1);
  }
  Staged result = stage(shape, view, itemsize(fused_.operand(access.slot).type),
                        fused_.is_output(access.slot) ? 0 : run_overhead / 2);
  result.view = {result.view.offset + halo.ahead,
                 std::span(result.view.strides.begin(), box_.shape.size())};
  return result;
}

}  // namespace headroom::schedule
