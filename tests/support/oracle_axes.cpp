#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "support/oracle.hpp"

namespace headroom::oracle {
namespace {

/// The tensor of `shape` whose element at `index` is `x` at `position(index, axis of x)`.
template <class Position>
Tensor gather(const Tensor& x, const Lengths& shape, Position position) {
  Tensor result{x.dtype, shape, std::vector<Value>(size_of(shape))};
  Lengths index(shape.size());
  for (Value& value : result.values) {
    std::int64_t flat = 0;
    for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
      flat = flat * x.shape[axis] + position(index, axis);
    }
    value = x.values.at(flat);
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      if (++index[axis] < shape[axis]) break;
      index[axis] = 0;
    }
  }
  return result;
}

bool has(const Lengths& axes, std::int64_t axis) { return std::ranges::count(axes, axis) > 0; }

/// Only where every order of addition gives the same sum: small multiples of 1/16.
Value float_sum(const std::vector<Value>& values, Dtype dtype) {
  double sum = 0;
  double sixteenths = 0;
  for (const Value value : values) {
    sum += value.real;
    if (!std::isfinite(value.real)) continue;
    if (std::fmod(value.real, 0.0625) != 0) throw NoAnswer();
    sixteenths += 16 * std::abs(value.real);
  }
  if (sixteenths >= std::ldexp(1.0, precision(dtype))) throw NoAnswer();
  return {.real = sum};
}

Value integer_total(const std::vector<Value>& values, bool multiply, Dtype dtype) {
  std::uint64_t total = multiply ? 1 : 0;
  for (const Value value : values) {
    const auto bits = static_cast<std::uint64_t>(value.integer);
    total = multiply ? total * bits : total + bits;
  }
  return convert({.integer = total}, uint64, dtype);
}

/// The position of the first NaN, or else of the first extreme.
std::size_t find_extreme(const std::vector<Value>& values, bool largest) {
  const auto less = [](Value a, Value b) { return a.integer < b.integer || a.real < b.real; };
  std::size_t best = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (std::isnan(values[i].real)) return i;
    if (largest ? less(values[best], values[i]) : less(values[i], values[best])) best = i;
  }
  return best;
}

Dtype reduced_type(std::string_view f, Dtype dtype) {
  if (f == "any" || f == "all") return bool_;
  if (f.starts_with("arg")) return int64;
  if (f == "min" || f == "max" || is_float(dtype)) return dtype;
  return is_signed(dtype) || dtype == bool_ ? int64 : uint64;
}

Value reduce_group(std::string_view f, const std::vector<Value>& values, Dtype dtype) {
  const auto is_true = [](Value value) { return value.integer != 0 || value.real != 0; };
  if (f == "any") return {.integer = std::ranges::any_of(values, is_true) ? 1 : 0};
  if (f == "all") return {.integer = std::ranges::all_of(values, is_true) ? 1 : 0};
  if (f == "sum" && is_float(dtype)) return float_sum(values, dtype);
  if (f == "prod" && is_float(dtype)) throw NoAnswer();
  if (f == "sum" || f == "prod") return integer_total(values, f == "prod", dtype);
  const std::size_t best = find_extreme(values, f.ends_with("max"));
  return f.starts_with("arg") ? Value{.integer = best} : values[best];
}

}  // namespace

std::int64_t size_of(const Lengths& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

Lengths broadcast_shapes(const Lengths& a, const Lengths& b) {
  if (a.size() < b.size()) return broadcast_shapes(b, a);
  Lengths shape = a;
  for (std::size_t axis = 0; axis < b.size(); ++axis) {
    std::int64_t& length = shape[a.size() - b.size() + axis];
    if (length == 1) length = b[axis];
    if (b[axis] != 1 && b[axis] != length) throw NoAnswer();
  }
  return shape;
}

Tensor broadcast_to(const Tensor& x, const Lengths& shape) {
  if (x.shape == shape) return x;
  return gather(x, shape, [&](const Lengths& index, std::size_t axis) {
    return x.shape[axis] == 1 ? 0 : index[shape.size() - x.shape.size() + axis];
  });
}

Tensor transpose(const Tensor& x, const Lengths& axes) {
  Lengths shape;
  Lengths moved_to(axes.size());
  for (const std::int64_t axis : axes) {
    moved_to[axis] = std::ssize(shape);
    shape.push_back(x.shape[axis]);
  }
  return gather(x, shape,
                [&](const Lengths& index, std::size_t axis) { return index[moved_to[axis]]; });
}

Tensor slice(const Tensor& x, const Lengths& start, const Lengths& stop, const Lengths& step) {
  Lengths shape;
  std::vector<Lengths> picked(x.shape.size());
  for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
    const std::int64_t n = x.shape[axis];
    const bool sliced = axis < start.size();
    const std::int64_t by = sliced ? step[axis] : 1;
    const auto resolve = [&](std::int64_t at) {
      return std::clamp<std::int64_t>(at < 0 ? at + n : at, by < 0 ? -1 : 0, by < 0 ? n - 1 : n);
    };
    const std::int64_t end = sliced ? resolve(stop[axis]) : n;
    for (auto i = sliced ? resolve(start[axis]) : 0; by < 0 ? i > end : i < end; i += by) {
      picked[axis].push_back(i);
    }
    shape.push_back(std::ssize(picked[axis]));
  }
  return gather(x, shape,
                [&](const Lengths& index, std::size_t axis) { return picked[axis][index[axis]]; });
}

std::vector<std::vector<Value>> groups(const Tensor& x, const Lengths& axes) {
  Lengths order(x.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_partition(order, [&](std::int64_t axis) { return !has(axes, axis); });
  const Tensor moved = transpose(x, order);
  const auto reduced = moved.shape.end() - std::ssize(axes);
  const std::int64_t length = size_of({reduced, moved.shape.end()});

  std::vector<std::vector<Value>> result(size_of({moved.shape.begin(), reduced}));
  for (std::int64_t i = 0; i < std::ssize(moved.values); ++i) {
    result[i / length].push_back(moved.values[i]);
  }
  return result;
}

Tensor reduce(std::string_view f, const Tensor& x, const Lengths& axes, bool keepdims) {
  Tensor result{reduced_type(f, x.dtype), {}, {}};
  for (std::int64_t axis = 0; axis < std::ssize(x.shape); ++axis) {
    if (!has(axes, axis)) {
      result.shape.push_back(x.shape[axis]);
      continue;
    }
    if (x.shape[axis] == 0 && (f.ends_with("min") || f.ends_with("max"))) throw NoAnswer();
    if (keepdims) result.shape.push_back(1);
  }
  for (const auto& group : groups(x, axes)) {
    result.values.push_back(reduce_group(f, group, result.dtype));
  }
  return result;
}

Tensor take(const Tensor& x, const Lengths& indices, std::size_t axis) {
  const std::int64_t inner = size_of(Lengths(x.shape.begin() + 1 + axis, x.shape.end()));
  Tensor result{x.dtype, x.shape, {}};
  result.shape[axis] = std::ssize(indices);
  for (auto slab = x.values.begin(); slab != x.values.end(); slab += x.shape[axis] * inner) {
    for (const std::int64_t index : indices)
      result.values.insert(result.values.end(), slab + index * inner, slab + (index + 1) * inner);
  }
  return result;
}

Tensor roll(const Tensor& x, std::int64_t shift, std::size_t axis) {
  const std::int64_t length = x.shape[axis];
  Lengths indices(length);
  for (std::int64_t i = 0; i < length; ++i) indices[(i + length + shift) % length] = i;
  return take(x, indices, axis);
}

}  // namespace headroom::oracle
