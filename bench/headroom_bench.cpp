// Headroom's side of the benchmarks, on the default device. run.py drives it.

#include <exception>
#include <functional>
#include <iostream>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <headroom/headroom.hpp>

#include "job.hpp"

namespace hr = headroom;

namespace {

using bench::Job;
using Results = std::vector<hr::Array>;
/// Builds the expression that is timed.
using Step = std::function<Results()>;

hr::Array input(const Job& job, int index) {
  return hr::array(job.input(index), hr::Shape(job.shape));
}

Step sumexp(const Job& job) {
  return [x = input(job, 0)] { return Results{hr::sum(hr::exp(x))}; };
}

hr::Generator gen(1);

Step normal(const Job& job) {
  return [n = job.size] { return Results{gen.sample(hr::Normal(0.0f, 1.0f), {n})}; };
}

Step gamma(const Job& job) {
  return [shape = input(job, 0)] { return Results{gen.sample(hr::Gamma(shape))}; };
}

Step poisson(const Job& job) {
  return [rate = input(job, 0)] { return Results{gen.sample(hr::Poisson(rate))}; };
}

Step walk(const Job& job) {
  const auto steps = [](hr::Var x, hr::Rng& rng) {
    hr::loop(256, [&] { x = rng.sample(hr::Normal(0.99f * x, 1.0f)); });
    return x;
  };
  return [steps, start = input(job, 0)] { return Results{hr::map(steps, start, gen)}; };
}

Step replay(const Job& job) {
  const auto steps = [](hr::Array z) {
    for (int step = 0; step < 1000; ++step) hr::eval(z = z * 1.0001f);
    return z;
  };
  const hr::Array start = input(job, 0);
  return [start, recorded = hr::record(steps, start)] { return Results{recorded(start)}; };
}

const std::map<std::string, Step (*)(const Job&)> workloads{
    {"sumexp", sumexp},   {"normal", normal}, {"gamma", gamma},
    {"poisson", poisson}, {"walk", walk},     {"replay", replay},
};

void run(const Job& job) {
  const auto workload = workloads.find(job.workload);
  if (workload == workloads.end()) throw std::runtime_error("no workload " + job.workload);
  const Step step = workload->second(job);

  Results results;
  job.measure([&] {
    results.clear();
    results = step();
    hr::eval(results);
    hr::synchronize();
  });
  for (int i = 0; const hr::Array& result : results) {
    const hr::Array sample = hr::slice(hr::ravel(result), {0}, {result.size()}, {job.stride});
    job.report(i++, sample.to_vector<float>());
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const std::string_view option = argc == 2 ? argv[1] : "";
    if (option == "--list") {
      for (const auto& [name, workload] : workloads) std::cout << name << '\n';
    } else if (option == "--describe") {
      const hr::DeviceInfo info = hr::default_device().info();
      std::cout << info.name << '\n' << (info.gpu ? "gpu" : "cpu") << '\n' << info.model << '\n';
    } else {
      run(Job(std::span(argv, argc).subspan(1)));
    }
  } catch (const std::exception& error) {
    std::cerr << "headroom_bench: " << error.what() << '\n';
    return 1;
  }
}
