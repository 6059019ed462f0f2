#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include <headroom/array.hpp>

namespace headroom {

/// A histogram's bins of one width, for the elements of an array.
class EqualBins {
 public:
  using Range = std::pair<double, double>;

  /// From the least element to the greatest.
  EqualBins(const Array& x, std::int64_t count);
  EqualBins(const Array& x, std::int64_t count, Range range);

  [[nodiscard]] const Array& edges() const { return edges_; }
  /// Each element's uint32 bin, or one past the last. A kernel must have room for the edges whole.
  [[nodiscard]] Array find(const Array& x) const;

 private:
  Array edges_;
  std::optional<Range> range_;
};

}  // namespace headroom
