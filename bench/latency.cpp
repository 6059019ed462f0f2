// The time from a new expression to its first result on the default device, once that has started:
// in a process with empty caches, then in a second that finds the first one's kernels on disk. Each
// figure is the median over several such pairs.

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <system_error>

#include <fmt/format.h>

#include <headroom/headroom.hpp>

#include "timing.hpp"

namespace hr = headroom;

namespace {

struct Expression {
  const char* name;
  hr::Array (*build)(const hr::Array& x);
};

hr::Generator gen(1);

constexpr std::array<Expression, 11> expressions{{
    {"map", [](const hr::Array& x) { return hr::tanh(x) * hr::exp(-x * x) + 1; }},
    {"reduction", [](const hr::Array& x) { return hr::sum(hr::exp(x)); }},
    {"softmax",
     [](const hr::Array& x) {
       const hr::Array e = hr::exp(x - hr::max(x, {1}, true));
       return e / hr::sum(e, {1}, true);
     }},
    {"var", [](const hr::Array& x) { return hr::var(x, {0}); }},
    {"logsumexp", [](const hr::Array& x) { return hr::logsumexp(x, {0}); }},
    {"cumsum", [](const hr::Array& x) { return hr::cumsum(x); }},
    {"normal", [](const hr::Array& x) { return gen.sample(hr::Normal(x, 1)); }},
    {"gamma", [](const hr::Array& x) { return gen.sample(hr::Gamma(x)); }},
    {"extract", [](const hr::Array& x) { return hr::extract(x > 0, x); }},
    {"histogram", [](const hr::Array& x) { return hr::histogram(x, 100).counts; }},
    {"sort", [](const hr::Array& x) { return hr::sort(hr::ravel(x)); }},
}};

constexpr int pairs = 7;

/// For each expression, its seconds in each run.
using Times = std::array<std::array<double, pairs>, expressions.size()>;

void time_each(std::int64_t side, Times& times, int run) {
  const hr::Array x = hr::full({side, side}, 0.5f);
  // The first kernel of all also pays for starting the device and its compiler.
  hr::eval(x);
  hr::synchronize();
  for (std::size_t i = 0; i < expressions.size(); ++i)
    times.at(i).at(run) = bench::seconds_for([&] { return expressions.at(i).build(x); });
}

/// The parent never touches a device, so each child starts as a new program would.
void time_in_new_process(std::int64_t side, Times& times, int run) {
  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (child == 0) {
    try {
      time_each(side, times, run);
    } catch (const std::exception& error) {
      fmt::print(stderr, "latency: {}\n", error.what());
      std::exit(EXIT_FAILURE);
    }
    std::exit(EXIT_SUCCESS);
  }
  int status = 0;
  if (waitpid(child, &status, 0) != child || status != 0) throw std::runtime_error("a run failed");
}

/// Empty ones, for the library and for the drivers, which have their own.
class Caches {
 public:
  Caches() {
    if (mkdtemp(folder_.data()) == nullptr)
      throw std::system_error(errno, std::generic_category(), folder_);
    for (const char* cache : {"HEADROOM_CACHE_DIR", "CUDA_CACHE_PATH", "POCL_CACHE_DIR"})
      setenv(cache, (std::filesystem::path(folder_) / cache).c_str(), 1);
  }
  Caches(const Caches&) = delete;
  Caches& operator=(const Caches&) = delete;
  ~Caches() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

 private:
  std::string folder_ = std::filesystem::temp_directory_path() / "headroom-latency-XXXXXX";
};

void report(std::int64_t side, Times& compiled, Times& from_disk) {
  for (int run = 0; run < pairs; ++run) {
    const Caches caches;
    time_in_new_process(side, compiled, run);
    time_in_new_process(side, from_disk, run);
  }
  fmt::print("{0} x {0}, ms{1:>12}{2:>10}{3:>10}{4:>12}\n", side, "compiled", "least", "most",
             "from disk");
  for (std::size_t i = 0; i < expressions.size(); ++i) {
    std::ranges::sort(compiled.at(i));
    std::ranges::sort(from_disk.at(i));
    fmt::print("  {:<13}{:>12.0f}{:>10.0f}{:>10.0f}{:>12.1f}\n", expressions.at(i).name,
               1e3 * compiled.at(i)[pairs / 2], 1e3 * compiled.at(i).front(),
               1e3 * compiled.at(i).back(), 1e3 * from_disk.at(i)[pairs / 2]);
  }
  std::fflush(stdout);
}

}  // namespace

int main() try {
  void* const shared =
      mmap(nullptr, 2 * sizeof(Times), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  auto* const times = static_cast<Times*>(shared);
  for (const std::int64_t side : {1024, 8192}) report(side, times[0], times[1]);
} catch (const std::exception& error) {
  fmt::print(stderr, "latency: {}\n", error.what());
  return EXIT_FAILURE;
}
