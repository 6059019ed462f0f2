// Runs sum(exp(x)) in a loop over a 256 MiB array. Each pass reads x once and stores nothing, so
// the peak stays at the size of x.

#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <iomanip>
#include <iostream>
#include <numbers>

#include <headroom/headroom.hpp>

namespace hr = headroom;

int main() try {
  constexpr std::int64_t side = 8192;
  constexpr int passes = 300;

  const hr::Array x = hr::reshape(hr::linspace(0, 1, side * side), {side, side});
  hr::eval(x);  // Or x would never be stored at all.

  auto total = hr::sum(hr::exp(x)).item<float>();  // The first pass compiles the kernel.

  const auto start = std::chrono::steady_clock::now();
  for (int pass = 0; pass < passes; ++pass) total = hr::sum(hr::exp(x)).item<float>();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

  constexpr double mib = 1 << 20;
  constexpr double count = side * side;
  constexpr double bytes = count * sizeof(float);
  const double seconds = elapsed.count() / passes;
  const auto peak = static_cast<double>(hr::memory_stats().peak);

  std::cout << std::fixed << std::setprecision(0)  //
            << "sum(exp(x)), " << passes << " times, for x of shape " << x.shape() << " in [0, 1]\n"
            << "device       " << x.device().name() << " (" << x.device().info().model << ")\n"
            << "result       " << total << " (calculus says " << count * (std::numbers::e - 1)
            << ")\n"
            << std::setprecision(3) << "time         " << seconds * 1e3 << " ms a pass\n"
            << std::setprecision(1) << "bandwidth    " << bytes / seconds / 1e9 << " GB/s\n"
            << "peak memory  " << peak / mib << " MiB (x itself is " << bytes / mib << " MiB)\n";
} catch (const std::exception& error) {
  std::cerr << "sum_exp: " << error.what() << '\n';
  return EXIT_FAILURE;
}
