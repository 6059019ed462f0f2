#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include <headroom/memory.hpp>

namespace headroom::memory {

struct Limit {
  std::uint64_t bytes = 0;
  std::string reason;
};

/// What a byte that the driver has given us is doing.
enum class Use : std::uint8_t { live, in_flight, cached };

/// Counts the bytes held in one physical memory, and grants or refuses more.
class Ledger {
 public:
  /// Given the bytes held, the most that could be held now.
  using Gauge = std::function<Limit(std::uint64_t held)>;

  Ledger(Gauge gauge, std::optional<Limit> cap) : gauge_(std::move(gauge)), cap_(std::move(cap)) {}

  /// Counts `bytes` as live if they fit under the limit.
  [[nodiscard]] bool grant(std::uint64_t bytes);
  void move(std::uint64_t bytes, Use from, Use to);
  void release(std::uint64_t bytes, Use from);

  void set_cap(std::optional<Limit> cap);
  void reset_peak();
  [[nodiscard]] MemoryStats stats();

  /// The most that caches should keep.
  [[nodiscard]] std::uint64_t cache_allowance();

 private:
  std::uint64_t& count(Use use) { return counts_[static_cast<std::size_t>(use)]; }
  [[nodiscard]] std::uint64_t held() const { return counts_[0] + counts_[1] + counts_[2]; }
  Limit measure();
  void note_peak();

  std::mutex mutex_;
  Gauge gauge_;
  std::optional<Limit> cap_;
  std::array<std::uint64_t, 3> counts_{};
  std::uint64_t peak_ = 0;
  std::uint64_t last_limit_ = 0;
};

}  // namespace headroom::memory
