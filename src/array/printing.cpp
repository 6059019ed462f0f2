#include <algorithm>
#include <cmath>
#include <ostream>
#include <string>
#include <vector>

#include <fmt/format.h>

#include <headroom/array.hpp>
#include <headroom/views.hpp>

#include "array/access.hpp"
#include "array/transfer.hpp"
#include "base/word.hpp"

namespace headroom {
namespace {

/// NumPy's defaults.
constexpr std::int64_t most_in_full = 1000;
constexpr std::int64_t edge_items = 3;
constexpr std::size_t line_width = 75;

/// The fewest digits that read back as the same value.
std::string spell(Word word, Dtype dtype) {
  if (dtype == bool_) return word != 0 ? "True" : "False";
  const Scalar value = to_scalar(word, dtype);
  if (!is_float(dtype)) return to_string(value);
  if (std::isnan(value.as<double>())) return "nan";
  std::string text = dtype == float64 ? to_string(value) : fmt::to_string(value.as<float>());
  for (int digits = 5; dtype == float16 && digits > 0 && std::isnormal(value.as<double>());
       --digits) {
    const double scale =
        std::pow(10.0, digits - 1 - std::floor(std::log10(std::fabs(value.as<double>()))));
    const double shorter = std::round(value.as<double>() * scale) / scale;
    if (convert(shorter, float16) == word) text = fmt::to_string(static_cast<float>(shorter));
  }
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

class Printer {
 public:
  explicit Printer(const Array& array) : whole_(array.shape()), shown_(whole_) {
    read_in_pieces(
        array.size() > most_in_full ? ends_of(array) : array,
        [&](std::span<const std::byte> piece) {
          for (std::size_t i = 0; i < piece.size() / itemsize(array.dtype()); ++i) {
            items_.push_back(spell(load_word(piece.data(), i, array.dtype()), array.dtype()));
            width_ = std::max(width_, items_.back().size());
          }
        });
  }

  std::string text() && {
    write_axis(0);
    return std::move(text_);
  }

 private:
  /// One view of all that is shown: each long axis becomes two, which end and where in it.
  Array ends_of(const Array& array) {
    const graph::View source = graph::contiguous(whole_);
    Shape shape;
    graph::View view;
    const auto add_axis = [&](std::int64_t length, std::int64_t stride) {
      shape.push_back(length);
      view.strides.push_back(stride);
    };
    auto spare_axes =
        std::ranges::count(whole_, 1) + static_cast<std::ptrdiff_t>(max_ndim - whole_.size());
    for (std::size_t axis = 0; axis < whole_.size(); ++axis) {
      const std::int64_t length = whole_[axis];
      const std::int64_t stride = source.strides[axis];
      if (length > 2 * edge_items && spare_axes-- > 0) {
        shown_[axis] = 2 * edge_items;
        add_axis(2, (length - edge_items) * stride);
        add_axis(edge_items, stride);
      } else if (length > 1) {
        add_axis(length, stride);
      }
    }
    return make_view("print", array, shape, view);
  }

  // NOLINTNEXTLINE(misc-no-recursion): once for each axis
  void write_axis(std::size_t axis) {
    if (axis == shown_.size()) {
      text_ += fmt::format("{:>{}}", items_[next_++], width_);
      return;
    }
    text_ += '[';
    for (std::int64_t i = 0; i < shown_[axis]; ++i) {
      if (i > 0) separate(axis);
      if (i == edge_items && shown_[axis] < whole_[axis]) {
        text_ += "...";
        separate(axis);
      }
      write_axis(axis + 1);
    }
    text_ += ']';
  }

  void separate(std::size_t axis) {
    const std::size_t column = text_.size() - (text_.rfind('\n') + 1);
    std::size_t breaks = shown_.size() - 1 - axis;
    if (breaks == 0 && column + width_ + 2 > line_width) breaks = 1;
    text_.append(breaks, '\n').append(breaks == 0 ? 1 : axis + 1, ' ');
  }

  Shape whole_;
  Shape shown_;
  std::vector<std::string> items_;
  std::size_t width_ = 0;
  std::size_t next_ = 0;
  std::string text_;
};

}  // namespace

std::ostream& operator<<(std::ostream& out, const Array& array) {
  return out << (array.size() == 0 ? "[]" : Printer(array).text());
}

}  // namespace headroom
