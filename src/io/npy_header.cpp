#include "io/npy_header.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <system_error>

#include "base/fail.hpp"
#include "base/shape.hpp"
#include "io/python_literal.hpp"

namespace headroom::io {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t length_offset = magic.size() + 2;
constexpr char host_order = std::endian::native == std::endian::little ? '<' : '>';

/// NumPy writes `code`, and reads `letter` and the type's name too.
struct TypeCode {
  Dtype dtype;
  std::string_view code;
  std::string_view letter;
};

constexpr auto type_codes = std::to_array<TypeCode>({
    {bool_, "b1", "?"},
    {int8, "i1", "b"},
    {int16, "i2", "h"},
    {int32, "i4", "i"},
    {int64, "i8", "q"},
    {uint8, "u1", "B"},
    {uint16, "u2", "H"},
    {uint32, "u4", "I"},
    {uint64, "u8", "Q"},
    {float16, "f2", "e"},
    {float32, "f4", "f"},
    {float64, "f8", "d"},
});

/// What to say about text that starts with `prefix`.
struct Diagnosis {
  std::string_view prefix;
  std::string_view message;
};

constexpr auto other_formats = std::to_array<Diagnosis>({
    {"PK\x03\x04", "is a zip archive, such as .npz; unzip it, and load a .npy file from inside"},
    {"PK\x05\x06", "is a zip archive, such as .npz, with nothing in it"},
    {"version https://git-lfs", "is a Git LFS pointer, not the data; run 'git lfs pull'"},
    {"\x1f\x8b", "is compressed with gzip; decompress it first"},
    {"\x89HDF", "is an HDF5 file; write the dataset you want with numpy.save"},
    {"\xc2\x93NUMPY", "was damaged by being copied as text; copy it again in binary mode"},
    {"\xef\xbf\xbdNUMPY", "was damaged by being copied as text; copy it again in binary mode"},
});

constexpr auto other_types = std::to_array<Diagnosis>({
    {"O", "Python objects; save an array of numbers whose rows have one length"},
    {"c", "complex numbers; save the real and imaginary parts separately"},
    {"M", "datetime values; convert them with astype('int64')"},
    {"m", "timedelta values; convert them with astype('int64')"},
    {"U", "strings; convert them to numbers"},
    {"S", "byte strings; convert them to numbers"},
    {"V", "raw bytes, as bfloat16 is saved; convert them with astype('float32')"},
    {"f16", "long doubles; convert them with astype('float64')"},
    {"f12", "long doubles; convert them with astype('float64')"},
});

void check_magic(std::string_view subject, std::string_view start) {
  if (start.empty()) fail("{} is empty", subject);
  if (magic.starts_with(start.substr(0, magic.size()))) return;
  for (const auto& [prefix, message] : other_formats) {
    if (start.starts_with(prefix)) fail("{} {}", subject, message);
  }
  fail("{} is not a .npy file: it starts with \"{}\", not NumPy's magic string; use numpy.save",
       subject, excerpt(start.substr(0, 16)));
}

/// The dict's text, which follows the magic string, the version and its own length.
std::string_view dict_text(std::string_view subject, std::string_view start) {
  const auto require = [&](std::size_t size) {
    if (start.size() >= size) return;
    fail("{} is truncated: it ends inside its header, at byte {}", subject, start.size());
  };
  const auto byte = [&](std::size_t at) { return static_cast<std::uint8_t>(start[at]); };

  require(length_offset);
  const unsigned major = byte(magic.size());
  const unsigned minor = byte(magic.size() + 1);
  if (major < 1 || major > 3 || minor != 0) {
    fail("{} has format version {}.{}; only 1.0, 2.0 and 3.0 are known", subject, major, minor);
  }
  const std::size_t text_offset = length_offset + (major == 1 ? 2 : 4);
  require(text_offset);
  std::size_t length = 0;
  for (std::size_t at = text_offset; at > length_offset; --at) length = length << 8U | byte(at - 1);
  if (length > longest_npy_header - text_offset) {
    fail("{} is damaged, or holds a large structured type: its header claims {} bytes, over {}",
         subject, length, longest_npy_header - text_offset);
  }
  require(text_offset + length);
  return start.substr(text_offset, length);
}

const Literal& entry(std::string_view subject, const Literal& dict, std::string_view key) {
  // Backwards, since in Python the last of a repeated key wins.
  for (std::size_t at = dict.items.size(); at > 0; at -= 2) {
    if (dict.items[at - 2].text == key) return dict.items[at - 1];
  }
  fail("{} has a damaged header: '{}' is missing", subject, key);
}

void read_type(std::string_view subject, const Literal& descr, NpyHeader& header) {
  if (descr.kind == Literal::Kind::sequence) {
    fail("{} holds a structured array; save each field as an array of its own", subject);
  }
  std::string_view code = descr.text;
  if (code.find_first_of("<>=|") == 0) {
    header.foreign_byte_order = code.find_first_of("<>") == 0 && code.front() != host_order;
    code.remove_prefix(1);
  }
  for (const TypeCode& type : type_codes) {
    if (code == type.code || code == type.letter || code == name(type.dtype)) {
      header.dtype = type.dtype;
      return;
    }
  }
  const auto* const known = std::ranges::find_if(
      other_types, [&](const Diagnosis& type) { return code.starts_with(type.prefix); });
  fail("{} has the unsupported type '{}': it holds {}", subject, excerpt(descr.text),
       known != other_types.end() ? known->message : "neither booleans, integers nor floats");
}

bool read_order(std::string_view subject, const Literal& order) {
  if (order.kind != Literal::Kind::word || (order.text != "True" && order.text != "False")) {
    fail("{} has a damaged header: 'fortran_order' is \"{}\", not True or False", subject,
         excerpt(order.text));
  }
  return order.text == "True";
}

Shape read_shape(std::string_view subject, const Literal& tuple) {
  const auto damaged = [&](std::string_view how) {
    fail("{} has a damaged header: the shape {} {}", subject, excerpt(tuple.text), how);
  };
  if (tuple.kind != Literal::Kind::sequence) damaged("is not a tuple");
  if (tuple.items.size() > max_ndim) {
    fail("{} has {} axes, and an array can have at most {}; merge some before saving it", subject,
         tuple.items.size(), max_ndim);
  }
  Shape shape;
  for (const Literal& item : tuple.items) {
    std::string_view digits = item.text;
    if (digits.ends_with('L')) digits.remove_suffix(1);  // Python 2's long integers.
    std::int64_t length = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), length);
    if (error == std::errc::result_out_of_range) damaged("has a length that overflows 64 bits");
    if (item.kind != Literal::Kind::word || error != std::errc{} ||
        end != digits.data() + digits.size()) {
      damaged("has a length that is not an integer");
    }
    shape.push_back(length);
  }
  return shape;
}

}  // namespace

NpyHeader parse_npy_header(std::string_view subject, std::string_view start,
                           std::uint64_t file_size) {
  check_magic(subject, start);
  const std::string_view text = dict_text(subject, start);
  const Literal dict = parse_literal(subject, text);
  if (dict.kind != Literal::Kind::dict) fail("{} has a damaged header: it is not a dict", subject);

  NpyHeader header;
  read_type(subject, entry(subject, dict, "descr"), header);
  header.fortran_order = read_order(subject, entry(subject, dict, "fortran_order"));
  header.shape = read_shape(subject, entry(subject, dict, "shape"));
  header.data_offset = text.data() - start.data() + text.size();
  // An unknown key might change what the elements mean.
  constexpr std::array<std::string_view, 3> keys{"descr", "fortran_order", "shape"};
  for (std::size_t at = 0; at < dict.items.size(); at += 2) {
    if (std::ranges::find(keys, dict.items[at].text) != keys.end()) continue;
    fail("{} has the unknown key '{}' in its header", subject, excerpt(dict.items[at].text));
  }

  check_shape(subject, header.shape, header.dtype);
  const std::uint64_t needed = element_count(header.shape) * itemsize(header.dtype);
  const std::uint64_t present = file_size - header.data_offset;
  if (present < needed) {
    fail("{} is truncated: {} of shape {} takes {} bytes, and only {} are there", subject,
         header.dtype, to_string(header.shape), needed, present);
  }
  return header;
}

std::string format_npy_header(Dtype dtype, const Shape& shape) {
  constexpr std::size_t alignment = 64;
  constexpr std::size_t text_offset = length_offset + 2;
  const std::string dict =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': {}, }}",
                  itemsize(dtype) == 1 ? '|' : host_order,
                  std::ranges::find(type_codes, dtype, &TypeCode::dtype)->code, to_string(shape));
  const std::size_t length =
      ceil_div(text_offset + dict.size() + 1, alignment) * alignment - text_offset;

  std::string header(magic);
  header += {1, 0, static_cast<char>(length & 0xffU), static_cast<char>(length >> 8U)};
  return header + fmt::format("{:<{}}\n", dict, length - 1);
}

}  // namespace headroom::io
