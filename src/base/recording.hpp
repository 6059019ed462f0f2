#pragma once

#include <cstdint>
#include <string_view>

// The little that every layer must know about `record`.
namespace headroom {

/// Numbers the calls of `record`, from 1.
using RecordingId = std::uint32_t;

/// The one that this thread is inside, or 0.
RecordingId current_recording();

/// While it lives, this thread is inside a new recording.
class RecordingScope {
 public:
  RecordingScope();
  RecordingScope(const RecordingScope&) = delete;
  RecordingScope& operator=(const RecordingScope&) = delete;
  ~RecordingScope();
};

/// Throws if this thread is inside one.
void refuse_while_recording(std::string_view operation, std::string_view because);

/// For the use of an array that has outlived the recording that it was made in.
[[noreturn]] void fail_as_escaped();

/// A word that each replay of one recording supplies, to be added to a kernel's parameter.
struct Cue {
  /// 0 for a parameter that never changes.
  RecordingId recording = 0;
  std::uint32_t index = 0;

  explicit operator bool() const { return recording != 0; }
};

}  // namespace headroom
