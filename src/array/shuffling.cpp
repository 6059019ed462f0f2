#include <cstdint>

#include <headroom/continuous.hpp>
#include <headroom/creation.hpp>
#include <headroom/discrete.hpp>
#include <headroom/generator.hpp>
#include <headroom/indexing.hpp>
#include <headroom/math.hpp>
#include <headroom/operators.hpp>
#include <headroom/reductions.hpp>
#include <headroom/sorting.hpp>
#include <headroom/views.hpp>

#include "array/access.hpp"
#include "array/element_kernel.hpp"
#include "base/dtype.hpp"
#include "base/fail.hpp"
#include "random/stream.hpp"

// Drawing without replacement is sorting by random keys. Each call takes one use of the generator.
namespace headroom {
namespace {

/// Two keys tie, and so keep their order, once in 2^64.
Array random_keys(Generator& generator, std::int64_t n, Device device) {
  const Array elements = zeros(n, bool_, device);
  ElementKernel kernel("permutation");
  kernel.element_of(elements);
  return kernel.map(random::Stream::of(kernel.stream(generator)).bits64());
}

Array shuffled_range(Generator& generator, std::int64_t n, Device device) {
  return argsort(random_keys(generator, n, device));
}

std::int64_t row_count(std::string_view operation, const Array& x) {
  if (x.ndim() == 0) fail("{}: the array has no axis; for a range, pass a host integer", operation);
  return x.shape(0);
}

void check_population(std::int64_t n, const Shape& shape, bool replace) {
  check_shape("choice", shape, int64);
  const std::int64_t count = element_count(shape);
  if (n < 0 || (n == 0 && count > 0)) fail("choice: there are {} items to choose from", n);
  if (!replace && count > n)
    fail("choice: cannot draw {} of {} items without replacement", count, n);
}

Array first_of(const Array& order, const Shape& shape) {
  // A view would keep the whole order alive.
  return copy_of(reshape(slice(order, {0}, {element_count(shape)}), shape));
}

/// The start of the keys' order. Where that is a small part, only the keys below a bound are stored
/// and sorted. Counting those waits for the device, which a recording may not.
Array first_by_random_keys(const Array& keys, const Shape& shape) {
  const std::int64_t count = element_count(shape);
  const bool may_select =
      current_recording() == 0 && node_of(keys)->device().granularity().is_large(keys.size());
  // The first bound all but always has enough below it.
  for (std::int64_t expected = 2 * count + 64; may_select && expected < keys.size() / 8;
       expected *= 2) {
    const Array is_low = keys < ~std::uint64_t{0} / keys.size() * expected;
    const Array items = flatnonzero(is_low);
    if (items.size() >= count) return take(items, first_of(argsort(extract(is_low, keys)), shape));
  }
  return first_of(argsort(keys), shape);
}

Array choose_evenly(Generator& generator, std::int64_t n, const Shape& shape, bool replace,
                    Device device) {
  check_population(n, shape, replace);
  if (!replace) return first_by_random_keys(random_keys(generator, n, device), shape);
  // An array among the parameters sets the device.
  return generator.sample(Integers(zeros({}, int64, device), n > 0 ? n : 1), shape);
}

/// As floats, of which at least `needed` are positive.
Array checked_weights(const Array& given, std::int64_t needed) {
  const Array weights = given.astype(widened(floating(given.dtype())));
  // NaN and negative weights have a message of their own.
  const Array positives = sum(weights != 0);
  ElementKernel kernel("choice");
  const Var weight = kernel.element_of(weights);
  const Var count = kernel.element_of(positives);
  kernel.require(count >= kernel.number(needed),
                 "{0} of the weights are positive, which is too few for the draws", count);
  kernel.require(weight >= 0 && isfinite(weight),
                 "a weight is {0}, but must be finite and at least 0", weight);
  return kernel.map(weight);
}

}  // namespace

Array Generator::permutation(std::int64_t n) {
  check_shape("permutation", n, int64);
  return shuffled_range(*this, n, default_device());
}

Array Generator::permutation(const Array& x) {
  return take(x, shuffled_range(*this, row_count("permutation", x), x.device()), 0);
}

Array Generator::choice(std::int64_t n, const Shape& shape, bool replace) {
  return choose_evenly(*this, n, shape, replace, default_device());
}

Array Generator::choice(const Array& x, const Shape& shape, bool replace) {
  return take(x, choose_evenly(*this, row_count("choice", x), shape, replace, x.device()), 0);
}

Array Generator::choice(std::int64_t n, const Shape& shape, const Array& weights, bool replace) {
  check_population(n, shape, replace);
  if (weights.shape() != Shape(n)) {
    fail("choice: the weights have shape {}, but must be one for each of the {} items",
         to_string(weights.shape()), n);
  }
  if (n == 0) return choose_evenly(*this, n, shape, true, weights.device());
  if (replace) return sample(Categorical(checked_weights(weights, 1)), shape);
  // A race of exponential clocks with these rates, after Efraimidis and Spirakis. In logarithms,
  // no weight is too small to beat a zero.
  const Array rates = checked_weights(weights, element_count(shape));
  const Array clocks = sample(Exponential(ones({}, rates.dtype(), rates.device())), n);
  const Array times = where(rates > 0, log(clocks) - log(rates), -log(rates));
  return first_of(argsort(times), shape);
}

Array Generator::choice(const Array& x, const Shape& shape, const Array& weights, bool replace) {
  require_same_device("choice", node_of(x)->device(), *node_of(weights));
  return take(x, choice(row_count("choice", x), shape, weights, replace), 0);
}

}  // namespace headroom
