#include "schedule/window.hpp"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <ranges>
#include <utility>

namespace headroom::schedule {
namespace {

struct Cut {
  std::size_t axis;
  std::int64_t at;
};

/// Along the first long axis, so that the first part has at most `most` elements if it can.
std::optional<Cut> cut_by_size(const Shape& shape, std::int64_t most) {
  const std::int64_t count = element_count(shape);
  if (count <= most) return std::nullopt;
  const auto axis = static_cast<std::size_t>(
      std::ranges::find_if(shape, [](auto n) { return n > 1; }) - shape.begin());
  return Cut{axis, std::max<std::int64_t>(1, most / (count / shape[axis]))};
}

/// Along the access's longest stride, where it leaves its first segment.
std::optional<Cut> cut_by_segment(const Shape& shape, const Access& access) {
  const std::int64_t segment = access.segment_elements;
  if (segment == 0) return std::nullopt;
  const auto [least, greatest] = index_range(shape, access.view);
  if (least / segment == greatest / segment) return std::nullopt;

  const auto pace = [&](std::size_t axis) {
    return shape[axis] > 1 ? std::abs(access.view.strides[axis]) : 0;
  };
  std::size_t axis = 0;
  for (std::size_t other = 1; other < shape.size(); ++other) {
    if (pace(other) > pace(axis)) axis = other;
  }
  const std::int64_t excess = greatest - (least / segment + 1) * segment + 1;
  const std::int64_t beyond = std::min(ceil_div(excess, pace(axis)), shape[axis] - 1);
  return Cut{axis, access.view.strides[axis] < 0 ? beyond : shape[axis] - beyond};
}

/// An ordered row can be cut only along its first long axis.
Cut in_order(const Window& window, Cut cut) {
  for (std::size_t axis = window.kept_rank; window.is_ordered && axis < cut.axis; ++axis) {
    if (window.shape[axis] > 1) return {axis, window.shape[axis] / 2};
  }
  return cut;
}

template <class Choose>
std::vector<Window> cut_while(Window window, Choose choose) {
  std::vector<Window> done;
  std::vector<Window> waiting;
  while (true) {
    if (const std::optional<Cut> cut = choose(window)) {
      waiting.emplace_back(window).narrow(cut->axis, cut->at, window.shape[cut->axis] - cut->at);
      window.narrow(cut->axis, 0, cut->at);
      continue;
    }
    done.push_back(std::move(window));
    if (waiting.empty()) return done;
    window = std::move(waiting.back());
    waiting.pop_back();
  }
}

/// Calls `visit(strides, old_strides)` for each access, and for the tables.
template <class Visitor>
void each_strides(Window& window, const Window& old, Visitor visit) {
  for (std::size_t i = 0; i < old.accesses.size(); ++i)
    visit(window.accesses[i].view.strides, old.accesses[i].view.strides);
  if (window.table_strides && old.table_strides) visit(*window.table_strides, *old.table_strides);
}

/// Appends `axes` of the old layout to the window, or a single axis of length 1 if there are none.
void append_axes(Window& window, const Window& old, const Indices& axes) {
  const std::size_t first = window.shape.size();
  for (const std::int64_t axis : axes) {
    bool merges = window.shape.size() > first;
    each_strides(window, old, [&](const Indices& strides, const Indices& old_strides) {
      merges = merges && strides.back() == old_strides[axis] * old.shape[axis];
    });
    if (!merges) window.shape.push_back(1);
    const std::size_t last = window.shape.size() - 1;
    window.shape[last] *= old.shape[axis];
    each_strides(window, old, [&](Indices& strides, const Indices& old_strides) {
      if (!merges) strides.push_back(0);
      strides[last] = old_strides[axis];
    });
  }
  if (!axes.empty()) return;
  window.shape.push_back(1);
  each_strides(window, old, [](Indices& strides, const Indices&) { strides.push_back(0); });
}

std::vector<Access> accesses_of(const Fused& fused) {
  std::vector<Access> all;
  all.reserve(fused.arguments.size() + fused.outputs.size());
  runtime::Slot slot = 0;
  for (const Argument& argument : fused.arguments) {
    if (fused.operand(slot).is_strided())
      all.push_back({argument.view, argument.segment_elements, slot});
    ++slot;
  }
  Shape kept = fused.space.shape;
  for (std::size_t axis = 0; axis < kept.size(); ++axis) {
    if (fused.is_reduction() && contains(fused.space.reduced, axis)) kept[axis] = 1;
  }
  for (const Argument& output : fused.outputs)
    all.push_back({graph::contiguous(kept), output.segment_elements, slot++});
  return all;
}

std::optional<Indices> table_strides_of(const Fused& fused) {
  if (fused.outputs.empty() ||
      std::ranges::count(fused.kernel.inputs, ir::Source::buffer, &ir::Operand::source) == 0)
    return std::nullopt;
  return fused.table_strides.value_or(graph::contiguous(fused.space.shape).strides);
}

}  // namespace

void Window::narrow(std::size_t axis, std::int64_t start, std::int64_t length) {
  if (axis >= kept_rank) {
    begins = begins && start == 0;
    ends = ends && start + length == shape[axis];
  }
  shape[axis] = length;
  for (Access& access : accesses) access.view.offset += start * access.view.strides[axis];
}

void Window::move_axis(std::size_t from, std::size_t to) {
  const auto move = [&](auto& values) {
    const auto first = values.begin();
    from < to ? std::rotate(first + from, first + from + 1, first + to + 1)
              : std::rotate(first + to, first + from, first + from + 1);
  };
  move(shape);
  for (Access& access : accesses) move(access.view.strides);
  if (table_strides) move(*table_strides);
}

Window Window::rearranged(const Indices& kept, const std::optional<Indices>& reduced) const {
  Window window{{}, 0, {}, begins, ends, is_ordered};
  if (table_strides) window.table_strides.emplace();
  window.accesses.reserve(accesses.size() + 1);
  for (const Access& access : accesses)
    window.accesses.push_back({{access.view.offset, {}}, access.segment_elements, access.slot});
  append_axes(window, *this, kept);
  window.kept_rank = window.shape.size();
  if (reduced) append_axes(window, *this, *reduced);
  return window;
}

Shape Window::kept_shape() const { return std::span(shape.begin(), kept_rank); }

graph::View Window::dense_over_kept() const {
  graph::View view = graph::contiguous(kept_shape());
  while (view.strides.size() < shape.size()) view.strides.push_back(0);
  return view;
}

const Access* Window::dominant() const {
  const Access* best = nullptr;
  std::int64_t most = table_strides ? element_count(shape) / 2 : 1;
  for (const Access& access : accesses) {
    const std::int64_t covered =
        access.segment_elements > 0 ? elements_reached(shape, access.view) : 0;
    if (covered > most) best = &access;
    most = std::max(most, covered);
  }
  return best;
}

const Indices* Window::guiding_strides() const {
  if (const Access* guide = dominant()) return &guide->view.strides;
  return table_strides ? &*table_strides : nullptr;
}

bool Window::is_crossed(std::size_t first, std::size_t second) const {
  constexpr std::int64_t shortest = 4;
  const auto one_lies_along = [&](std::size_t axis) {
    return shape[axis] >= shortest && std::ranges::any_of(accesses, [&](const Access& access) {
             return access.segment_elements > 0 && access.view.strides[axis] == 1 &&
                    elements_reached(shape, access.view) == element_count(shape);
           });
  };
  return one_lies_along(first) && one_lies_along(second);
}

void sort_by_strides(Indices& axes, const Indices& strides) {
  std::ranges::sort(axes, std::less{}, [&](std::int64_t axis) {
    const std::int64_t stride = std::abs(strides[axis]);
    return std::tuple(stride != 0, -stride, axis);
  });
}

Window whole_window(const Fused& fused) {
  const Space& space = fused.space;
  Window old{space.shape, 0, accesses_of(fused)};
  old.is_ordered = fused.form() == ir::Form::scan;
  old.table_strides = table_strides_of(fused);
  Indices kept;
  Indices reduced;
  for (std::size_t axis = 0; axis < space.shape.size(); ++axis) {
    (contains(space.reduced, axis) ? reduced : kept).push_back(static_cast<std::int64_t>(axis));
  }
  // Reductions and counts may take their elements in any order, so they follow memory.
  Indices& free = fused.form() == ir::Form::count ? kept : reduced;
  if (const Indices* strides = free.size() > 1 && !old.is_ordered ? old.guiding_strides() : nullptr)
    sort_by_strides(free, *strides);
  return fused.kernel.reductions.empty() ? old.rearranged(kept) : old.rearranged(kept, reduced);
}

std::vector<Window> boxes_of(const Window& whole, std::int64_t first, std::int64_t count) {
  std::vector<Window> boxes;
  while (count > 0) {
    Window& box = boxes.emplace_back(whole);
    // Down to the first axis along which whole slabs can be taken.
    std::int64_t slab = whole.kept_count();
    std::int64_t slabs = 0;
    for (std::size_t axis = 0; slabs == 0; ++axis) {
      slab /= whole.shape[axis];
      const std::int64_t start = first / slab % whole.shape[axis];
      if (first % slab == 0) slabs = std::min(count / slab, whole.shape[axis] - start);
      box.narrow(axis, start, std::max<std::int64_t>(slabs, 1));
    }
    first += slabs * slab;
    count -= slabs * slab;
  }
  return boxes;
}

std::vector<Window> cut_window(Window window, std::int64_t max_elements) {
  return cut_while(std::move(window), [&](const Window& part) {
    for (const Access& access : part.accesses) {
      if (const std::optional<Cut> cut = cut_by_segment(part.shape, access))
        return std::optional(in_order(part, *cut));
    }
    return cut_by_size(part.shape, max_elements);
  });
}

void cut_off_ragged_end(std::vector<Window>& windows, std::int64_t least_elements) {
  constexpr std::int64_t widest_pack = 16;
  const std::size_t axis = windows.back().shape.size() - 1;
  const std::int64_t length = windows.back().shape[axis];
  const std::int64_t ragged = length % widest_pack;
  if (ragged == 0 || length < std::max(least_elements, widest_pack) ||
      length < element_count(windows.back().shape))
    return;
  Window end = windows.back();
  end.narrow(axis, length - ragged, ragged);
  windows.back().narrow(axis, 0, length - ragged);
  windows.push_back(std::move(end));
}

std::optional<Tail> interleaved_tail(const Window& window) {
  const std::size_t last = window.shape.size() - 1;
  const Access* guide = window.dominant();
  if (last <= window.kept_rank || window.shape[last] == 1 || guide == nullptr) return std::nullopt;
  const auto pace = [&](std::size_t axis) { return std::abs(guide->view.strides[axis]); };
  Tail tail{.place = window.kept_rank, .run = window.shape[last]};
  while (tail.place > 0 && pace(tail.place - 1) <= pace(last))
    tail.run *= window.shape[--tail.place];
  if (pace(last) == 0 || tail.place == 0 || pace(tail.place - 1) >= pace(last - 1))
    return std::nullopt;
  return tail;
}

std::vector<Window> cut_outputs(Window window, std::int64_t max_kept) {
  return cut_while(std::move(window),
                   [&](const Window& part) { return cut_by_size(part.kept_shape(), max_kept); });
}

}  // namespace headroom::schedule
