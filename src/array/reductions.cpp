#include <algorithm>
#include <utility>
#include <vector>

#include <headroom/creation.hpp>
#include <headroom/math.hpp>
#include <headroom/operators.hpp>
#include <headroom/reductions.hpp>
#include <headroom/views.hpp>

#include "array/access.hpp"
#include "array/grain.hpp"
#include "base/fail.hpp"
#include "schedule/placement.hpp"
#include "trace/one_pass.hpp"
#include "trace/reductions.hpp"

namespace headroom {
namespace {

using trace::Fold;

Array as_wide_float(const Array& x) { return x.astype(widened(floating(x.dtype()))); }

/// One call's axes, applied to any array of the shape that it was made for.
class Reducer {
 public:
  Reducer(std::string_view operation, const Array& x, const Axes& axes, bool keepdims)
      : operation_(operation), axes_(resolve_axes(operation, axes, x.shape().size())) {
    for (std::size_t axis = 0; axis < x.shape().size(); ++axis) {
      const bool reduced = contains(axes_, axis);
      kept_.push_back(reduced ? 1 : x.shape()[axis]);
      reduced_.push_back(reduced ? x.shape()[axis] : 1);
      if (!reduced || keepdims) result_.push_back(kept_.back());
    }
  }

  /// The elements behind each result.
  [[nodiscard]] std::int64_t count() const { return element_count(reduced_); }

  /// A result, shaped to broadcast against the input.
  [[nodiscard]] Array aligned(const Array& result) const { return reshape(result, kept_); }

  [[nodiscard]] Array fold(Fold fold, const Array& x) const {
    const ir::Reduction& reduction = trace::reduction_of(fold, x.dtype());
    if (count() == 0 && (fold == Fold::sum || fold == Fold::prod))
      return full(result_, fold == Fold::prod ? 1 : 0, reduction.finish.output_type(0), x.device());
    return reduce(reduction, {{node_of(x.astype(wide_number(x.dtype())))}});
  }

  /// Of the first extreme, in the quickest form that has room for it.
  [[nodiscard]] Array position(bool greatest, const Array& x) const {
    runtime::Device& device = state_of(x.device());
    const Array places = positions(device, reduced_);
    const auto search = [&](Fold fold, const Array& where) {
      return reduce(trace::reduction_of(fold, x.dtype()),
                    {{node_of(x.astype(wide_number(x.dtype())))}, {node_of(where)}});
    };
    // The CPU has a routine of its own for this one.
    if (device.capacity().runs_tiles || !std::in_range<std::uint32_t>(count()))
      return search(greatest ? Fold::argmax : Fold::argmin, places);
    if (count() == 0 || count() > trace::most_ranked_elements(x.dtype()))
      return search(greatest ? Fold::argmax32 : Fold::argmin32, places.astype(uint32));
    const Array ranks = make_array(operation_, device, uint32, x.shape(),
                                   graph::Apply{trace::rank_function(x.dtype(), greatest)},
                                   {{node_of(x)}, {node_of(places)}});
    return reduce(trace::reduction_of(Fold::best_rank, x.dtype()), {{node_of(ranks)}});
  }

  /// A sum or a product, with integers in 64 bits.
  [[nodiscard]] Array total(Fold kind, const Array& x) const {
    if (is_float(x.dtype())) return fold(kind, x);
    return fold(kind, x.astype(is_unsigned_integer(x.dtype()) ? uint64 : int64));
  }

  /// Narrow integers are summed as integers, which is exact and several times faster.
  [[nodiscard]] Array mean(const Array& x, std::int64_t ddof = 0) const {
    const Dtype type = x.dtype();
    if (is_float(type) || itemsize(type) >= 4)
      return per_element(fold(Fold::sum, as_wide_float(x)), ddof);
    const bool fits_a_word = count() <= std::int64_t{1} << (31 - bit_width(type));
    const Array sums =
        fits_a_word ? fold(Fold::sum, x.astype(wide_number(type))) : total(Fold::sum, x);
    return per_element(sums.astype(float32), ddof);
  }

  /// Both ways stay accurate however far the mean is from zero.
  [[nodiscard]] Array variance(const Array& x, int ddof) const {
    // Two passes can also join a map that needs the result, which is worth a longer wait.
    constexpr std::int64_t longest_row = 1 << 16;
    const Array wide = as_wide_float(x);
    if (!can_afford_one_pass(wide) || suits_row_map(wide, longest_row))
      return mean(square(wide - aligned(mean(x))), ddof);
    if (itemsize(x.dtype()) == 1 && !state_of(x.device()).capacity().runs_tiles)
      return per_element(squared_deviations_of_bytes(x), ddof);
    return per_element(reduce(trace::squared_deviations(wide.dtype()), {{node_of(wide)}}), ddof);
  }

  [[nodiscard]] Array log_sum_exp(const Array& x) const {
    if (count() == 0) return log(fold(Fold::sum, x));
    // Two passes end with another over the results, which tiny rows have many of.
    constexpr std::int64_t longest_tiny_row = 16;
    constexpr std::int64_t longest_row = 1 << 14;
    if (can_afford_one_pass(x) && (count() <= longest_tiny_row || !suits_row_map(x, longest_row)))
      return reduce(trace::log_sum_exp(x.dtype()), {{node_of(x)}});
    const Array greatest = fold(Fold::max, x);
    // Subtracting an infinity from itself would give NaN.
    const Array shift = where(isfinite(greatest), greatest, 0);
    return log(fold(Fold::sum, exp(x - aligned(shift)))) + shift;
  }

  /// Whether any element is true (`max`), or all are (`min`).
  [[nodiscard]] Array truth(Fold extreme, const Array& x) const {
    if (count() == 0) return full(result_, extreme == Fold::min, bool_, x.device());
    return fold(extreme, x.astype(bool_));
  }

 private:
  [[nodiscard]] Array per_element(const Array& totals, std::int64_t ddof) const {
    return totals / std::max<std::int64_t>(count() - ddof, 0);
  }

  /// From exact sums of them and their squares, which take a GPU a fraction of the instructions.
  /// About the integer nearest to the mean, at most half of the total cancels.
  [[nodiscard]] Array squared_deviations_of_bytes(const Array& x) const {
    const Array terms = x.astype(int32);
    const Array sums = total(Fold::sum, terms);
    const Array nearest = floor_divide(sums + count() / 2, count());
    const Array excess = sums - nearest * count();
    const Array about_nearest = total(Fold::sum, terms * terms) - nearest * (sums + excess);
    return about_nearest.astype(float32) - square(excess.astype(float32)) / count();
  }

  /// It is slower to compile than two. The CPU is slow to combine the lanes of its states, so there
  /// each result needs many elements, and most if they lie along the lanes.
  [[nodiscard]] bool can_afford_one_pass(const Array& x) const {
    runtime::Device& device = state_of(x.device());
    const runtime::Granularity& granularity = device.granularity();
    if (!device.capacity().runs_tiles) return x.size() > granularity.unrolled_elements;
    if (!granularity.is_large(x.size()) || suits_row_map(x, count())) return false;
    constexpr std::int64_t shortest_column = 256;
    return granularity.is_large(count()) ||
           (count() >= shortest_column && kept_.back() > 1 && !Grain::across(x));
  }

  /// Whether a row map would hold what is reduced between two passes. Past `most` it is slower.
  [[nodiscard]] bool suits_row_map(const Array& x, std::int64_t most) const {
    runtime::Device& device = state_of(x.device());
    return count() <= most && schedule::can_hold_rows(x.shape(), x.dtype(), axes_,
                                                      {device.capacity(), device.granularity()});
  }

  [[nodiscard]] Array reduce(const ir::Reduction& reduction,
                             std::vector<graph::Input> inputs) const {
    if (count() == 0) {
      fail("{}: an array of shape {} has no elements along the reduced axes, so there is no answer",
           operation_, to_string(inputs.front().node->shape()));
    }
    runtime::Device& device = inputs.front().node->device();
    return make_array(operation_, device, reduction.finish.output_type(0), result_,
                      graph::Reduce{&reduction, axes_}, std::move(inputs));
  }

  std::string_view operation_;
  AxisSet axes_;
  Shape kept_;
  Shape reduced_;
  Shape result_;
};

}  // namespace

Array sum(const Array& x, const Axes& axes, bool keepdims) {
  return Reducer("sum", x, axes, keepdims).total(Fold::sum, x);
}

Array prod(const Array& x, const Axes& axes, bool keepdims) {
  return Reducer("prod", x, axes, keepdims).total(Fold::prod, x);
}

Array mean(const Array& x, const Axes& axes, bool keepdims) {
  return Reducer("mean", x, axes, keepdims).mean(x).astype(floating(x.dtype()));
}

Array var(const Array& x, const Axes& axes, bool keepdims, int ddof) {
  return Reducer("var", x, axes, keepdims).variance(x, ddof).astype(floating(x.dtype()));
}

Array std(const Array& x, const Axes& axes, bool keepdims, int ddof) {
  return sqrt(Reducer("std", x, axes, keepdims).variance(x, ddof)).astype(floating(x.dtype()));
}

Array min(const Array& x, const Axes& axes, bool keepdims) {
  return Reducer("min", x, axes, keepdims).fold(Fold::min, x);
}

Array max(const Array& x, const Axes& axes, bool keepdims) {
  return Reducer("max", x, axes, keepdims).fold(Fold::max, x);
}

Array argmin(const Array& x, const Axes& axes, bool keepdims) {
  return Reducer("argmin", x, axes, keepdims).position(false, x);
}

Array argmax(const Array& x, const Axes& axes, bool keepdims) {
  return Reducer("argmax", x, axes, keepdims).position(true, x);
}

Array any(const Array& x, const Axes& axes, bool keepdims) {
  return Reducer("any", x, axes, keepdims).truth(Fold::max, x);
}

Array all(const Array& x, const Axes& axes, bool keepdims) {
  return Reducer("all", x, axes, keepdims).truth(Fold::min, x);
}

Array logsumexp(const Array& x, const Axes& axes, bool keepdims) {
  return Reducer("logsumexp", x, axes, keepdims)
      .log_sum_exp(as_wide_float(x))
      .astype(floating(x.dtype()));
}

Array sum(const Array& x) { return sum(x, all_axes(x.shape())); }
Array prod(const Array& x) { return prod(x, all_axes(x.shape())); }
Array mean(const Array& x) { return mean(x, all_axes(x.shape())); }
Array var(const Array& x) { return var(x, all_axes(x.shape())); }
Array std(const Array& x) { return std(x, all_axes(x.shape())); }
Array min(const Array& x) { return min(x, all_axes(x.shape())); }
Array max(const Array& x) { return max(x, all_axes(x.shape())); }
Array argmin(const Array& x) { return argmin(x, all_axes(x.shape())); }
Array argmax(const Array& x) { return argmax(x, all_axes(x.shape())); }
Array any(const Array& x) { return any(x, all_axes(x.shape())); }
Array all(const Array& x) { return all(x, all_axes(x.shape())); }
Array logsumexp(const Array& x) { return logsumexp(x, all_axes(x.shape())); }

}  // namespace headroom
