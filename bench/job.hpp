#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace bench {

/// One workload to time, as run.py hands it to a C++ program. job.py describes the exchange.
class Job {
 public:
  explicit Job(std::span<char*> arguments) {
    if (arguments.size() < 5) {
      throw std::runtime_error("expected WORKLOAD FOLDER STRIDE SECONDS LENGTH...; see run.py");
    }
    workload = arguments[0];
    folder_ = arguments[1];
    stride = std::stoll(arguments[2]);
    seconds_ = std::stod(arguments[3]);
    for (const char* length : arguments.subspan(4)) {
      shape.push_back(std::stoll(length));
      size *= shape.back();
    }
  }

  [[nodiscard]] std::vector<float> input(int index) const {
    const std::filesystem::path path = folder_ / ("input" + std::to_string(index));
    std::vector<float> values(size);
    std::ifstream file(path, std::ios::binary);
    file.read(reinterpret_cast<char*>(values.data()), size * std::streamsize{sizeof(float)});
    if (!file) throw std::runtime_error("cannot read " + path.string());
    return values;
  }

  /// `sample` is every `stride`th element of a result.
  void report(int index, const std::vector<float>& sample) const {
    write("output" + std::to_string(index), sample);
  }

  /// Times `run`, which waits for the device, and reports the times.
  template <class Run>
  void measure(Run run) const {
    run();  // Compiles.
    repeat(run, 1, seconds_ / 4);
    write("seconds", repeat(run, 7, seconds_));
  }

  std::string workload;
  std::vector<std::int64_t> shape;
  std::int64_t size = 1;
  std::int64_t stride = 1;

 private:
  template <class Run>
  static std::vector<float> repeat(Run& run, std::size_t least_runs, double least_seconds) {
    std::vector<float> times;
    for (double total = 0; times.size() < least_runs || total < least_seconds;) {
      const auto start = std::chrono::steady_clock::now();
      run();
      const std::chrono::duration<float> elapsed = std::chrono::steady_clock::now() - start;
      times.push_back(elapsed.count());
      total += elapsed.count();
    }
    return times;
  }

  void write(const std::string& name, const std::vector<float>& values) const {
    std::ofstream file(folder_ / name, std::ios::binary);
    file.write(reinterpret_cast<const char*>(values.data()),
               static_cast<std::streamsize>(values.size() * sizeof(float)));
    if (!file.flush()) throw std::runtime_error("cannot write " + (folder_ / name).string());
  }

  std::filesystem::path folder_;
  double seconds_ = 0;
};

}  // namespace bench
