// The effect of the encoder count on a replay of 1,000 small launches, on the default device.

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <exception>
#include <vector>

#include <fmt/format.h>

#include <headroom/headroom.hpp>

namespace hr = headroom;

namespace {

constexpr int launches = 1000;

/// Only the first and the last launch change from one replay to the next.
hr::Array scale(hr::Array z, hr::Generator& /*gen*/) {
  for (int step = 0; step < launches; ++step) hr::eval(z *= 1.0001F);
  return z;
}

/// Every launch changes, since each draws afresh.
hr::Array wander(hr::Array z, hr::Generator& gen) {
  for (int step = 0; step < launches; ++step) hr::eval(z = gen.sample(hr::Normal(z, 1.0F)));
  return z;
}

/// The median, for each launch.
double microseconds(const auto& run) {
  std::vector<double> times(41);
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    run();
    hr::synchronize();
    time =
        std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(times);
  return times[times.size() / 2] / launches;
}

void report(const char* name, decltype(scale)* body) {
  hr::Generator gen(1);
  const hr::Array z = hr::array(std::vector(1024, 1.0F));
  fmt::print("{:<8}{:>12.2f}", name, microseconds([&] { body(z, gen); }));
  auto step = hr::record(body, z, gen);
  for (const int encoders : {1, 2, 4, 8}) {
    step.set_encoders(encoders);
    fmt::print("{:>8.2f}", microseconds([&] { step(z, gen); }));
  }
  fmt::print("\n");
}

}  // namespace

int main() try {
  fmt::print("{} ({}), microseconds for each launch\n", hr::default_device().name(),
             hr::default_device().info().model);
  fmt::print("{:<8}{:>12}{:>8}{:>8}{:>8}{:>8}\n", "", "unrecorded", 1, 2, 4, 8);
  report("scale", scale);
  report("wander", wander);
} catch (const std::exception& error) {
  fmt::print(stderr, "encoders: {}\n", error.what());
  return EXIT_FAILURE;
}
