#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "exec/plan.hpp"
#include "exec/residency.hpp"

namespace headroom::exec {

/// Replays a plan. Any number of threads may use it.
class Player {
 public:
  Player(runtime::Device& device, Plan plan);
  Player(const Player&) = delete;
  Player& operator=(const Player&) = delete;
  ~Player();

  [[nodiscard]] std::uint64_t peak_bytes() const { return plan_.peak_bytes; }

  [[nodiscard]] int encoders() const { return encoder_count_; }
  void set_encoders(int count);

  struct Cues {
    std::span<const Word> words;
    /// Whether those that move a position are multiples of the widest pack.
    bool keep_packs_aligned = true;
  };

  /// `arrays` are the inputs and then new storage for the outputs, which start at `first_output`.
  void play(std::vector<runtime::StorageRef> arrays, std::size_t first_output, Cues cues);

 private:
  class Reel;

  void queue(const Held& held, Cues cues, const runtime::Failures::Record& record);

  runtime::Device& device_;
  std::mutex mutex_;
  Plan plan_;
  std::atomic<int> encoder_count_;
  /// From the first run on, the plan's own arrays stay where they are.
  std::atomic<bool> is_resident_ = false;
  Held kept_;
  std::vector<runtime::VerdictRef> kept_verdicts_;
  bool assumes_alignment_ = true;
  /// Null until the next run makes it. Last, since its end waits for the work that uses the rest.
  std::unique_ptr<Reel> reel_;
};

}  // namespace headroom::exec
