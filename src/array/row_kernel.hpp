#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>

#include <headroom/detail/kernel_call.hpp>

#include "random/row.hpp"
#include "trace/tracer.hpp"

// Kernels in which each element works on rows of arrays, for the laws with vector parameters.
namespace headroom {

/// An array seen as a `batch` of rows.
struct Rows {
  /// Each row is its last `axes` axes.
  explicit Rows(Array values, std::size_t axes = 1);
  /// Zeros, to be written.
  Rows(const Shape& shape, std::int64_t row_length, Dtype dtype, Device device);

  Array array;
  Shape batch;
  std::int64_t length = 1;
};

/// A list becomes an array of `real`, unless `parameter` is an array already.
Array as_array(const random::VectorSpec& spec, const VectorParameter& parameter, Dtype real,
               Device device);

/// That of the first array among the parameters and their items, or else the default.
Device device_among(std::initializer_list<const VectorParameter*> parameters);

/// `asked`, once the parameters' `batch` is known to broadcast to it.
Shape shape_of_draws(std::string_view law, const Shape& batch, const std::optional<Shape>& asked);

/// Records one kernel over `shape`, to which the batches of its rows broadcast.
class RowKernel {
 public:
  enum class Kind : std::uint8_t { map, launch };

  RowKernel(Kind kind, std::string_view operation, const Shape& shape, Device device);

  /// This element's row.
  random::Row read(const Rows& rows);
  random::Row write(Rows& rows);
  /// This element's number, from rows of one.
  Var number(const Rows& rows) { return read(rows)[0]; }
  /// In a map, without storing the array.
  Var element_of(const Array& array) { return call_.element_of(array); }
  /// A host number that may change without a new kernel.
  Var size(std::int64_t value) { return call_.number(value).astype(int64); }
  /// This element's place on the last axis.
  Var column() { return element_ % size(shape_.back()); }
  random::Stream& stream(Generator& generator);

  /// Ends a map, which is lazy.
  Array finish(const Var& result);
  /// Ends a launch, and runs it.
  void finish();

 private:
  random::Row row_in(const Buffer& buffer, const Rows& rows);

  Shape shape_;
  /// For a map, each element's flat index.
  std::optional<Array> positions_;
  detail::KernelCall call_;
  Var element_;
  std::optional<trace::Tracer::Literals> literals_;
};

}  // namespace headroom
