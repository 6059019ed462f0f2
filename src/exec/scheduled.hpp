#pragma once

#include <optional>
#include <vector>

#include "base/digest.hpp"
#include "runtime/device.hpp"
#include "schedule/schedule.hpp"

namespace headroom::exec {

/// The stages for a graph. A loop builds the same graph on every pass but for its numbers, so they
/// are borrowed from a small cache if they can be.
class Scheduled {
 public:
  Scheduled(const graph::Snapshot& graph, const runtime::Device& device,
            const schedule::Budget& budget);

  std::vector<schedule::Stage>& stages() { return schedule_.stages; }
  /// Whether they have just been made, and will be kept.
  [[nodiscard]] bool is_new() const { return is_new_; }
  /// See `Job::key`.
  [[nodiscard]] std::optional<Digest> key_of_stage(std::size_t stage) const;
  /// For next time. They must be as they were given.
  void keep();

 private:
  struct Schedule {
    std::vector<schedule::Stage> stages;
    /// Other threads may change a graph as it is scheduled, so one key can lead to several.
    std::uint64_t serial = 0;
  };

  std::optional<Digest> key_;
  Schedule schedule_;
  bool is_new_ = false;
};

}  // namespace headroom::exec
