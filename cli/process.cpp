#include "process.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <thread>

#include "base/fail.hpp"
#include "os/file.hpp"

namespace headroom::cli {
namespace {

std::atomic<bool> is_deferring = false;
std::atomic<bool> is_interrupted = false;

/// A thread waits for the signals, because a handler could neither take a lock nor keep its
/// place: the compilers inside drivers install their own.
void exit_cleanly_when_interrupted() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread([signals] {
    int received = 0;
    do {
      sigwait(&signals, &received);
    } while (received == SIGINT && is_deferring && !is_interrupted.exchange(true));
    os::OutputFile::remove_drafts();
    std::_Exit(128 + received);
  }).detach();
}

/// Otherwise the next file opened would take a closed stream's number, and receive its text.
void reserve_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // Read-only, so that writing still fails.
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

}  // namespace

void prepare_process() {
  reserve_standard_streams();
  // A closed pipe and a file size limit become failed writes, which get a message.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  exit_cleanly_when_interrupted();
}

DeferredInterrupt::DeferredInterrupt() { is_deferring = true; }
DeferredInterrupt::~DeferredInterrupt() { is_deferring = false; }
bool DeferredInterrupt::has_come() { return is_interrupted; }

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    fail("cannot write to standard output: {}", std::generic_category().message(errno));
  }
}

}  // namespace headroom::cli
