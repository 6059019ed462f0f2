// A tracing garbage collector, Boehm's, owns the arrays, as it would in Julia, R or a JVM. It sees
// only their few bytes of handle, so by itself it has no reason to run. Headroom asks it to.
//
//   garbage_collector [MIB]    the size of each array, 256 by default; the limit is 8 times that

#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <iomanip>
#include <iostream>
#include <new>
#include <utility>

#include <gc/gc.h>

#include <headroom/headroom.hpp>

namespace hr = headroom;

namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr std::int64_t mib = 1 << 20;
constexpr int passes = 300;

/// Moves an array to the collector's heap. It is destroyed some time after the last pointer goes.
const hr::Array* manage(hr::Array array) {
  void* cell = GC_MALLOC_ATOMIC(sizeof array);
  if (cell == nullptr) throw std::bad_alloc();
  const auto destroy = [](void* dead, void*) { static_cast<hr::Array*>(dead)->~Array(); };
  GC_REGISTER_FINALIZER(cell, destroy, nullptr, nullptr, nullptr);
  return new (cell) hr::Array(std::move(array));
}

/// What an interpreter does for `for pass in 1:300 y = exp(x) end`. Returns the last `y`.
const hr::Array* interpret(const hr::Array& x) {
  const hr::Array* y = nullptr;
  for (int pass = 0; pass < passes; ++pass) {
    y = manage(hr::exp(x));
    hr::eval(*y);
  }
  return y;
}

bool runs_out_of_memory(const hr::Array& x) {
  try {
    interpret(x);
    return false;
  } catch (const hr::OutOfMemory& error) {
    std::cout << "With no collector registered:\n" << error.what() << "\n\n";
    return true;
  }
}

bool finishes_with_a_collector(const hr::Array& x) {
  int collections = 0;
  Seconds collecting{};
  const hr::CollectorHandle handle = hr::add_collector([&](hr::Pressure) {
    const auto start = Clock::now();
    GC_gcollect();
    GC_invoke_finalizers();
    collecting += Clock::now() - start;
    ++collections;
  });

  const auto start = Clock::now();
  const auto last = hr::max(*interpret(x)).item<float>();
  const Seconds elapsed = Clock::now() - start;

  const hr::MemoryStats stats = hr::memory_stats();
  std::cout << std::fixed << std::setprecision(1) << "With the collector:\n"
            << "exp(x), " << passes << " times, on " << x.device() << " in " << elapsed.count()
            << " s\n"
            << "peak memory  " << stats.peak / mib << " MiB, of " << stats.limit / mib << " MiB\n"
            << "collections  " << collections << ", taking " << 100 * collecting / elapsed
            << "% of the time\n";
  return std::abs(last - std::exp(1.0f)) < 1e-5f;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::int64_t size = argc > 1 ? std::strtoll(argv[1], nullptr, 10) : 256;
  if (argc > 2 || size < 1 || size > mib) {
    std::cerr << "usage: garbage_collector [MIB], the size of each array in whole MiB\n";
    return 2;
  }
  GC_INIT();
  GC_set_finalize_on_demand(1);
  hr::set_memory_limit(8 * size * mib);

  const hr::Array x = hr::ones(size * mib / sizeof(float));
  hr::eval(x);
  return runs_out_of_memory(x) && finishes_with_a_collector(x) ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::cerr << "garbage_collector: " << error.what() << '\n';
  return EXIT_FAILURE;
}
