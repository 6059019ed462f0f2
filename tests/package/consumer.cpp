#include <cmath>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <vector>

#include <headroom/headroom.hpp>

namespace hr = headroom;

int main() try {
  const std::vector<float> values{0.0f, 0.5f, -1.0f, 2.0f};
  double expected = 0;
  for (const double value : values) expected += std::exp(value);

  const auto total = hr::sum(hr::exp(hr::array(values))).item<double>();
  std::cout << "Headroom " << hr::version() << " on " << hr::default_device() << " gives " << total
            << " for " << expected << '\n';
  // The probe's child process is this program, however Headroom was linked into it.
  const bool probes = hr::probe(hr::device("cpu"), {.max_bytes = 8 << 20}).verified;
  return probes && std::abs(total / expected - 1) < 1e-6 ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return EXIT_FAILURE;
}
