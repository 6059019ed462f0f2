#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>

namespace headroom {

inline constexpr std::uint64_t kib = 1024;
inline constexpr std::uint64_t mib = 1024 * kib;
inline constexpr std::uint64_t gib = 1024 * mib;

/// With libstdc++ 12, `std::ranges::copy` from constant bytes takes them one at a time.
inline void copy_bytes(std::span<const std::byte> from, std::span<std::byte> to) {
  if (!from.empty()) std::memcpy(to.first(from.size()).data(), from.data(), from.size());
}

/// For people: "512 B", "1.50 GiB".
std::string format_bytes(std::uint64_t bytes);

/// Reads "2GiB", "512M", "1.5 gb", "4096" or "50%" (of `whole`). Every unit is binary.
/// Anything else throws, with the accepted forms and `setting` as the operation.
std::uint64_t parse_bytes(std::string_view setting, std::string_view text, std::uint64_t whole);

}  // namespace headroom
