#include <algorithm>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include <headroom/io.hpp>
#include <headroom/views.hpp>

#include "array/transfer.hpp"
#include "base/fail.hpp"
#include "io/npy_header.hpp"
#include "os/file.hpp"
#include "runtime/backing.hpp"

namespace headroom {
namespace {

template <std::size_t ItemBytes>
void reverse_each(std::span<std::byte> bytes) {
  for (std::size_t at = 0; at < bytes.size(); at += ItemBytes) {
    std::ranges::reverse(bytes.subspan(at, ItemBytes));
  }
}

class NpySource final : public runtime::Backing {
 public:
  NpySource(std::unique_ptr<os::InputFile> file, const io::NpyHeader& header)
      : file_(std::move(file)), header_(header) {}

  [[nodiscard]] Kind kind() const override { return Kind::file; }
  [[nodiscard]] bool is_intact() const override { return file_->is_unchanged(); }

  void read(std::span<const Extent> parts, std::span<std::byte> bytes) const override {
    // An array that has been read once is a value, whether or not it could be kept in memory.
    file_->outlast_replacement();
    file_->read(header_.data_offset, parts, bytes);
    if (header_.dtype == bool_) {
      for (std::byte& value : bytes) value = static_cast<std::byte>(value != std::byte{0});
    }
    if (!header_.foreign_byte_order) return;
    switch (itemsize(header_.dtype)) {
      case 2: reverse_each<2>(bytes); break;
      case 4: reverse_each<4>(bytes); break;
      case 8: reverse_each<8>(bytes); break;
      default: break;
    }
  }

 private:
  std::unique_ptr<os::InputFile> file_;
  io::NpyHeader header_;
};

/// The header waits for the first elements, so that a pipe gets nothing if they fail.
class NpySink final : public runtime::Sink {
 public:
  NpySink(const std::filesystem::path& path, std::string header)
      : file_("save", path), header_(std::move(header)) {}

  [[nodiscard]] bool is_sequential() const override { return file_.is_straight_through(); }

  void write(std::uint64_t offset, std::span<const std::byte> bytes) override {
    write_header();
    is_sequential() ? file_.write(bytes) : file_.write_at(header_.size() + offset, bytes);
  }

  void commit() {
    write_header();
    file_.sync();
    file_.commit();
  }

 private:
  void write_header() {
    if (!std::exchange(has_header_, true)) file_.write(std::as_bytes(std::span(header_)));
  }

  os::OutputFile file_;
  std::string header_;
  bool has_header_ = false;
};

}  // namespace

Array load(const std::filesystem::path& path, Device device) {
  auto file = std::make_unique<os::InputFile>("load", path);
  std::string start(std::min<std::uint64_t>(file->size(), io::longest_npy_header), '\0');
  file->read(0, std::as_writable_bytes(std::span(start)));
  const std::string subject = fmt::format("load: '{}'", path.native());
  const io::NpyHeader header = io::parse_npy_header(subject, start, file->size());

  // A column-major file holds the row-major elements of the transpose.
  Shape stored = header.shape;
  if (header.fortran_order) std::ranges::reverse(stored);
  const Array elements = from_file(subject, std::make_shared<NpySource>(std::move(file), header),
                                   stored, header.dtype, device);
  return header.fortran_order ? transpose(elements) : elements;
}

void save(const std::filesystem::path& path, const Array& array) {
  NpySink file(path, io::format_npy_header(array.dtype(), array.shape()));
  deliver(array, file);
  file.commit();
}

}  // namespace headroom
