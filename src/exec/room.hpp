#pragma once

#include <cstdint>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <string_view>

#include <headroom/error.hpp>

#include "runtime/device.hpp"

// What happens when memory is refused.
namespace headroom::exec {

/// Frees the buffers that are cached in one physical memory, or in all if it is null.
void drop_caches(const memory::Ledger* ledger, bool wait_for_work);

/// Before a request that may still fit: runs the collectors if it is their time and, if no second
/// such request would fit, evaluates lazy arrays while there is room for their results.
void make_room_early(memory::Ledger& ledger, std::uint64_t bytes, bool about_to_block);

/// The ways of making room for one request, cheapest first.
class RoomMaker {
 public:
  RoomMaker(runtime::Device& device, std::uint64_t bytes, std::string_view operation)
      : device_(device), bytes_(bytes), operation_(operation) {}

  /// Tries the next way that applies. When none is left, throws `OutOfMemory` with a full report.
  /// `refusal` is the cause if it was not the ledger, such as the driver's word.
  void next(std::string_view refusal);

 private:
  enum class Way : std::uint8_t { drop_cache, wait, evaluate, collect, evict, look_again, give_up };

  enum class Outcome : std::uint8_t { not_applicable, done, worth_repeating };

  Outcome take(Way way, bool ledger_refused);
  Outcome evict_enough(bool ledger_refused);
  Outcome look_again();

  runtime::Device& device_;
  std::uint64_t bytes_;
  std::string_view operation_;
  Way way_ = Way::drop_cache;
  int repeats_ = 0;
  int quiet_looks_ = 0;
};

/// Repeats `attempt` until no driver refuses it memory, making room in between.
template <class Attempt>
void with_room(runtime::Device& device, std::uint64_t bytes, std::string_view operation,
               Attempt attempt) {
  for (RoomMaker room(device, bytes, operation);;) {
    try {
      return attempt();
    } catch (const OutOfMemory& refusal) {
      room.next(refusal.what());
    }
  }
}

/// For a look at every array, during which each seems to have one more holder. No other look, and
/// no `OverwritePermit`, overlaps it.
[[nodiscard]] std::unique_lock<std::shared_mutex> begin_sweep();

/// While it lives, making room on this thread runs no collector and evaluates nothing.
class RunNoOtherWork {
 public:
  RunNoOtherWork();
  RunNoOtherWork(const RunNoOtherWork&) = delete;
  RunNoOtherWork& operator=(const RunNoOtherWork&) = delete;
  ~RunNoOtherWork();

 private:
  bool was_nested_;
};

/// Making room may evaluate lazy arrays that only weak references lead to, and so read storage
/// that seemed to belong to one graph alone. Whoever overwrites such storage must exclude that.
class OverwritePermit {
 public:
  /// Made before looking at who holds what. No sweep starts until the first `release`.
  OverwritePermit();
  OverwritePermit(const OverwritePermit&) = delete;
  OverwritePermit& operator=(const OverwritePermit&) = delete;
  ~OverwritePermit();

  /// Fails if what was seen since then may no longer hold. Never waits.
  [[nodiscard]] bool acquire();
  void release();

 private:
  std::shared_lock<std::shared_mutex> lock_;
  std::uint64_t sweeps_seen_ = 0;
};

}  // namespace headroom::exec
