#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include <headroom/creation.hpp>
#include <headroom/manipulation.hpp>
#include <headroom/math.hpp>
#include <headroom/views.hpp>

#include "array/access.hpp"
#include "array/gather.hpp"
#include "array/slabs.hpp"
#include "base/dtype.hpp"
#include "base/fail.hpp"

// roll, pad and diff: each element comes from a fixed way along its axes.
namespace headroom {
namespace {

/// `x[start:stop]` along one axis.
Array part_along(const Array& x, std::size_t axis, std::int64_t start, std::int64_t stop) {
  Box box(x.shape());
  box.start[axis] = start;
  box.stop[axis] = stop;
  return box.of(x);
}

/// Negative numbers are then the greatest.
Var as_unsigned(const Var& x) { return x.astype(integer_dtype(itemsize(x.dtype()), false)); }

/// For each axis, the shift from 0 up to its length. An axis that is named twice gets both.
Indices net_shifts(const Shape& shape, const Indices& shifts, const Axes& axes) {
  if (shifts.size() != axes.size() && shifts.size() != 1 && axes.size() != 1) {
    fail("roll: the shifts {} do not match the axes {}; give one for each, or one for all",
         to_string(shifts), to_string(axes));
  }
  Indices net = Box(shape).start;
  for (std::size_t i = 0; i < (axes.size() == 1 ? shifts : axes).size(); ++i) {
    const std::size_t axis = resolve_axis("roll", axes[i % axes.size()], shape.size());
    const std::int64_t length = std::max<std::int64_t>(shape[axis], 1);
    net[axis] = (net[axis] + shifts[i % shifts.size()] % length + length) % length;
  }
  return net;
}

/// The few elements after the last axis that is shifted or padded, such as an image's channels. As
/// a part of that axis they make long rows, which need no index for each pixel.
struct Pixels {
  /// Of the array with that axis last.
  Shape joined;
  std::int64_t channels;

  /// `moves(axis)` is whether an axis is shifted or padded.
  static std::optional<Pixels> of(const Array& x, const auto& moves) {
    constexpr std::int64_t most_channels = 32;
    if (!node_of(x)->device().granularity().is_large(x.size())) return std::nullopt;
    const std::span lengths(x.shape().begin(), x.shape().size());
    std::size_t rank = lengths.size();
    while (rank > 0 && !moves(rank - 1)) --rank;
    Pixels pixels{lengths.first(rank), element_count(lengths.subspan(rank))};
    if (rank == 0 || pixels.channels < 2 || pixels.channels > most_channels ||
        !follow_on_in_table(x, rank - 1) || !fits_whole(x))
      return std::nullopt;
    pixels.joined[rank - 1] *= pixels.channels;
    return pixels;
  }
};

/// A position along a padded axis of this length, counted from its first real element. Its type has
/// room for a reflection's period.
Var unpadded(ElementKernel& kernel, const Var& i, std::int64_t length, std::int64_t before) {
  const Dtype type = length < std::numeric_limits<std::int32_t>::max() / 4 ? int32 : int64;
  return i.astype(type) - kernel.number(before, type);
}

/// The position that a padded axis repeats there.
Var source_of(ElementKernel& kernel, const Var& at, std::int64_t length, PadMode mode,
              std::int64_t widest) {
  // A constant takes the place of whatever is found outside.
  if (mode == PadMode::constant)
    return minimum(as_unsigned(at), as_unsigned(kernel.number(length - 1, at.dtype())));
  if (mode == PadMode::edge || length == 1)
    return minimum(maximum(at, 0), kernel.number(length - 1, at.dtype()));
  const std::int64_t repeat = mode == PadMode::wrap      ? length
                              : mode == PadMode::reflect ? 2 * length - 2
                                                         : 2 * length;
  const Var period = kernel.number(repeat, at.dtype());
  const Var phase = widest > repeat
                        ? remainder(at, period)
                        : where(at < 0, at + period, where(at < period, at, at - period));
  if (mode == PadMode::wrap) return phase;
  return minimum(phase, (mode == PadMode::reflect ? period : period - 1) - phase);
}

/// A pair for each axis.
std::vector<PadWidths::Pair> checked_widths(const Shape& shape, const PadWidths& widths) {
  std::vector<PadWidths::Pair> pairs = widths.pairs;
  if (pairs.size() == 1) pairs.assign(shape.size(), widths.pairs.front());
  if (pairs.size() != shape.size()) {
    fail(
        "pad: {} pairs of widths were given for the shape {}; give one for each axis, or one for "
        "all",
        pairs.size(), to_string(shape));
  }
  constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max() / 4;
  for (const auto& [before, after] : pairs) {
    if (std::min(before, after) < 0 || std::max(before, after) > most)
      fail("pad: the widths are ({}, {}), but must be from 0 to 2^61 - 1", before, after);
  }
  return pairs;
}

}  // namespace

Array roll(const Array& x, std::int64_t shift) {
  return reshape(roll(ravel(x), shift, 0), x.shape());
}

Array roll(const Array& x, std::int64_t shift, int axis) {
  return roll(x, Indices{shift}, Axes{axis});
}

Array roll(const Array& x, const Indices& shifts, const Axes& axes) {
  const Indices net = net_shifts(x.shape(), shifts, axes);
  if (x.size() == 0) return x;
  claim_room_for_scans(x);
  if (const auto pixels = Pixels::of(x, [&](std::size_t axis) { return net[axis] != 0; })) {
    Indices longer = std::span(net.begin(), pixels->joined.size());
    longer[longer.size() - 1] *= pixels->channels;
    return reshape(roll(reshape(x, pixels->joined), longer, all_axes(pixels->joined)), x.shape());
  }
  const bool is_whole = fits_whole(x);
  Array rolled = x;
  std::vector<Lookup> lookups;
  for (std::size_t axis = 0; axis < net.size(); ++axis) {
    const std::int64_t length = x.shape()[axis];
    const std::int64_t shift = net[axis];
    if (shift == 0) continue;
    if (!is_whole) {
      rolled = concatenate({part_along(rolled, axis, length - shift, length),
                            part_along(rolled, axis, 0, length - shift)},
                           static_cast<int>(axis));
      continue;
    }
    lookups.push_back(
        {axis, positions_along(x, axis, length), [=](ElementKernel& kernel, const Var& i) {
           const Dtype index = index_type(2 * length);
           const Var back = i.astype(index) - kernel.number(shift, index);
           return minimum(as_unsigned(back), as_unsigned(back + kernel.number(length, index)));
         }});
  }
  return lookups.empty() ? rolled : gather("roll", x, lookups);
}

Array pad(const Array& x, const PadWidths& widths, PadMode mode, Scalar value) {
  std::vector<PadWidths::Pair> pairs = checked_widths(x.shape(), widths);
  Shape shape = x.shape();
  std::vector<Lookup> lookups;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t length = shape[axis];
    const std::int64_t before = pairs[axis].first;
    const std::int64_t widest = std::max(before, pairs[axis].second);
    if (widest == 0) continue;
    if (length == 0 && mode != PadMode::constant) {
      fail("pad: axis {} of the shape {} is empty, so only a constant can extend it", axis,
           to_string(x.shape()));
    }
    const std::int64_t padded = shape[axis] += before + pairs[axis].second;
    lookups.push_back(
        {axis, positions_along(x, axis, padded), [=](ElementKernel& kernel, const Var& i) {
           return source_of(kernel, unpadded(kernel, i, padded, before), length, mode, widest);
         }});
  }
  check_shape("pad", shape, x.dtype());
  if (x.size() == 0) return full(shape, value, x.dtype(), x.device());
  // The other modes repeat whole pixels, or reverse their order.
  const bool may_join = mode == PadMode::constant || mode == PadMode::wrap;
  const auto is_padded = [&](std::size_t axis) { return shape[axis] != x.shape()[axis]; };
  if (const auto pixels = may_join ? Pixels::of(x, is_padded) : std::nullopt) {
    pairs.resize(pixels->joined.size());
    pairs.back().first *= pixels->channels;
    pairs.back().second *= pixels->channels;
    return reshape(pad(reshape(x, pixels->joined), pairs, mode, value), shape);
  }

  Array padded = lookups.empty() ? x : gather("pad", x, lookups);
  if (mode != PadMode::constant || lookups.empty()) return padded;
  const Array constant = full({}, value, x.dtype(), x.device());
  ElementKernel kernel("pad");
  Var is_inside(true, bool_);
  for (const Lookup& lookup : lookups) {
    const Var at = as_unsigned(unpadded(kernel, kernel.element_of(lookup.indices),
                                        shape[lookup.axis], pairs[lookup.axis].first));
    is_inside = is_inside && at < kernel.number(x.shape()[lookup.axis], at.dtype());
  }
  const Var element = kernel.element_of(padded);
  return kernel.map(where(is_inside, element, kernel.element_of(constant)));
}

Array diff(const Array& x, int n, int axis) {
  if (n < 0) fail("diff: the order is {}, which is negative", n);
  if (n == 0) return x;
  const std::size_t along = resolve_axis("diff", axis, x.shape().size());
  if (n >= x.shape()[along]) return part_along(x, along, 0, 0);
  Array result = x;
  for (int order = 0; order < n; ++order) {
    const std::int64_t length = result.shape()[along];
    const Array later = part_along(result, along, 1, length);
    const Array earlier = part_along(result, along, 0, length - 1);
    result = x.dtype() == bool_ ? later != earlier : later - earlier;
  }
  return result;
}

}  // namespace headroom
