#pragma once

// The cases of sweep.cpp. Each needs to read its inputs once and write its result once.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <headroom/headroom.hpp>

namespace bench {

namespace hr = headroom;

using Inputs = std::vector<hr::Array>;
using Expression = std::function<hr::Array(const Inputs&)>;

struct Case {
  std::string name;
  hr::Dtype dtype;
  std::vector<hr::Shape> inputs;
  Expression expression;
};

class Cases {
 public:
  /// Most cases have an input of about `bytes`.
  explicit Cases(std::int64_t bytes) : bytes_(bytes), n_(bytes / 4) {
    sizes();
    slices();
    stencils();
    broadcasts();
    reductions();
    transposes();
    transposed_operands();
    softmaxes();
    scans();
    short_axes();
    images();
    for (const std::int64_t columns : {std::int64_t{3}, side(n_) - 1}) {
      statistics({n_ / columns, columns});
      rearrangements({n_ / columns, columns});
      selections({n_ / columns, columns});
    }
    for (const hr::Dtype dtype : {hr::int8, hr::float16, hr::float64}) in_type(dtype);
  }

  /// So many of random shapes, axes and types, to find what the fixed list does not.
  Cases(std::int64_t bytes, int count) : bytes_(bytes), n_(bytes / 4) {
    for (int i = 0; i < count; ++i) any_case();
  }

  [[nodiscard]] const std::vector<Case>& all() const { return cases_; }

 private:
  using Reduction = hr::Array (*)(const hr::Array&, const hr::Axes&, bool);

  static hr::Array add(const Inputs& x) { return x[0] + x[1]; }
  static std::int64_t side(std::int64_t n) { return std::llround(std::sqrt(n)); }

  /// Names it like "sum[0] f32 8192x8192", after its first input.
  void list(const std::string& what, std::vector<hr::Shape> inputs, Expression expression,
            hr::Dtype dtype = hr::float32) {
    std::string name = fmt::format("{} {}{} {}", what, hr::name(dtype).front(),
                                   8 * hr::itemsize(dtype), fmt::join(inputs[0], "x"));
    cases_.push_back({std::move(name), dtype, std::move(inputs), std::move(expression)});
  }

  void reduce(const char* name, Reduction reduction, const hr::Shape& shape, const hr::Axes& axes,
              hr::Dtype dtype = hr::float32) {
    const auto expression = [=](const Inputs& x) { return reduction(x[0], axes, false); };
    list(fmt::format("{}[{}]", name, fmt::join(axes, ",")), {shape}, expression, dtype);
  }

  void reduce_each_way(const hr::Shape& shape, const hr::Axes& axes) {
    reduce("sum", hr::sum, shape, axes);
    reduce("max", hr::max, shape, axes);
    reduce("argmax", hr::argmax, shape, axes);
  }

  /// The addition makes it a stored array, and no longer a view.
  void transpose(const hr::Shape& shape, const hr::Axes& axes, hr::Dtype dtype = hr::float32) {
    const auto expression = [=](const Inputs& x) { return hr::transpose(x[0], axes) + 1; };
    list(fmt::format("transpose[{}]", fmt::join(axes, ",")), {shape}, expression, dtype);
  }

  static hr::Array softmax_along(const hr::Array& x, int axis) {
    const hr::Array e = hr::exp(x - hr::max(x, {axis}, true));
    return e / hr::sum(e, {axis}, true);
  }

  void softmax(const hr::Shape& shape, hr::Dtype dtype = hr::float32) {
    list("softmax", {shape}, [](const Inputs& x) { return softmax_along(x[0], -1); }, dtype);
  }

  void standardize(const hr::Shape& shape) {
    list("standardize[1]", {shape}, [](const Inputs& x) {
      return (x[0] - hr::mean(x[0], {1}, true)) / hr::std(x[0], {1}, true);
    });
  }

  void cumsum(const hr::Shape& shape, int axis, hr::Dtype dtype = hr::float32) {
    const auto expression = [=](const Inputs& x) { return hr::cumsum(x[0], axis); };
    list(fmt::format("cumsum[{}]", axis), {shape}, expression, dtype);
  }

  void take_rows(const hr::Shape& shape, hr::Dtype dtype = hr::float32) {
    const auto expression = [rows = shape[0]](const Inputs& x) {
      return hr::take(x[0], hr::arange(rows, hr::int64) * 7919 % rows, 0);
    };
    list("take[0]", {shape}, expression, dtype);
  }

  void sizes() {
    std::vector<std::int64_t> lengths{n_ - 1, n_, n_ + 1};
    for (std::int64_t n = 1000; n <= 1'000'000'000; n *= 10) lengths.push_back(n);
    for (const std::int64_t n : lengths) list("add", {n, n}, add);
    for (const std::int64_t n : lengths) reduce("sum", hr::sum, n, {0});
    reduce("max", hr::max, n_ + 1, {0});
    reduce("argmax", hr::argmax, n_ + 1, {0});
  }

  void slices() {
    const std::int64_t n = n_;
    const hr::Shape square{side(n), side(n)};
    const auto tail = [n](const Inputs& x) { return hr::slice(x[0], {1}, {n}); };
    const auto inner = [](const Inputs& x) { return hr::slice(x[0], {1, 1}, {-1, -1}); };
    list("slice[1:]", {n}, [=](const Inputs& x) { return tail(x) + 1; });
    list("slice[1:].sum", {n}, [=](const Inputs& x) { return hr::sum(tail(x)); });
    list("slice[1:]-[:-1]", {n},
         [=](const Inputs& x) { return tail(x) - hr::slice(x[0], {0}, {-1}); });
    // It reads half of the elements, but every line of the cache.
    list("slice[::2]", {n}, [=](const Inputs& x) { return hr::slice(x[0], {0}, {n}, {2}) + 1; });
    list("slice.filter", {n}, [=](const Inputs& x) {
      hr::Array total = hr::slice(x[0], {0}, {n - 8});
      for (int tap = 1; tap <= 8; ++tap)
        total = total + hr::slice(x[0], {tap}, {n - 8 + tap}) * tap;
      return total;
    });
    list("slice[::-1]", {n},
         [=](const Inputs& x) { return hr::slice(x[0], {-1}, {-n - 1}, {-1}) + 1; });
    list("slice[1:-1,1:-1]", {square}, [=](const Inputs& x) { return inner(x) + 1; });
    list("slice[1:-1,1:-1].sum", {square}, [=](const Inputs& x) { return hr::sum(inner(x)); });
  }

  /// The Laplacian of all but the edges.
  void stencils() {
    const auto laplacian = [](const Inputs& x) {
      const auto moved = [&](int axis, int by) {
        std::vector<std::int64_t> start(x[0].ndim(), 1);
        std::vector<std::int64_t> stop;
        for (const std::int64_t length : x[0].shape()) stop.push_back(length - 1);
        start[axis] += by;
        stop[axis] += by;
        return hr::slice(x[0], start, stop);
      };
      hr::Array total = moved(0, 0) * (-2 * x[0].ndim());
      for (int axis = 0; axis < x[0].ndim(); ++axis)
        total = total + moved(axis, -1) + moved(axis, 1);
      return total;
    };
    const std::int64_t edge = std::llround(std::cbrt(n_));
    for (const hr::Shape& shape : {hr::Shape{side(n_), side(n_)},
                                   {n_ / 1026, 1026},
                                   {edge, edge, edge},
                                   {n_ / 16'900, 130, 130}})
      list("slice.stencil", {shape}, laplacian);
  }

  void broadcasts() {
    for (const std::int64_t columns : {std::int64_t{3}, side(n_) - 1, side(n_), n_ / 3}) {
      const std::int64_t rows = n_ / columns;
      list("broadcast.row", {{rows, columns}, {columns}}, add);
      list("broadcast.column", {{rows, columns}, {rows, 1}}, add);
    }
    list("broadcast.outer", {{side(n_), 1}, {side(n_)}}, add);
    list("broadcast.middle", {{n_ / 10'000, 100, 100}, {n_ / 10'000, 1, 100}}, add);
    list("broadcast.middle", {{n_ / 15, 5, 3}, {n_ / 15, 1, 3}}, add);
  }

  void reductions() {
    for (const int axis : {0, 1}) {
      for (const std::int64_t columns : {std::int64_t{3}, std::int64_t{100}, side(n_), n_ / 3}) {
        reduce_each_way({n_ / columns, columns}, {axis});
      }
      for (const std::int64_t columns : {std::int64_t{16}, side(n_) - 1, n_ / 100}) {
        reduce("sum", hr::sum, {n_ / columns, columns}, {axis});
      }
    }
    const std::int64_t edge = std::llround(std::cbrt(n_));
    for (const hr::Axes& axes : {hr::Axes{0}, {1}, {2}, {0, 1}, {0, 2}, {1, 2}}) {
      reduce_each_way({edge - 1, edge, edge + 1}, axes);
    }
    reduce_each_way({9, n_ / 9}, {0});
    reduce_each_way({n_ / 1024, 1024}, {1});
    reduce_each_way({n_ / 2000, 40, 50}, {1});
    reduce("sum", hr::sum, {n_ / 15, 5, 3}, {1});
    reduce("sum", hr::sum, {5, n_ / 15, 3}, {1});
    for (const auto& [shape, axes] : {std::pair<hr::Shape, hr::Axes>{{n_ / 8000, 2000, 4}, {1}},
                                      {{n_ / 8192, 512, 8, 2}, {0, 2}},
                                      {{n_ / 80'000, 100, 200, 4}, {0, 2}},
                                      {{4, 100, n_ / 9200, 23}, {1, 3}}}) {
      reduce("sum", hr::sum, shape, axes);
      reduce("argmax", hr::argmax, shape, axes);
    }
  }

  void transposes() {
    for (const std::int64_t length : {side(n_), side(n_) - 1}) {
      transpose({length, length}, {1, 0});
      list("transpose.add", {{length, length}},
           [](const Inputs& x) { return x[0] + hr::transpose(x[0]); });
    }
    for (const std::int64_t narrow : {3, 17, 100}) {
      transpose({n_ / narrow, narrow}, {1, 0});
      transpose({narrow, n_ / narrow}, {1, 0});
    }
    const std::int64_t edge = std::llround(std::cbrt(n_));
    for (const hr::Axes& axes : {hr::Axes{0, 2, 1}, {1, 0, 2}, {2, 1, 0}}) {
      transpose({edge - 1, edge, edge + 1}, axes);
    }
    for (const std::int64_t small : {3, 8, 20})
      transpose({n_ / (small * small), small, small}, {0, 2, 1});
    transpose({n_ / 144, 12, 12}, {1, 0, 2});
    for (const hr::Axes& axes : {hr::Axes{1, 0, 2}, {2, 1, 0}})
      transpose({16, n_ / 6400, 400}, axes);
    transpose({512, n_ / 1024, 2}, {1, 0, 2});
    transpose({1024, n_ / 131'072, 16, 8}, {2, 1, 3, 0});
    transpose({32, n_ / 32'768, 64, 16}, {2, 1, 3, 0});
    transpose({bytes_ / 200, 200}, {1, 0}, hr::int8);
  }

  /// As a file in Fortran order gives them.
  void transposed_operands() {
    for (const std::int64_t columns : {std::int64_t{100}, side(n_)}) {
      const hr::Shape shape{n_ / columns, columns};
      for (const hr::Axes& axes : {hr::Axes{0}, {1}, {0, 1}}) {
        list(fmt::format("transposed.dot[{}]", fmt::join(axes, ",")), {shape, {columns, shape[0]}},
             [=](const Inputs& x) { return hr::sum(x[0] * hr::transpose(x[1]), axes); });
      }
      for (const int axis : {0, 1}) {
        list(fmt::format("transposed.cumsum[{}]", axis), {shape},
             [=](const Inputs& x) { return hr::cumsum(hr::transpose(x[0]), axis); });
      }
      list("transposed.roll[0]", {shape},
           [](const Inputs& x) { return hr::roll(hr::transpose(x[0]), 1, 0); });
    }
  }

  void softmaxes() {
    for (const std::int64_t columns :
         {3, 7, 10, 32, 100, 1000, 4097, 8192, 32768, 100'003, 1 << 20}) {
      if (columns <= n_) softmax({n_ / columns, columns});
    }
    list("softmax.scaled", {{side(n_), side(n_)}},
         [](const Inputs& x) { return softmax_along(x[0] * 0.125F, -1); });
    // As over the channels of images.
    for (const auto& [channels, pixels] :
         {std::pair{3, 50'176}, {21, 4096}, {256, 196}, {8192, 1024}}) {
      const hr::Shape shape{n_ / channels / pixels, channels, pixels};
      if (shape[0] == 0) continue;
      list("softmax[1]", {shape}, [](const Inputs& x) { return softmax_along(x[0], 1); });
      standardize(shape);
    }
    // Over the pixels of each channel. The crop keeps their two axes from merging.
    if (const std::int64_t images = n_ / 65'536; images > 0) {
      list("cropped.center[1,2]", {{images, 64, 64, 16}}, [=](const Inputs& x) {
        const hr::Array crop = hr::slice(x[0], {0, 1, 1}, {images, 63, 63});
        return crop - hr::mean(crop, {1, 2}, true);
      });
    }
  }

  void scans() {
    cumsum(n_, 0);
    cumsum(n_ + 1, 0);
    cumsum({n_ / 7, 7}, 1);
    cumsum({9, n_ / 9}, 0);
    for (const std::int64_t columns : {150, 3001, 22'363, 67'041})
      cumsum({n_ / columns, columns}, 0);
    for (const int axis : {0, 1}) {
      for (const std::int64_t columns : {std::int64_t{3}, std::int64_t{100}, side(n_), n_ / 3}) {
        cumsum({n_ / columns, columns}, axis);
      }
    }
    const std::int64_t edge = std::llround(std::cbrt(n_));
    for (const int axis : {0, 1, 2}) cumsum({edge - 1, edge, edge + 1}, axis);
  }

  /// As in many rows of points in space.
  void short_axes() {
    list("length", {{n_ / 3, 3}},
         [](const Inputs& x) { return hr::sqrt(hr::sum(x[0] * x[0], {1})); });
    list("cross", {{n_ / 6, 3}, {n_ / 6, 3}}, [rows = n_ / 6](const Inputs& x) {
      const auto term = [&](int i, int j) {
        return hr::slice(x[0], {0, i}, {rows, i + 1}) * hr::slice(x[1], {0, j}, {rows, j + 1});
      };
      return hr::concatenate(
          {term(1, 2) - term(2, 1), term(2, 0) - term(0, 2), term(0, 1) - term(1, 0)}, 1);
    });
    const std::int64_t many = n_ / 210;
    for (const hr::Shape& shape : {hr::Shape{many, 70, 3}, {70, many, 3}, {3, many, 70}}) {
      reduce("sum", hr::sum, shape, {1});
      reduce("sum", hr::sum, shape, {0, 2});
      reduce("argmax", hr::argmax, shape, {0, 2});
      for (const hr::Axes& axes : {hr::Axes{0, 2, 1}, {1, 0, 2}, {2, 1, 0}}) transpose(shape, axes);
      for (const int axis : {0, 1}) cumsum(shape, axis);
    }
  }

  static hr::Array variance(const hr::Array& x, const hr::Axes& axes, bool keepdims) {
    return hr::var(x, axes, keepdims);
  }

  /// A batch of them, with three bytes for each pixel.
  void images() {
    const hr::Shape shape{std::max<std::int64_t>(1, bytes_ / 230'400), 240, 320, 3};
    const auto add_case = [&](const char* name, Expression expression) {
      list(name, {shape}, std::move(expression), hr::uint8);
    };
    for (const hr::Axes& axes : {hr::Axes{0}, {1, 2}, {0, 1, 2}})
      reduce("mean", hr::mean, shape, axes, hr::uint8);
    reduce("var", variance, shape, {0, 1, 2}, hr::uint8);
    add_case("flip[2]", [](const Inputs& x) { return hr::flip(x[0], {2}) + 1; });
    add_case("roll[2]", [](const Inputs& x) { return hr::roll(x[0], 5, 2); });
    add_case("pad[1,2]",
             [](const Inputs& x) { return hr::pad(x[0], {{0, 0}, {4, 4}, {4, 4}, {0, 0}}); });
    add_case("histogram", [](const Inputs& x) { return hr::histogram(x[0], 16, {0, 256}).counts; });
  }

  void statistics(const hr::Shape& shape) {
    for (const hr::Axes& axes : {hr::Axes{0}, {1}, {0, 1}}) {
      reduce("mean", hr::mean, shape, axes);
      reduce("var", variance, shape, axes);
      reduce("logsumexp", hr::logsumexp, shape, axes);
      list(fmt::format("max-min[{}]", fmt::join(axes, ",")), {shape},
           [=](const Inputs& x) { return hr::max(x[0], axes) - hr::min(x[0], axes); });
    }
    list("weighted.sum[0]", {shape, {shape[0], 1}},
         [](const Inputs& x) { return hr::sum(x[0] * x[1], {0}); });
    standardize(shape);
    list("logsoftmax", {shape},
         [](const Inputs& x) { return x[0] - hr::logsumexp(x[0], {1}, true); });
    list("broadcast.divide", {shape, {shape[1]}}, [](const Inputs& x) { return x[0] / x[1]; });
    list("astype.int32", {shape}, [](const Inputs& x) { return x[0].astype(hr::int32); });
  }

  void rearrangements(const hr::Shape& shape) {
    for (const int axis : {0, 1}) {
      list(fmt::format("concatenate[{}]", axis), {shape, shape},
           [=](const Inputs& x) { return hr::concatenate(x, axis); });
      list(fmt::format("roll[{}]", axis), {shape},
           [=](const Inputs& x) { return hr::roll(x[0], 1, axis); });
    }
    list("stack[2]", {shape, shape, shape}, [](const Inputs& x) { return hr::stack(x, 2); });
    // Shorter rows would each use a part of the line that they fetch.
    if (shape[1] >= 64) take_rows(shape);
    list("pad", {shape}, [](const Inputs& x) { return hr::pad(x[0], 1); });
    list("roll.stencil", {shape}, [](const Inputs& x) {
      const auto beside = [&](int axis) {
        return hr::roll(x[0], 1, axis) + hr::roll(x[0], -1, axis);
      };
      return beside(0) + beside(1) - 4 * x[0];
    });
  }

  void selections(const hr::Shape& shape) {
    list("extract", {shape}, [](const Inputs& x) { return hr::extract(x[0] > 0.5, x[0]); });
    list("histogram", {shape},
         [](const Inputs& x) { return hr::histogram(x[0], 100, {0, 1}).counts; });
    list("bincount", {shape}, [](const Inputs& x) {
      return hr::bincount(hr::ravel(x[0] * 100).astype(hr::int32), hr::Length{101});
    });
  }

  void in_type(hr::Dtype dtype) {
    const std::int64_t n = bytes_ / static_cast<std::int64_t>(hr::itemsize(dtype));
    const hr::Shape matrix{n / 8192, 8192};
    list("add", {n + 1, n + 1}, add, dtype);
    list("broadcast.row", {matrix, {8192}}, add, dtype);
    reduce("sum", hr::sum, n + 1, {0}, dtype);
    reduce("sum", hr::sum, matrix, {0}, dtype);
    reduce("max", hr::max, matrix, {1}, dtype);
    reduce("argmax", hr::argmax, matrix, {1}, dtype);
    transpose(matrix, {1, 0}, dtype);
    reduce("sum", hr::sum, {n / 33, 33}, {1}, dtype);
    for (const std::int64_t narrow : {3, 33}) {
      transpose({n / narrow, narrow}, {1, 0}, dtype);
      transpose({narrow, n / narrow}, {1, 0}, dtype);
    }
    take_rows(matrix, dtype);
    take_rows({n / 500, 500}, dtype);
    cumsum(n, 0, dtype);
    if (dtype == hr::int8) return;
    softmax(matrix, dtype);
    softmax({n / 50'257, 50'257}, dtype);
  }

  /// Of two to four axes, all but one of them with lengths that are evenly spread in magnitude.
  hr::Shape any_shape(std::int64_t elements) {
    const int rank = std::array{2, 2, 2, 3, 3, 4}[below(6)];
    std::vector<std::int64_t> lengths;
    for (int axis = 1; axis < rank; ++axis) {
      const double most_bits = std::min(rank == 2 ? 17.0 : 11.0, std::log2(elements) - rank + axis);
      lengths.push_back(std::llround(std::exp2(1 + (most_bits - 1) * below(1000) / 1000)));
      elements /= lengths.back();
    }
    lengths.insert(lengths.begin() + below(rank), elements);
    return lengths;
  }

  void any_case() {
    const hr::Dtype dtype = std::array{hr::float32, hr::float32, hr::float32, hr::float64,
                                       hr::float64, hr::float16, hr::int8}[below(7)];
    const hr::Shape shape = any_shape(bytes_ / static_cast<std::int64_t>(hr::itemsize(dtype)));
    const auto rank = static_cast<int>(shape.size());
    std::vector<std::int64_t> axes;
    while (std::ranges::is_sorted(axes)) {
      axes.clear();
      for (int axis = 0; axis < rank; ++axis) axes.insert(axes.begin() + below(axis + 1), axis);
    }
    std::vector<std::int64_t> some(axes.begin(), axes.begin() + 1 + below(rank - 1));
    // A matrix has only one other order, and would always be reduced along its rows.
    if (below(2) == 0) some.front() = axes.back();
    std::ranges::sort(some);
    switch (below(dtype == hr::int8 ? 7 : 8)) {
      case 0:
      case 1: return transpose(shape, axes, dtype);
      case 2:
      case 3: return reduce("sum", hr::sum, shape, some, dtype);
      case 4: return reduce("max", hr::max, shape, some, dtype);
      case 5: return reduce("argmax", hr::argmax, shape, some, dtype);
      case 6: return cumsum(shape, below(rank), dtype);
      default: return softmax(shape, dtype);
    }
  }

  /// The standard fixes the engine's numbers, but not what its distributions make of them.
  int below(int limit) { return static_cast<int>(engine_() % static_cast<unsigned>(limit)); }

  std::mt19937 engine_;  // NOLINT(cert-msc*): the cases are to repeat
  std::int64_t bytes_;
  std::int64_t n_;  // The float32 elements in that many bytes.
  std::vector<Case> cases_;
};

}  // namespace bench
