#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <headroom/dtype.hpp>
#include <headroom/shape.hpp>

namespace headroom::io {

/// What comes before the elements in a `.npy` file.
struct NpyHeader {
  Dtype dtype{};
  Shape shape;
  bool fortran_order = false;
  bool foreign_byte_order = false;
  std::uint64_t data_offset = 0;
};

/// The most that format 1.0 can hold. Only structured types need more.
inline constexpr std::size_t longest_npy_header = 10 + 0xffff;

/// `start` is the file's first `longest_npy_header` bytes, or all of it. Throws, beginning with
/// `subject`, unless the file holds an array that the library supports, with all of its elements.
NpyHeader parse_npy_header(std::string_view subject, std::string_view start,
                           std::uint64_t file_size);

/// For row-major elements in the host's byte order.
std::string format_npy_header(Dtype dtype, const Shape& shape);

}  // namespace headroom::io
