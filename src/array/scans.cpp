#include <functional>
#include <optional>

#include <headroom/reductions.hpp>
#include <headroom/views.hpp>

#include "array/access.hpp"
#include "array/grain.hpp"
#include "array/scan_in_slabs.hpp"
#include "array/slabs.hpp"
#include "base/dtype.hpp"
#include "trace/reductions.hpp"

namespace headroom {
namespace {

using trace::Fold;

Array scan(std::string_view operation, Fold fold, const Array& x, int axis) {
  // As in NumPy, a single number counts as a row of one.
  if (x.ndim() == 0) return scan(operation, fold, ravel(x), axis);
  const std::size_t along = resolve_axis(operation, axis, x.shape().size());
  const Dtype result = is_float(x.dtype())              ? x.dtype()
                       : is_unsigned_integer(x.dtype()) ? uint64
                                                        : int64;
  if (x.shape()[along] == 1) return x.astype(result);
  // The totals then lie as the terms do, and a reader may need a copy that is turned round.
  if (const std::optional<Grain> grain = Grain::across(x);
      grain && has_ample_room(state_of(x.device()), x.size() * itemsize(result))) {
    const auto place = static_cast<int>(grain->place_of(along));
    return grain->leave(scan(operation, fold, grain->follow(x), place));
  }
  const Array wide = x.astype(widened(result));
  const graph::Reduce running{&trace::reduction_of(fold, wide.dtype()), 1U << along, true};
  const auto scan_as = [=](Dtype stored, const Array& terms) {
    if (terms.shape()[along] == 1) return terms.astype(stored);
    return make_array(operation, state_of(terms.device()), stored, terms.shape(), running,
                      {{node_of(terms)}});
  };
  const std::optional<Array> in_slabs =
      scan_in_slabs(operation, fold, wide, along, std::bind_front(scan_as, wide.dtype()));
  return in_slabs ? in_slabs->astype(result) : scan_as(result, wide);
}

/// All the elements in a row. Those of a transposed array would each come from another line of the
/// cache, so a row-major copy is stored first if there is room.
Array lined_up(const Array& x) {
  constexpr std::int64_t few_rows = 4;
  if (!Grain::across(x) || x.size() <= few_rows * x.shape(-1) ||
      !has_ample_room(state_of(x.device()), node_of(x)->bytes()))
    return ravel(x);
  const Array copy = copy_of(x);
  eval(copy);
  return ravel(copy);
}

}  // namespace

Array cumsum(const Array& x, int axis) { return scan("cumsum", Fold::running_sum, x, axis); }

Array cumprod(const Array& x, int axis) { return scan("cumprod", Fold::prod, x, axis); }

Array cumsum(const Array& x) { return cumsum(lined_up(x), 0); }

Array cumprod(const Array& x) { return cumprod(lined_up(x), 0); }

}  // namespace headroom
