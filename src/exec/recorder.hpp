#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "base/recording.hpp"
#include "exec/job.hpp"
#include "exec/room.hpp"

namespace headroom::exec {

/// What a thread would have run, with its arrays numbered.
struct Script {
  struct Array {
    std::uint64_t bytes = 0;
    /// Null unless it was captured, and so has its elements already.
    runtime::StorageRef captured;
  };
  struct Entry {
    runtime::Step step;
    /// By slot. Anything for those that are no array.
    std::vector<std::size_t> arrays;
  };

  RecordingId id = 0;
  runtime::Device* device = nullptr;
  std::vector<Array> arrays;
  std::vector<Entry> entries;
};

/// While it lives, this thread's jobs are written down instead of run.
class Recorder {
 public:
  Recorder();
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  /// Null if this thread has none.
  static Recorder* current();

  /// Makes new storage stand for an array that only a replay will fill.
  void enlist(runtime::Storage& array);
  /// The number of an array that it has enlisted.
  [[nodiscard]] std::optional<std::size_t> number_of(const runtime::Storage& array) const;

  /// Enlists the job's outputs.
  void add(const Job& job);

  Script take() { return std::move(script_); }

 private:
  std::size_t number_for(const runtime::StorageRef& array);

  RecordingScope scope_;
  /// Whatever that ran would be recorded too.
  RunNoOtherWork undisturbed_;
  Script script_;
  std::unordered_map<const runtime::Storage*, std::size_t> captured_;
};

}  // namespace headroom::exec
