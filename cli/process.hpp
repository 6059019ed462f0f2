#pragma once

#include <string_view>

namespace headroom::cli {

/// Sets how the process meets signals and closed streams. Call it before any thread starts.
void prepare_process();

/// While it lives, the first Ctrl-C is only noted, so that the command can wind up.
class DeferredInterrupt {
 public:
  DeferredInterrupt();
  DeferredInterrupt(const DeferredInterrupt&) = delete;
  DeferredInterrupt& operator=(const DeferredInterrupt&) = delete;
  ~DeferredInterrupt();

  static bool has_come();
};

/// Writes to standard output at once, or throws.
void print(std::string_view text);

}  // namespace headroom::cli
