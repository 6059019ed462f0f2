#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// A simulated CUDA driver and NVRTC, in one library that answers to both names. It copies memory,
// keeps the books and checks how it is used, but it never runs a kernel: results are zeros.
namespace simulated_cuda {

// Codes from cuda.h. NVRTC's functions fail with their nearest equivalent.
inline constexpr unsigned out_of_memory = 2;
inline constexpr unsigned stub_library = 34;
inline constexpr unsigned no_device = 100;
inline constexpr unsigned illegal_address = 700;
inline constexpr unsigned unknown_error = 999;

struct Card {
  std::string model = "Simulated GPU";
  int architecture = 80;
  bool integrated = false;
  /// Any size will do: pages are taken only when they are written to.
  std::uint64_t memory_bytes = std::uint64_t{8} << 30U;
  /// What cuMemGetInfo says, in place of the truth.
  std::optional<std::uint64_t> reported_free_bytes = std::nullopt;
  /// As on unified memory.
  bool never_refuses = false;
};

struct Machine {
  std::vector<Card> cards = {Card{}};
  int driver_major = 13;
  int nvrtc_major = 13;
  std::vector<int> nvrtc_architectures = {75, 80, 90};
};

/// Before discovery.
void install(const Machine& machine);

/// What has been taken and not given back.
struct Held {
  int contexts = 0;
  int streams = 0;
  int allocations = 0;
  int modules = 0;
  int events = 0;
  int nvrtc_programs = 0;
  int pins = 0;
  int graphs = 0;  ///< With their executable forms.
  std::uint64_t bytes = 0;

  friend bool operator==(const Held&, const Held&) = default;
};
Held held();

/// Each use that the real driver forbids, such as freeing memory that a kernel still needs.
std::vector<std::string> misuses();

/// How often a function has been called, by its exported name ("cuMemAlloc_v2").
int calls(const std::string& function);

/// The cards whose contexts are on this thread's stack, the current one last.
std::vector<int> context_stack();

struct Launch {
  unsigned groups = 0;
  unsigned group_size = 0;
  /// These two are known only for kernels from the simulated NVRTC.
  std::vector<std::uint64_t> buffers;
  std::uint64_t first_parameter = 0;
};
Launch last_launch();
std::vector<std::string> last_compiler_options();

/// From now on, kernels finish only when the host blocks on them or calls `finish_work`.
void hold_work();
void finish_work();
int unfinished_launches();

// Functions that give something back, or describe an error, are never failed or counted here.

/// Fails this thread's `n`th call from now, counting from 1, once.
void fail_nth_call(int n, unsigned code);
/// Fails every call of one function.
void fail_every(const std::string& function, unsigned code);
/// Ends both of those. Returns the function that failed last, if any did.
std::optional<std::string> stop_failing();

/// As after a kernel's fault: all that needs a context fails from now on.
void lose_contexts(unsigned code);

}  // namespace simulated_cuda
