#pragma once

#include <signal.h>  // NOLINT(modernize-deprecated-headers): <csignal> has no sigaction.

#include <array>

namespace headroom::backend::opencl {

/// Undoes what a driver does to the program's signal handling while this lives. On starting, PoCL
/// and its LLVM take over SIGINT, SIGTERM, SIGSEGV and a dozen more, and swallow SIGFPE.
class KeepSignalHandlers {
 public:
  KeepSignalHandlers();
  KeepSignalHandlers(const KeepSignalHandlers&) = delete;
  KeepSignalHandlers& operator=(const KeepSignalHandlers&) = delete;
  ~KeepSignalHandlers();

 private:
  /// By number. The real-time signals, from 32, are left alone.
  std::array<struct sigaction, 32> actions_{};
  stack_t stack_{};
};

}  // namespace headroom::backend::opencl
