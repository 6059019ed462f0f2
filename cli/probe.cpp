#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include <headroom/probe.hpp>

#include "base/bytes.hpp"
#include "base/fail.hpp"
#include "commands.hpp"
#include "os/environment.hpp"
#include "probe_report.hpp"
#include "process.hpp"

namespace headroom::cli {
namespace {

std::uint64_t parse_size(std::string_view option, const std::string& text, std::uint64_t unit) {
  char* end = nullptr;
  const double bytes = std::strtod(text.c_str(), &end) * static_cast<double>(unit);
  const bool in_range = bytes >= mib && bytes < 0x1p62;
  if (*end != '\0' || !in_range) {
    fail<UsageError>("{} needs a number of {}, such as {}, that comes to at least 1 MiB; not '{}'",
                     option, unit == mib ? "MiB" : "GiB", unit == mib ? "256" : "4 or 0.5", text);
  }
  return static_cast<std::uint64_t>(bytes);
}

Device ask_for_one_of(const std::vector<Device>& gpus) {
  const std::size_t usual = std::ranges::find(gpus, default_device()) - gpus.begin();
  for (std::size_t i = 0; i < gpus.size(); ++i) {
    fmt::print(stderr, "  {}  {:<10}{}\n", i + 1, gpus[i].name(), gpus[i].info().model);
  }
  while (true) {
    fmt::print(stderr, "Probe which GPU? [{}] ", usual + 1);
    std::string answer;
    if (!std::getline(std::cin, answer))
      fail<UsageError>("no GPU was chosen; name it with --device");
    std::erase(answer, ' ');
    if (answer.empty()) return default_device();
    for (std::size_t i = 0; i < gpus.size(); ++i) {
      if (answer == std::to_string(i + 1) || answer == gpus[i].name()) return gpus[i];
    }
    fmt::print(stderr, "Give a number from 1 to {}.\n", gpus.size());
  }
}

Device choose_device(const std::optional<std::string>& name) {
  if (name) return device(*name);
  if (os::environment("HEADROOM_DEVICE")) return default_device();
  std::vector<Device> gpus = devices();
  std::erase_if(gpus, [](Device each) { return !each.info().gpu; });
  if (gpus.empty()) {
    fmt::print(stderr, "No GPU was found, so this probes the cpu. 'headroom devices' says why.\n");
  } else if (gpus.size() > 1) {
    if (isatty(STDIN_FILENO) != 0 && isatty(STDERR_FILENO) != 0) return ask_for_one_of(gpus);
    fmt::print(stderr, "Probing {}, the default of {} GPUs. Choose another with --device.\n",
               default_device().name(), gpus.size());
  }
  return default_device();
}

/// On a terminal, one line that changes. Elsewhere, a line for each tenth of a phase.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (is_terminal_) std::fputs(erase, stderr);
  }

  void show(const ProbeReport& so_far, ProbePhase phase, std::uint64_t bytes) {
    const bool is_committing = phase == ProbePhase::committing;
    const std::uint64_t whole = is_committing ? so_far.ceiling_bytes : so_far.committed_bytes;
    const std::pair place(phase, bytes * (is_terminal_ ? 1000 : 10) / std::max(whole, mib));
    if (bytes == 0 || std::exchange(last_, place) == place) return;
    const char* doing = is_committing                    ? "committed"
                        : phase == ProbePhase::verifying ? "verified"
                                                         : "in one buffer:";
    const std::string line =
        fmt::format("{}  {} {} of {}{}", is_terminal_ ? erase : "", doing, format_bytes(bytes),
                    format_bytes(whole), is_terminal_ ? "" : "\n");
    std::fputs(line.c_str(), stderr);
  }

 private:
  static constexpr const char* erase = "\r\033[K";

  bool is_terminal_ = isatty(STDERR_FILENO) != 0;
  std::optional<std::pair<ProbePhase, std::uint64_t>> last_;
};

}  // namespace

void run_probe(const ProbeArguments& arguments) {
  ProbeOptions options{.force = arguments.force};
  if (arguments.chunk_mb) options.chunk_bytes = parse_size("--chunk-mb", *arguments.chunk_mb, mib);
  if (arguments.max_gb) options.max_bytes = parse_size("--max-gb", *arguments.max_gb, gib);
  // Mesa's OpenCL hides Intel's GPUs without it.
  setenv("RUSTICL_ENABLE", "iris", /*overwrite=*/0);
  const Device chosen = choose_device(arguments.device);

  bool has_heading = arguments.json;
  const auto print_heading = [&](const ProbeReport& so_far) {
    if (!std::exchange(has_heading, true)) print(probe_heading(so_far));
  };
  const DeferredInterrupt interrupt;
  options.should_stop = DeferredInterrupt::has_come;
  const ProbeReport report = [&] {
    ProgressLine line;
    options.on_progress = [&](const ProbeReport& so_far, ProbePhase phase, std::uint64_t bytes) {
      print_heading(so_far);
      line.show(so_far, phase, bytes);
    };
    return probe(chosen, options);
  }();
  print_heading(report);
  print(arguments.json ? probe_json(report, arguments.force)
                       : probe_result(report, arguments.force));

  if (report.stopped_by == ProbeStop::interrupt) throw Interrupted();
  if (!report.suggested_limit()) fail("probe: no usable figure: {}", report.stop_reason);
}

}  // namespace headroom::cli
