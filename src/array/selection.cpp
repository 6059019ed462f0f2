#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include <headroom/control.hpp>
#include <headroom/creation.hpp>
#include <headroom/indexing.hpp>
#include <headroom/math.hpp>
#include <headroom/operators.hpp>
#include <headroom/reductions.hpp>
#include <headroom/views.hpp>

#include "array/access.hpp"
#include "array/compile_ahead.hpp"
#include "array/element_kernel.hpp"
#include "array/grain.hpp"
#include "array/patchwork.hpp"
#include "base/fail.hpp"
#include "trace/indexing.hpp"
#include "trace/reductions.hpp"

// The mask is packed into words. A running count of their bits, less those from an element on in
// its own word, gives a chosen element its place in the result.
namespace headroom {
namespace {

constexpr std::int64_t word_bits = ir::Sieve::word_bits;

/// One instruction on uint32s, without the guards that `<<` and `>>` have.
Var on_words(ir::Op op, const auto&... words) {
  trace::Tracer& tracer = trace::Tracer::current();
  return tracer.make(apply(op, tracer.read(words, uint32)...));
}

/// Some rows of elements, fewer than 2^32 in all, and a word of the mask for each row.
class Piece {
 public:
  Piece(std::string_view operation, const Array& mask, const Array& x, std::int64_t width)
      : operation_(operation),
        rows_(reshape(x, {-1, width})),
        columns_(positions(node_of(x)->device(), width).astype(uint32)),
        words_(packed(reshape(mask, rows_.shape()))),
        ends_(total(counts(), {.axes = 1U << 0, .is_running = true}, words_.shape())) {
    eval(ends_);
  }

  /// Waits for the device.
  [[nodiscard]] std::int64_t count() const {
    return slice(ends_, {-1}, {ends_.size()}).item<std::int64_t>();
  }

  void write_chosen(Array& result, std::int64_t first) const {
    const bool sifts = device().capacity().runs_tiles && columns_.size() == word_bits;
    sifts ? sift(result, first) : scatter(result, first);
  }

 private:
  [[nodiscard]] runtime::Device& device() const { return node_of(rows_)->device(); }

  void sift(Array& result, std::int64_t first) const {
    ElementKernel kernel(operation_);
    kernel.sift(kernel.element_of(rows_), words_, ends_, result, first,
                positions(device(), rows_.shape()));
  }

  void scatter(Array& result, std::int64_t first) const {
    const Dtype index = index_type(result.size());
    ElementKernel kernel(operation_);
    const Buffer buffer = kernel.write(result);
    const Var word = kernel.element_of(words_);
    const Var onward = on_words(ir::Op::shift_right, word, column(kernel));
    const Var end = kernel.element_of(ends_).astype(index) + kernel.number(first, index);
    const Var place = end - on_words(ir::Op::popcount, onward).astype(index);
    const Var value = kernel.element_of(rows_);
    when((onward & 1) != 0, [&] { trace::store_at(buffer, place, value); });
    kernel.scatter();
  }

  /// Masked, since the CPU also computes lanes past the end, which hold anything.
  [[nodiscard]] Var column(ElementKernel& kernel) const {
    return kernel.element_of(columns_) & (word_bits - 1);
  }

  /// `sum` and `cumsum` would take 64 bits.
  [[nodiscard]] Array total(const Array& terms, graph::Reduce how, const Shape& shape) const {
    how.reduction = &trace::reduction_of(trace::Fold::sum, uint32);
    return make_array(operation_, node_of(terms)->device(), uint32, shape, how, {{node_of(terms)}});
  }

  [[nodiscard]] Array bit_of_each_column() const {
    ElementKernel kernel(operation_);
    return kernel.map(on_words(ir::Op::shift_left, Var(1, uint32), column(kernel)));
  }

  [[nodiscard]] Array packed(const Array& mask) const {
    if (columns_.size() == 1) return mask.astype(uint32);
    const Array bits = bit_of_each_column();
    // The CPU would compute them again for each row.
    if (device().capacity().runs_tiles) eval(bits);
    return total(where(mask, bits, 0), {.axes = 1U << 1}, {mask.shape(0), 1});
  }

  [[nodiscard]] Array counts() const {
    ElementKernel kernel(operation_);
    return kernel.map(on_words(ir::Op::popcount, kernel.element_of(words_)));
  }

  std::string_view operation_;
  Array rows_;
  Array columns_;
  Array words_;
  Array ends_;
};

/// Packing takes launches of its own, so small work has a word for each element. So has what is
/// left over from whole words.
std::vector<Piece> pieces_of(std::string_view operation, const Array& mask, const Array& x) {
  const std::int64_t in_words =
      node_of(x)->device().granularity().is_large(x.size()) ? x.size() - x.size() % word_bits : 0;
  std::vector<Piece> pieces;
  const auto add = [&](std::int64_t start, std::int64_t stop, std::int64_t width) {
    if (start == stop) return;
    pieces.emplace_back(operation, slice(ravel(mask), {start}, {stop}),
                        slice(ravel(x), {start}, {stop}), width);
  };
  add(0, in_words, word_bits);
  add(in_words, x.size(), 1);
  return pieces;
}

/// The chosen elements of a slab, counted but not yet written.
class Choice {
 public:
  Choice(std::string_view operation, const Array& mask, const Array& x)
      : pieces_(pieces_of(operation, mask, x)) {
    for (const Piece& piece : pieces_) starts_.push_back(starts_.back() + piece.count());
  }

  [[nodiscard]] std::int64_t count() const { return starts_.back(); }

  void write(Array& result, std::int64_t first) const {
    for (std::size_t i = 0; i < pieces_.size(); ++i) {
      if (starts_[i] < starts_[i + 1]) pieces_[i].write_chosen(result, first + starts_[i]);
    }
  }

 private:
  std::vector<Piece> pieces_;
  std::vector<std::int64_t> starts_{0};
};

/// Stores row-major copies of those that lie across the order in which they are read.
void turn_round(Array& mask, Array& x) {
  std::vector<Array> copies;
  for (Array* operand : {&mask, &x}) {
    if (Grain::across(*operand)) copies.push_back(*operand = copy_of(*operand));
  }
  eval(copies);
}

Array select_whole(std::string_view operation, Array mask, Array x) {
  turn_round(mask, x);
  compile_ahead(operation, {&mask, &x}, [&] {
    Array all = unwritten(operation, node_of(x)->device(), x.dtype(), x.size());
    for (const Piece& piece : pieces_of(operation, mask, x)) piece.write_chosen(all, 0);
  });
  const Choice choice(operation, mask, x);
  if (choice.count() == 0) return zeros(0, x.dtype(), x.device());
  Array result = unwritten(operation, node_of(x)->device(), x.dtype(), choice.count());
  choice.write(result, 0);
  return result;
}

Array select_in_slabs(std::string_view operation, const Array& mask, const Array& x) {
  runtime::Device& device = node_of(x)->device();
  const std::vector<Box> slabs =
      boxes_along(x.shape(), 0, x.size(), slab_elements(device, itemsize(int64)));
  std::vector<std::int64_t> starts{0};
  for (const Box& slab : slabs)
    starts.push_back(starts.back() + sum(slab.of(mask)).item<std::int64_t>());
  if (starts.back() == 0) return zeros(0, x.dtype(), x.device());

  const auto chosen_from = [=, &device](std::size_t first, std::size_t end) {
    Array result = unwritten(operation, device, x.dtype(), starts[end] - starts[first]);
    for (std::size_t i = first; i < end; ++i) {
      if (starts[i] == starts[i + 1]) continue;
      Choice(operation, slabs[i].of(mask), slabs[i].of(x)).write(result, starts[i] - starts[first]);
    }
    return result;
  };
  // The slabs need room beside the result.
  if (fits_whole(device, 3 * starts.back() * itemsize(x.dtype()) / 2))
    return chosen_from(0, slabs.size());
  return chain(operation, x.dtype(), starts, std::array{mask, x},
               [chosen_from](std::size_t i) { return chosen_from(i, i + 1); });
}

/// `condition` has the shape of `x`.
Array select(std::string_view operation, const Array& condition, const Array& x) {
  refuse_while_recording(operation,
                         "the length of its result depends on the values; use hr::where, which "
                         "keeps the shape");
  runtime::Device& device = node_of(x)->device();
  require_same_device(operation, device, *node_of(condition));
  claim_room_for_scans(condition);
  claim_room_for_scans(x);
  // For the running count, row-major copies of the mask and `x`, and a result that takes
  // everything.
  const bool has_room = std::in_range<std::uint32_t>(x.size()) &&
                        fits_whole(device, x.size() * (itemsize(uint32) + 2 * itemsize(x.dtype())));
  const Array mask = condition.astype(bool_);
  return has_room ? select_whole(operation, mask, x) : select_in_slabs(operation, mask, x);
}

Array true_positions(std::string_view operation, const Array& x) {
  return select(operation, x, reshape(arange(x.size(), int64, x.device()), x.shape()));
}

void check_mask(const Array& mask) {
  if (mask.ndim() == 1) return;
  fail("compress: the mask has shape {}, but must have one axis; for more, use extract",
       to_string(mask.shape()));
}

}  // namespace

Array extract(const Array& mask, const Array& x) {
  if (mask.size() != x.size()) {
    fail("extract: the mask has shape {} and the array {}, but it needs an element for each",
         to_string(mask.shape()), to_string(x.shape()));
  }
  return select("extract", reshape(mask, x.shape()), x);
}

Array compress(const Array& mask, const Array& x) { return compress(mask, ravel(x), 0); }

Array compress(const Array& mask, const Array& x, int axis) {
  check_mask(mask);
  resolve_axis("compress", axis, x.shape().size());
  if (mask.shape() == x.shape()) return select("compress", mask, x);
  return take(x, true_positions("compress", mask), axis);
}

std::vector<Array> nonzero(const Array& x) {
  if (x.ndim() == 0) fail("nonzero: the array has no axes; use flatnonzero");
  std::vector<Array> coordinates(x.shape().size());
  Array rest = true_positions("nonzero", x);
  for (std::size_t axis = coordinates.size() - 1; axis > 0; --axis) {
    coordinates[axis] = rest % x.shape()[axis];
    rest = rest / x.shape()[axis];
  }
  coordinates.front() = std::move(rest);
  return coordinates;
}

Array flatnonzero(const Array& x) { return true_positions("flatnonzero", x); }

}  // namespace headroom
