#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "backend/backend.hpp"
#include "memory/ledger.hpp"
#include "memory/quota.hpp"

namespace headroom::memory {

/// A position in a device's queue. Later work has a higher one.
using Ticket = std::uint64_t;

struct Block {
  std::unique_ptr<backend::Buffer> buffer;
  std::uint64_t bytes = 0;
  /// See `Holdings::uncharged`.
  bool uncharged = false;
};

/// One device's buffers that no array holds. Since its queue is in order, a buffer can be reused
/// while earlier work still runs; it can be freed only afterwards.
class BufferCache {
 public:
  BufferCache(Ledger& ledger, Quota& quota) : ledger_(ledger), quota_(quota) {}

  /// A buffer of this size or slightly more, now counted as live.
  std::optional<Block> take(std::uint64_t bytes);

  /// Takes a live buffer that work up to `last_use` may touch. `finished` is how far the queue is.
  void put(Block block, Ticket last_use, Ticket finished);

  /// Frees the oldest finished buffers until at most `keep` bytes are cached.
  void trim(std::uint64_t keep, Ticket finished);

  /// Counts one more tick of age, and frees the finished buffers that are older than `most`.
  void age(int most);

  [[nodiscard]] std::uint64_t in_flight_bytes();
  [[nodiscard]] bool empty();

 private:
  struct Entry {
    Block block;
    Ticket last_use = 0;
    Use use = Use::in_flight;
    int age = 0;
  };

  std::uint64_t& bytes_in(Use use) { return use == Use::cached ? cached_ : in_flight_; }
  void settle(Ticket finished);
  /// Moves to `evicted` the finished buffers that `should_go`, oldest first.
  template <class Predicate>
  void evict(std::vector<Block>& evicted, Predicate should_go);
  void free(std::vector<Block>& evicted);

  Ledger& ledger_;
  Quota& quota_;
  std::mutex mutex_;
  /// Oldest first.
  std::vector<Entry> entries_;
  std::uint64_t cached_ = 0;
  std::uint64_t in_flight_ = 0;
  Ticket settled_ = 0;
};

}  // namespace headroom::memory
