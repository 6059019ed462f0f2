#include "base/recording.hpp"

#include <atomic>

#include "base/fail.hpp"

namespace headroom {
namespace {

thread_local RecordingId current = 0;

}  // namespace

RecordingId current_recording() { return current; }

RecordingScope::RecordingScope() {
  static std::atomic<RecordingId> last = 0;
  refuse_while_recording("record", "recordings do not nest; call the inner lambda directly");
  current = ++last;
}

RecordingScope::~RecordingScope() { current = 0; }

void refuse_while_recording(std::string_view operation, std::string_view because) {
  if (current != 0) fail("{}: called inside hr::record, but {}", operation, because);
}

void fail_as_escaped() {
  fail(
      "an array that was made inside hr::record has escaped it, and has no values; return it from "
      "the lambda, and use the result of a replay");
}

}  // namespace headroom
