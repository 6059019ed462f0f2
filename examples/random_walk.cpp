// A million walkers, each pulled towards 0: the mean of every draw depends on the one before.
// The variance after any number of steps is known exactly, and the program checks it.

#include <cmath>
#include <cstdlib>
#include <exception>
#include <iostream>

#include <headroom/headroom.hpp>

namespace hr = headroom;

int main() try {
  constexpr int walkers = 1'000'000;
  constexpr int steps = 100;
  constexpr double pull = 0.99;

  hr::Generator gen(42);
  const hr::Array end = hr::map(
      [&](hr::Var x, hr::Rng& rng) {
        hr::loop(steps, [&] { x = rng.sample(hr::Normal(pull * x, 1)); });
        return x;
      },
      hr::zeros(walkers), gen);

  // The walk fuses into the reduction, so no walker is ever stored.
  const auto variance = hr::mean(hr::square(end)).item<double>();
  const double exact = (1 - std::pow(pull, 2 * steps)) / (1 - pull * pull);
  const double standard_error = exact * std::sqrt(2.0 / walkers);

  std::cout << walkers << " walkers, " << steps << " steps, on " << end.device() << '\n'
            << "variance     " << variance << " +- " << standard_error << '\n'
            << "exact        " << exact << '\n'
            << "peak memory  " << hr::memory_stats().peak << " bytes\n";
  return std::abs(variance - exact) < 4 * standard_error ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::cerr << "random_walk: " << error.what() << '\n';
  return EXIT_FAILURE;
}
