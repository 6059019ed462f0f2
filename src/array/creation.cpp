#include <algorithm>
#include <cmath>
#include <limits>

#include <headroom/creation.hpp>
#include <headroom/operators.hpp>
#include <headroom/views.hpp>

#include "array/access.hpp"
#include "base/fail.hpp"
#include "trace/overloads.hpp"

namespace headroom {
namespace {

Array filled(std::string_view operation, const Shape& shape, Scalar value, Dtype dtype,
             Device device) {
  return make_array(operation, state_of(device), dtype, shape,
                    graph::Apply{trace::cast_function(dtype, dtype)},
                    {{nullptr, convert_checked(operation, value, dtype)}});
}

Array indices(std::string_view operation, std::int64_t count, Device device) {
  check_shape(operation, count, int64);
  return count == 0 ? zeros(count, int64, device) : positions(state_of(device), count);
}

/// `start + i * step`. A float32 is computed in two parts, so that it is rounded as if from
/// float64, which the device may lack.
Array progression(const Array& i, double start, double step, Dtype dtype) {
  if (dtype == float64) return i.astype(float64) * step + start;
  const auto low = [](double x) { return x - static_cast<float>(x); };
  const Array i_high = i.astype(float32);
  const Array i_low = (i - i_high.astype(int64)).astype(float32);
  const Array product = i_high * step;
  const Array sum = product + start;
  const Array start_taken = sum - product;
  const Array lost_in_sum = (product - (sum - start_taken)) + (start - start_taken);
  const Array lost_in_product = fma(i_high, step, -product) + (i_high * low(step) + i_low * step);
  const Array exact = sum + (lost_in_sum + lost_in_product + low(start));
  return (is_float(dtype) ? exact : floor(exact)).astype(dtype);
}

Array integer_range(Scalar start, Scalar stop, Scalar step, Dtype dtype, Device device) {
  const auto wide = [](Scalar x) {
    return x.held_as() == int64 ? __int128_t{x.as<std::int64_t>()}
                                : __int128_t{x.as<std::uint64_t>()};
  };
  const __int128_t pace = wide(step);
  const __int128_t span =
      std::max<__int128_t>(0, pace > 0 ? wide(stop) - wide(start) : wide(start) - wide(stop));
  const auto count = static_cast<std::int64_t>(std::min<__int128_t>(
      ceil_div(span, pace > 0 ? pace : -pace), std::numeric_limits<std::int64_t>::max()));
  const Array i = indices("arange", count, device);
  if (count > 0) {
    const __int128_t last = wide(start) + pace * (count - 1);
    convert_checked("arange", start, dtype);
    convert_checked("arange",
                    last < 0 ? Scalar(static_cast<std::int64_t>(last))
                             : Scalar(static_cast<std::uint64_t>(last)),
                    dtype);
  }
  return (i * step.as<std::int64_t>() + start.as<std::int64_t>()).astype(dtype);
}

}  // namespace

Array zeros(const Shape& shape, Dtype dtype, Device device) {
  return filled("zeros", shape, 0, dtype, device);
}

Array ones(const Shape& shape, Dtype dtype, Device device) {
  return filled("ones", shape, 1, dtype, device);
}

Array full(const Shape& shape, Scalar value, std::optional<Dtype> dtype, Device device) {
  return filled("full", shape, value, dtype.value_or(default_dtype(kind_of(value.held_as()))),
                device);
}

Array zeros_like(const Array& x) { return zeros(x.shape(), x.dtype(), x.device()); }

Array ones_like(const Array& x) { return ones(x.shape(), x.dtype(), x.device()); }

Array full_like(const Array& x, Scalar value) {
  return full(x.shape(), value, x.dtype(), x.device());
}

Array arange(Scalar start, Scalar stop, Scalar step, std::optional<Dtype> dtype, Device device) {
  if (!step.as<bool>()) fail("arange: the step is zero");
  if (!is_float(start.held_as()) && !is_float(stop.held_as()) && !is_float(step.held_as())) {
    return integer_range(start, stop, step, dtype.value_or(int64), device);
  }
  const double count = std::ceil((stop.as<double>() - start.as<double>()) / step.as<double>());
  if (std::isnan(count) || count >= 0x1p62) {
    fail("arange: there is no countable range from {} to {} by {}", to_string(start),
         to_string(stop), to_string(step));
  }
  const Array i = indices("arange", static_cast<std::int64_t>(std::max(count, 0.0)), device);
  return progression(i, start.as<double>(), step.as<double>(), dtype.value_or(float32));
}

Array arange(Scalar start, Scalar stop, std::optional<Dtype> dtype, Device device) {
  return arange(start, stop, 1, dtype, device);
}

Array arange(Scalar stop, std::optional<Dtype> dtype, Device device) {
  return arange(0, stop, 1, dtype, device);
}

Array linspace(double start, double stop, std::int64_t count, Dtype dtype, Device device) {
  if (count < 0) fail("linspace: the count is {}, which is negative", count);
  if (count <= 1) return filled("linspace", count, start, dtype, device);
  const Array i = indices("linspace", count, device);
  const Array last =
      filled("linspace", {}, is_float(dtype) ? stop : std::floor(stop), dtype, device);
  return where(i == count - 1, last,
               progression(i, start, (stop - start) / static_cast<double>(count - 1), dtype));
}

Array eye(std::int64_t n, Dtype dtype, Device device) {
  check_shape("eye", {n, n}, dtype);
  const Array i = indices("eye", n, device);
  return (expand_dims(i, {1}) == i).astype(dtype);
}

}  // namespace headroom
