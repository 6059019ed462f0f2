#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <type_traits>

namespace headroom {

/// A 128-bit hash: wide enough to stand in for the content it was taken from.
struct Digest {
  std::uint64_t low = 0;
  std::uint64_t high = 0;

  friend bool operator==(const Digest&, const Digest&) = default;

  struct Hash {
    std::size_t operator()(const Digest& digest) const { return digest.low; }
  };
};

Digest digest_of(std::span<const std::byte> bytes);

/// Gathers values' bytes, to be hashed in one go. It needs no heap.
class Fingerprint {  // NOLINT(*-member-init): the bytes are read only once they are written
 public:
  template <class T>
    requires std::has_unique_object_representations_v<T>
  void add(const T& value) {
    constexpr std::size_t size = sizeof(std::array<T, 1>);
    if (size_ + size > bytes_.size()) fold();
    std::memcpy(&bytes_[size_], static_cast<const void*>(&value), size);
    size_ += size;
  }

  void add_all(const auto& values) {
    add(values.size());
    for (const auto& value : values) add(value);
  }

  [[nodiscard]] Digest digest() const { return digest_of(std::span(bytes_).first(size_)); }

 private:
  /// Makes room, by putting their digest in the place of all the bytes so far.
  void fold();

  std::array<std::byte, 512> bytes_;
  std::size_t size_ = 0;
};

/// 32 hexadecimal digits.
std::string to_string(const Digest& digest);

}  // namespace headroom
