// A network or a quicksort is not stable, and sorts only unsigned keys. So elements that tie but
// can be told apart get different keys, with their places in them.

#include <algorithm>
#include <limits>
#include <utility>

#include <headroom/control.hpp>
#include <headroom/operators.hpp>

#include "array/access.hpp"
#include "array/element_kernel.hpp"
#include "array/gather.hpp"
#include "array/sorts.hpp"
#include "backend/cpu/shares.hpp"
#include "base/dtype.hpp"
#include "exec/eviction.hpp"
#include "schedule/geometry.hpp"
#include "trace/indexing.hpp"
#include "trace/sort_keys.hpp"

namespace headroom {
namespace {

Dtype key_type(Dtype type, Wanted wanted) {
  return itemsize(type) >= (wanted == Wanted::values ? 8 : 4) ? uint64 : uint32;
}

/// The longest row whose places its keys have room for.
std::int64_t most_places(Dtype type, Wanted wanted) {
  if (wanted == Wanted::positions)
    return std::int64_t{1} << (bit_width(key_type(type, wanted)) / 2);
  return type == float32 ? std::int64_t{1} << 23 : std::numeric_limits<std::int64_t>::max();
}

/// One of the kernels that make or read the keys, with a thread for each element.
class KeyKernel : public ElementKernel {
 public:
  KeyKernel(std::string_view operation, const Array& bits)
      : ElementKernel(operation), bits_(bits), wide_(widened(bits.dtype())) {}

  Var word(Word value) { return number(static_cast<std::int64_t>(value), wide_); }
  Var own_bits() { return element_of(bits_).astype(wide_); }
  Var own_place() {
    return element_of(positions_along(bits_, bits_.ndim() - 1, bits_.shape(-1))).astype(wide_);
  }
  /// The element at a place in the thread's row of an array with the same shape.
  Var in_own_row(const Buffer& array, const Var& place) {
    const Dtype index = index_type(bits_.size());
    const Var flat = element_of(positions(state_of(bits_.device()), bits_.shape())).astype(index);
    return trace::load_at(array, flat - own_place().astype(index) + place.astype(index));
  }

 private:
  const Array& bits_;
  Dtype wide_;
};

class ComparisonSort {
 public:
  ComparisonSort(std::string_view operation, const Array& rows)
      : operation_(operation),
        type_(rows.dtype()),
        shape_(rows.shape()),
        parameters_(trace::key_parameters(type_)),
        bits_(array_of(column_of(operation, rows))) {}

  [[nodiscard]] Array values() const {
    const Array bits = is_float(type_) ? sorted_floats() : sorted_integers();
    return make_array(operation_, type_, shape_, column_of(operation_, bits).storage);
  }

  [[nodiscard]] Array places() const {
    if (itemsize(type_) == 8) return places_of_wide();
    const Dtype keys = key_type(type_, Wanted::positions);
    const int half = bit_width(keys) / 2;
    const Array order = sorted(map([&](KeyKernel& kernel) {
      return key_of(kernel, kernel.own_bits()).astype(keys) << half | kernel.own_place();
    }));
    return (order & ((std::int64_t{1} << half) - 1)).astype(int64);
  }

 private:
  [[nodiscard]] Array array_of(const exec::Column& column) const {
    return make_array(operation_, column.type, shape_, column.storage);
  }

  [[nodiscard]] Array sorted(const Array& keys) const {
    return array_of(exec::sorted_rows(operation_, column_of(operation_, keys), shape_.back()));
  }

  [[nodiscard]] Array map(const auto& body) const {
    KeyKernel kernel(operation_, bits_);
    return kernel.map(body(kernel));
  }

  Var key_of(KeyKernel& kernel, const Var& bits) const {
    trace::Tracer& tracer = trace::Tracer::current();
    return tracer.make(trace::sort_key(tracer.read(bits),
                                       tracer.read(kernel.word(parameters_.sign)),
                                       tracer.read(kernel.word(parameters_.infinity))));
  }

  [[nodiscard]] Array sorted_integers() const {
    const Dtype stored = bits_.dtype();
    const auto flipped = [&](const Array& x) {
      return parameters_.sign == 0 ? x : x ^ parameters_.sign;
    };
    return flipped(sorted(flipped(bits_.astype(widened(stored))))).astype(stored);
  }

  /// In order, the keys are: the negative numbers, a zero for each place, the positive numbers, and
  /// a NaN for each place. The many patterns of NaN leave room for that.
  [[nodiscard]] Array sorted_floats() const {
    const Word first_zero = parameters_.infinity;
    const Word last_zero = first_zero + shape_.back() - 1;
    const Word first_nan = last_zero + parameters_.infinity + 1;
    const Array keys = sorted(map([&](KeyKernel& kernel) {
      const Var bits = kernel.own_bits();
      const Var place = kernel.own_place();
      const Var zero = kernel.word(first_zero);
      const Var magnitude = bits & kernel.word(parameters_.sign - 1);
      const Var of_number =
          where(magnitude == bits, kernel.word(last_zero) + magnitude, zero - magnitude);
      return where(magnitude > kernel.word(parameters_.infinity), kernel.word(first_nan) + place,
                   where(magnitude == 0, zero + place, of_number));
    }));
    return map([&](KeyKernel& kernel) {
      const Buffer unsorted = kernel.read(bits_);
      const Var key = kernel.element_of(keys);
      const Var zero = kernel.word(first_zero);
      const Var nan = kernel.word(first_nan);
      const Var place = key - where(key < nan, zero, nan);
      Var bits = where(key < zero, kernel.word(first_zero + parameters_.sign) - key,
                       key - kernel.word(last_zero));
      when(place < kernel.word(shape_.back()),
           [&] { bits = kernel.in_own_row(unsorted, place).astype(bits.dtype()); });
      return bits.astype(bits_.dtype());
    });
  }

  /// A key has room for only half of such an element, so the low halves are sorted first.
  [[nodiscard]] Array places_of_wide() const {
    constexpr int half = 32;
    const Array by_low = sorted(map([&](KeyKernel& kernel) {
      return key_of(kernel, kernel.own_bits()) << half | kernel.own_place();
    }));
    const Array by_high = sorted(map([&](KeyKernel& kernel) {
      const Var place = kernel.element_of(by_low).astype(uint32);
      const Var key = key_of(kernel, kernel.in_own_row(kernel.read(bits_), place));
      return key >> half << half | kernel.own_place();
    }));
    Array order = map([&](KeyKernel& kernel) {
      const Var place = kernel.element_of(by_high).astype(uint32);
      return kernel.in_own_row(kernel.read(by_low), place).astype(uint32).astype(int64);
    });
    // Left lazy, it would keep both sets of keys alive.
    column_of(operation_, order);
    return order;
  }

  std::string_view operation_;
  Dtype type_;
  Shape shape_;
  trace::KeyParameters parameters_;
  Array bits_;
};

/// For long rows on the CPU, each of which it would leave to one thread.
bool suits_quicksort(const Array& rows, Wanted wanted, const backend::Capacity& capacity) {
  if (!capacity.has_wide_vectors) return false;
  const std::int64_t length = rows.shape(-1);
  if (length <= backend::cpu::least_sorted_span) return true;
  if (itemsize(rows.dtype()) < 4) return false;
  // Each sort of the keys is about a third of a radix sort's work.
  const std::int64_t sorts = itemsize(rows.dtype()) == 8 && wanted == Wanted::positions ? 2 : 1;
  return 3 * (rows.size() / length) >= sorts * capacity.compute_units;
}

}  // namespace

Array comparison_sort(std::string_view operation, Array rows, Wanted wanted) {
  const ComparisonSort sorter(operation, std::exchange(rows, {}));
  return wanted == Wanted::values ? sorter.values() : sorter.places();
}

bool suits_comparison_sort(const Array& rows, Wanted wanted) {
  runtime::Device& device = state_of(rows.device());
  const backend::Capacity& capacity = device.capacity();
  const Dtype type = rows.dtype();
  const std::int64_t length = rows.shape(-1);
  const Dtype keys = key_type(type, wanted);
  // A radix sort has 256 counts for each row, but takes only one pass for bytes.
  const bool is_of_bytes = itemsize(type) == 1;
  if (length <= (is_of_bytes && capacity.runs_tiles ? 512 : 2048)) return true;
  if (is_of_bytes ||
      length > std::min(most_places(type, wanted), device.granularity().compared_row))
    return false;
  const bool is_quicker = capacity.runs_tiles
                              ? suits_quicksort(rows, wanted, capacity)
                              : length <= schedule::longest_sorted_row(keys, capacity);
  // Unlike a radix sort, it holds its input to the end.
  const std::uint64_t bytes = rows.size() * (itemsize(type) + 3 * itemsize(keys));
  return is_quicker && (current_recording() != 0 || exec::could_fit(device, bytes));
}

}  // namespace headroom
