// Streams sum(exp(x)) through a memory limit, beside the ceilings of this machine.
//
//   streaming_bench file [GiB]   from a cached file, under 256 MiB
//   streaming_bench host [GiB]   on a discrete GPU, from host memory, under 2 GiB

#include <fcntl.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include <headroom/headroom.hpp>

#include "base/bytes.hpp"
#include "base/fail.hpp"
#include "os/descriptor.hpp"
#include "os/pages.hpp"
#include "runtime/registry.hpp"

namespace headroom {
namespace {

/// In GB/s: the median of five runs after a warm-up.
double rate(const char* name, std::uint64_t bytes, const std::function<void()>& run) {
  run();
  std::vector<double> seconds(5);
  for (double& each : seconds) {
    const auto start = std::chrono::steady_clock::now();
    run();
    each = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(seconds);
  const double speed = static_cast<double>(bytes) / seconds[2] / 1e9;
  fmt::print("{:<40}{:8.2f} GB/s\n", name, speed);
  return speed;
}

Array uniform(std::uint64_t bytes) {
  static Generator gen(1);
  return gen.sample(Uniform(0.0F, 1.0F), bytes / sizeof(float));
}

void sum_exp(const Array& x) {
  const double mean = sum(exp(x)).item<double>() / static_cast<double>(x.size());
  if (std::abs(mean - std::expm1(1.0)) > 1e-3) fail("the mean of exp(x) came to {}", mean);
}

void report_share(double streamed, double ceiling) {
  fmt::print("{:<40}{:8.0f} %\n", "  share of the ceiling", 100 * streamed / ceiling);
}

void from_a_file(std::uint64_t bytes) {
  const std::filesystem::path path = "streaming_bench.npy";
  save(path, uniform(bytes));
  const double reading = rate("pread, 1 MiB at a time", bytes, [&] {
    const os::Descriptor file = os::open_file(path, O_RDONLY);
    const os::Pages buffer(mib);
    for (std::uint64_t at = 0; at < bytes; at += mib)
      os::read_fully(path.native(), file.get(), at, {buffer.data(), mib});
  });
  Array x = uniform(gib);
  eval(x);
  const double computing = rate("in memory", gib, [&] { sum_exp(x); });
  x = load(path);
  set_memory_limit(256 * mib);
  report_share(rate("streamed", bytes, [&] { sum_exp(x); }), std::min(reading, computing));
  std::filesystem::remove(path);
}

double pinned_upload_rate() {
  backend::Backend& driver = runtime::default_device().backend();
  const os::Pages pages(gib);
  const std::span all(pages.data(), pages.size());
  os::touch(all);
  const auto pin = driver.pin(all);
  const auto channel = driver.open_channel();
  const std::span source = pin ? all : channel->staging();
  const auto buffer = driver.allocate(gib);
  return rate("pinned upload", gib, [&] {
    for (std::uint64_t at = 0; at < gib; at += source.size()) channel->write(*buffer, at, source);
  });
}

void from_the_host(std::uint64_t bytes) {
  if (default_device().info().unified) fail("{} has no memory of its own", default_device().name());
  const double copying = pinned_upload_rate();
  set_memory_limit(2 * gib);
  for (const std::uint64_t each : {bytes, 256 * mib}) {
    std::vector<Array> arrays(bytes / each);
    for (Array& x : arrays) eval(x = uniform(each));
    const std::string name = fmt::format("streamed, {} x {}", arrays.size(), format_bytes(each));
    report_share(rate(name.c_str(), bytes, [&] { std::ranges::for_each(arrays, sum_exp); }),
                 copying);
  }
}

}  // namespace
}  // namespace headroom

int main(int argc, char** argv) try {
  using namespace headroom;  // NOLINT(google-build-using-namespace)
  const std::string source = argc > 1 ? argv[1] : "file";
  if (source != "file" && source != "host") fail("usage: streaming_bench [file|host] [GiB]");
  const std::uint64_t bytes = gib * (argc > 2 ? std::stoull(argv[2]) : source == "file" ? 4 : 16);
  fmt::print("{} ({}), {}\n", default_device().name(), default_device().info().model,
             format_bytes(bytes));
  source == "file" ? from_a_file(bytes) : from_the_host(bytes);
} catch (const std::exception& error) {
  fmt::print(stderr, "streaming: {}\n", error.what());
  return EXIT_FAILURE;
}
