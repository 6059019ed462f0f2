#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>

#include <headroom/probe.hpp>

#include "memory/limits.hpp"

// `headroom::probe` is the function, hence the name.
namespace headroom::probing {

/// A stretch of a subject's buffers, taken end to end. In whole MiB.
struct Range {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  [[nodiscard]] std::uint64_t size() const { return end - begin; }
};

/// What is known once the driver has started, and has taken its own memory.
struct Facts {
  std::optional<std::uint64_t> free_bytes;
  /// Whether buffers are pages of the process: backed when written, and charged to its cgroup.
  bool uses_host_pages = false;
  /// What `RLIMIT_AS` and `RLIMIT_DATA` leave.
  std::optional<memory::Limit> address_space;
};

struct Reading {
  double seconds = 0;
  std::uint64_t wrong_words = 0;
  std::uint64_t launches = 1;
};

/// The driver said no, in whichever call. It may yet say yes to less.
class Refusal : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Nothing more can be asked of the subject.
class Halt : public std::runtime_error {
 public:
  Halt(ProbeStop by, const std::string& reason) : std::runtime_error(reason), cause(by) {}

  ProbeStop cause;
};

/// The device under test: a stack of buffers. Each call waits for the device, decides nothing, and
/// may throw `Refusal` or `Halt`.
class Subject {
 public:
  virtual ~Subject() = default;

  /// Comes first.
  virtual Facts open() = 0;
  virtual void push(std::uint64_t bytes) = 0;
  virtual void pop() = 0;
  /// Writes the pattern.
  virtual Reading fill(Range range) = 0;
  /// Compares with the pattern.
  virtual Reading check(Range range) = 0;
};

}  // namespace headroom::probing
