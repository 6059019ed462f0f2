#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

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

/// 32 hexadecimal digits.
std::string to_string(const Digest& digest);

}  // namespace headroom
