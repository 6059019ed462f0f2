// The cost of allocating and freeing a buffer that the cache can supply, on the default device.
// It is this thread's CPU time in the quickest batch, so other programs hardly disturb it.

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <exception>
#include <limits>
#include <vector>

#include <fmt/format.h>

#include <headroom/headroom.hpp>

#include "base/bytes.hpp"
#include "exec/admission.hpp"
#include "runtime/registry.hpp"

namespace headroom {
namespace {

double cpu_nanoseconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) * 1e9 + static_cast<double>(now.tv_nsec);
}

/// Takes each size in turn, so that the cache holds them all and has to search.
double nanoseconds_each(const std::vector<std::uint64_t>& sizes) {
  constexpr int batches = 200;
  constexpr std::size_t batch = 4096;
  runtime::Device& device = runtime::default_device();
  clear_cache();
  double least = std::numeric_limits<double>::infinity();
  for (int round = 0; round < batches; ++round) {
    const double start = cpu_nanoseconds();
    for (std::size_t i = 0; i < batch; ++i) {
      exec::allocate(device, std::array{sizes[i % sizes.size()]}, "allocation");
    }
    least = std::min(least, (cpu_nanoseconds() - start) / batch);
  }
  return least;
}

void report(const char* name, const std::vector<std::uint64_t>& sizes) {
  const std::uint64_t before = counters().driver_allocations;
  const double nanoseconds = nanoseconds_each(sizes);
  fmt::print("{:<28}{:>6.0f} ns{:>16}\n", name, nanoseconds,
             counters().driver_allocations - before);
}

}  // namespace
}  // namespace headroom

int main() try {
  using namespace headroom;  // NOLINT(google-build-using-namespace)
  fmt::print("{:<22}{:>15}{:>16}\n", default_device().name(), "allocate + free", "driver calls");
  report("1 KiB", {kib});
  report("32 MiB", {32 * mib});
  std::vector<std::uint64_t> mixed{4 * kib};
  while (mixed.size() < 32) mixed.push_back(mixed.back() * 5 / 4);
  report("32 sizes, 4 KiB to 4 MiB", mixed);
} catch (const std::exception& error) {
  fmt::print(stderr, "allocation: {}\n", error.what());
  return EXIT_FAILURE;
}
