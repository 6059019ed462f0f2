#include "io/npy_header.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>

#include <headroom/error.hpp>

#include "base/shape.hpp"

namespace headroom::io {
namespace {

constexpr std::uint64_t data_bytes = 4096;

void require(bool condition) {
  if (!condition) std::abort();
}

std::optional<NpyHeader> accepted(std::string_view start) {
  try {
    return parse_npy_header("fuzz", start, start.size() + data_bytes);
  } catch (const Error& error) {
    // A file must not be able to send control codes to the terminal.
    require(std::ranges::all_of(std::string_view(error.what()),
                                [](char c) { return c >= ' ' && c <= '~'; }));
    return std::nullopt;
  }
}

/// What is accepted lies inside the file, and survives being written and read again.
void check(std::string_view start) {
  const std::optional<NpyHeader> header = accepted(start);
  if (!header) return;
  const std::uint64_t bytes = element_count(header->shape) * itemsize(header->dtype);
  require(header->data_offset <= start.size());
  require(bytes <= start.size() + data_bytes - header->data_offset);

  const std::string written = format_npy_header(header->dtype, header->shape);
  const NpyHeader again = parse_npy_header("fuzz", written, written.size() + bytes);
  require(again.dtype == header->dtype && again.shape == header->shape);
  require(again.data_offset == written.size() && !again.fortran_order && !again.foreign_byte_order);
}

}  // namespace
}  // namespace headroom::io

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  headroom::io::check(input);
  // Again as the dict of a sound preamble, which few mutations would otherwise get past.
  std::string file = "\x93NUMPY";
  file += {1, 0, static_cast<char>(size), static_cast<char>(size >> 8U)};
  headroom::io::check(file.append(input));
  return 0;
}
