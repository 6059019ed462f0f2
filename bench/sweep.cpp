// Looks for cliffs: the share of the ceiling that bandwidth-bound work reaches on the default
// device, over many sizes, layouts and types. It times, and leaves the checking to the tests.

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <headroom/headroom.hpp>

#include "sweep_cases.hpp"
#include "timing.hpp"

namespace bench {
namespace {

constexpr const char* usage = R"(usage: sweep_bench [OPTION...] [WORD...]
Runs the cases whose names contain one of the words, or else all.
  --max-gb G            skip cases with more GiB of inputs and result (default: 16 on a GPU with
                        memory of its own, 2 elsewhere, and at most half of the memory limit)
  --mib M               the size of most inputs, 1 or more (default: 256)
  --random N            run N cases of random shapes instead, the same on every machine
  --ceilings R W C      the GB/s of reading, writing and copying, as run.py prints them
                        (default: measure Headroom's own before each case))";

constexpr double mib = 1 << 20;
constexpr double gib = 1 << 30;

/// In bytes a second. A copy counts both those read and those written.
struct Ceilings {
  double read = 0;
  double write = 0;
  double copy = 0;

  /// A byte read and a byte written go at the rate of a copy, and the rest at their own.
  [[nodiscard]] double seconds(double bytes_read, double bytes_written) const {
    const double copied = std::min(bytes_read, bytes_written);
    return 2 * copied / copy + (bytes_read - copied) / read + (bytes_written - copied) / write;
  }
};

struct Options {
  double budget = 0;
  double typical_bytes = 256 * mib;
  int random_cases = 0;
  std::optional<Ceilings> ceilings;
  std::vector<std::string_view> words;

  [[nodiscard]] bool chooses(const Case& each) const {
    const auto matches = [&](std::string_view word) {
      return each.name.find(word) != std::string::npos;
    };
    return words.empty() || std::ranges::any_of(words, matches);
  }
};

Options parse(std::span<char*> arguments) {
  const auto next = [&]() -> std::string_view {
    if (arguments.empty()) throw std::runtime_error(usage);
    return std::exchange(arguments, arguments.subspan(1)).front();
  };
  const auto number = [&] {
    const std::string_view word = next();
    double value = 0;
    const char* end = std::from_chars(word.data(), word.data() + word.size(), value).ptr;
    if (end == word.data() + word.size() && value > 0 && value < 1e6) return value;
    throw std::runtime_error(fmt::format("'{}' is not a number between 0 and a million", word));
  };
  Options options;
  while (!arguments.empty()) {
    const std::string_view word = next();
    if (word == "--max-gb") {
      options.budget = number() * gib;
    } else if (word == "--mib") {
      options.typical_bytes = number() * mib;
    } else if (word == "--random") {
      options.random_cases = static_cast<int>(std::ceil(number()));
    } else if (word == "--ceilings") {
      options.ceilings = {number() * 1e9, number() * 1e9, number() * 1e9};
    } else if (word.starts_with('-')) {
      throw std::runtime_error(usage);
    } else {
      options.words.push_back(word);
    }
  }
  if (options.typical_bytes < mib) throw std::runtime_error(usage);
  if (options.budget == 0) {
    options.budget = std::min((hr::default_device().info().unified ? 2 : 16) * gib,
                              static_cast<double>(hr::memory_stats().limit) / 2);
  }
  return options;
}

double bytes_of(const hr::Array& x) {
  return static_cast<double>(x.size() * hr::itemsize(x.dtype()));
}

hr::Array random_array(const hr::Shape& shape, hr::Dtype dtype) {
  static hr::Generator gen(1);
  return gen.sample(hr::Uniform(0, hr::itemsize(dtype) == 1 ? 100 : 1), shape).astype(dtype);
}

/// What a shared host gives can halve from one second to the next, so each case needs its own.
Ceilings measure_ceilings(double budget) {
  // A GPU would feel the launch of anything smaller.
  const double bytes = std::min(hr::default_device().info().unified ? gib / 4 : gib, budget / 2);
  const auto n = static_cast<std::int64_t>(bytes / sizeof(float));
  const hr::Array x = hr::arange(n).astype(hr::float32);
  hr::eval(x);
  const auto rate = [&](const auto& expression) {
    return bytes_of(x) / median_seconds_for(expression, 3);
  };
  // A sum can be bound by its arithmetic, and a maximum by its care for NaN.
  return {std::max(rate([&] { return hr::sum(x); }), rate([&] { return hr::max(x); })),
          rate([&] { return hr::ones(n); }), 2 * rate([&] { return x + 1; })};
}

struct Tally {
  int timed = 0;
  int cliffs = 0;
  int skipped = 0;
  int failed = 0;
};

void run(const Case& each, const Options& options, Tally& tally) try {
  if (!hr::default_device().supports(each.dtype)) {
    ++tally.skipped;
    return;
  }
  Inputs inputs;
  double read = 0;
  for (const hr::Shape& shape : each.inputs) {
    read += bytes_of(inputs.emplace_back(random_array(shape, each.dtype)));
  }
  // All is lazy so far, but for the routines that run at the call.
  const double written = read > options.budget ? 0 : bytes_of(each.expression(inputs));
  if (read + written > options.budget) {
    ++tally.skipped;
    return;
  }
  const Ceilings ceilings = options.ceilings ? *options.ceilings : measure_ceilings(options.budget);
  // So many sizes would otherwise fill the cache far past the budget.
  const double cached = static_cast<double>(hr::memory_stats().cached);
  if (cached + read + written > options.budget) hr::clear_cache();
  for (const hr::Array& input : inputs) hr::eval(input);

  const double seconds = median_seconds_for([&] { return each.expression(inputs); });
  const double least = ceilings.seconds(read, written);
  const double share = least / seconds;
  const bool cliff = read + written > 64 * mib && share < 0.5;
  fmt::print("{:<44}{:>8.0f}{:>8.0f}{:>4.0f}%{}\n", each.name, seconds * 1e6, least * 1e6,
             100 * share, cliff ? " !" : "");
  ++tally.timed;
  tally.cliffs += cliff ? 1 : 0;
} catch (const hr::Error& error) {
  fmt::print("{} failed: {}\n", each.name, error.what());
  ++tally.failed;
}

int sweep(const Options& options) {
  const auto bytes = static_cast<std::int64_t>(options.typical_bytes);
  const Cases cases = options.random_cases > 0 ? Cases(bytes, options.random_cases) : Cases(bytes);
  if (std::ranges::none_of(cases.all(), [&](const Case& each) { return options.chooses(each); })) {
    throw std::runtime_error("no case's name contains one of those words");
  }
  fmt::print("{} ({})\n{:>52}{:>8}\n", hr::default_device().name(),
             hr::default_device().info().model, "us", "ceiling");
  Tally tally;
  for (const Case& each : cases.all()) {
    if (options.chooses(each)) run(each, options, tally);
    std::fflush(stdout);
  }
  fmt::print("{} timed, {} skipped, {} failed; {} (!) move over 64 MiB at under half the ceiling\n",
             tally.timed, tally.skipped, tally.failed, tally.cliffs);
  return tally.failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  return bench::sweep(bench::parse(std::span(argv, argc).subspan(1)));
} catch (const std::exception& error) {
  fmt::print(stderr, "sweep: {}\n", error.what());
  return EXIT_FAILURE;
}
