// Draws from distributions, and evaluates their densities, for the Python tests beside it.
//
// Each line of input is a list of jobs, which are evaluated together, and so may share a kernel:
//
//   OUTPUT DEVICE NAME FORM TYPE SEED USE FIRST_ELEMENT SKIP SHAPE ARGUMENT... ;
//
// TYPE is a dtype or "-". SHAPE is a number of axes and their lengths. An argument is a number or a
// .npy file. FORM is one of:
//
//   array         from `Generator::sample`
//   kernel        built inside a `map`, which drops its first SKIP draws
//   passed        an argument of a `launch`
//   zeros, ones   as kernel, but every random bit is 0, or 1
//   log_prob      at the last argument
//
// The reply is a line: "ok", or the class of the exception and its message.

#include <algorithm>
#include <cstdint>
#include <iostream>
#include <optional>
#include <span>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "distributions/catalogue.hpp"
#include "distributions/rigging.hpp"

namespace headroom::test {
namespace {

struct Job {
  std::string output;
  Device device = default_device();
  std::string name;
  std::string form;
  std::optional<Dtype> dtype;
  Generator::State state;
  std::int64_t skip = 0;
  std::vector<std::int64_t> shape;
  std::vector<Parameter> arguments;
};

template <class T = std::string>
T next(std::istream& line) {
  T item{};
  if (!(line >> item)) throw std::invalid_argument("the job ends too soon");
  return item;
}

Distribution make(std::string_view name, std::span<const Parameter> parameters) {
  for (const Listing& entry : catalogue()) {
    if (entry.name == name && entry.example.size() == parameters.size())
      return entry.make(parameters);
  }
  throw std::invalid_argument("no distribution has that name and that many parameters");
}

std::optional<Dtype> dtype_named(std::string_view wanted) {
  for (const Dtype dtype : {bool_, int8, int16, int32, int64, uint8, uint16, uint32, uint64,
                            float16, float32, float64}) {
    if (name(dtype) == wanted) return dtype;
  }
  return std::nullopt;
}

Parameter argument(const std::string& word, const Device& device) {
  if (word.ends_with(".npy")) return load(word, device);
  if (word.find_first_not_of("-0123456789") == std::string::npos) return std::stoll(word);
  return std::strtod(word.c_str(), nullptr);
}

Job read_job(std::istream& line, const Device& usual) {
  Job job;
  job.output = next(line);
  const std::string place = next(line);
  job.device = place == "default" ? usual : device(place);
  job.name = next(line);
  job.form = next(line);
  job.dtype = dtype_named(next(line));
  job.state.seed = next<std::uint64_t>(line);
  job.state.use = next<std::uint64_t>(line);
  job.state.first_element = next<std::uint64_t>(line);
  job.skip = next<std::int64_t>(line);
  job.shape.resize(next<std::size_t>(line));
  for (std::int64_t& length : job.shape) length = next<std::int64_t>(line);
  for (std::string word = next(line); word != ";"; word = next(line)) {
    job.arguments.push_back(argument(word, job.device));
  }
  return job;
}

/// Builds the distribution inside a kernel, from `Var`s.
Array draw_in_kernel(const Job& job, Generator& generator) {
  const Array words = full(Shape(job.shape), job.form == "ones" ? 0xffff'ffffU : 0U, uint32);
  const auto array = [&](std::size_t i) {
    return i < job.arguments.size() && job.arguments[i].array() != nullptr
               ? *job.arguments[i].array()
               : words;
  };
  const auto body = [&](const Var& word, const Var& a, const Var& b, const Var& c, const Var& d,
                        Rng& rng) {
    const trace::Value rigged = trace::Tracer::current().read(word);
    const std::vector<Parameter> elements{a, b, c, d};
    std::vector<Parameter> parameters;
    parameters.reserve(job.arguments.size());
    for (std::size_t i = 0; i < job.arguments.size(); ++i) {
      parameters.push_back(job.arguments[i].array() != nullptr ? elements[i] : job.arguments[i]);
    }
    const Distribution distribution = make(job.name, parameters);
    Var draw = distribution.sample(rng, job.dtype);
    if (job.skip > 0)
      loop(job.skip, [&](const Var&) { draw = distribution.sample(rng, job.dtype); });
    if (job.form != "kernel") rig_words(rigged);
    return draw;
  };
  return map(body, words, array(0), array(1), array(2), array(3), generator);
}

Array draw_from_argument(const Job& job, Generator& generator) {
  Array draws = zeros(Shape(job.shape), job.dtype.value_or(float32));
  const auto body = [](const Var& i, Buffer out, const Distribution& distribution, Rng& rng) {
    out[i] = rng.sample(distribution, out.dtype());
  };
  launch(draws.size(), body, draws, make(job.name, job.arguments), generator);
  return draws;
}

Array build(const Job& job) {
  set_default_device(job.device);
  if (job.form == "log_prob") {
    const auto parameters = std::span(job.arguments).first(job.arguments.size() - 1);
    return make(job.name, parameters).log_prob(*job.arguments.back().array());
  }
  Generator generator(job.state);
  if (job.form == "passed") return draw_from_argument(job, generator);
  if (job.form != "array") return draw_in_kernel(job, generator);
  return generator.sample(make(job.name, job.arguments), Shape(job.shape), job.dtype);
}

std::string reply(const std::string& request, const Device& usual) try {
  std::vector<std::string> outputs;
  std::vector<Array> results;
  for (std::istringstream line(request); !(line >> std::ws).eof();) {
    const Job job = read_job(line, usual);
    outputs.push_back(job.output);
    results.push_back(build(job));
  }
  eval(results);
  for (std::size_t i = 0; i < results.size(); ++i) save(outputs[i], results[i]);
  return "ok";
} catch (const KernelError& error) {
  return std::string("KernelError ") + error.what();
} catch (const Error& error) {
  return std::string("Error ") + error.what();
}

}  // namespace
}  // namespace headroom::test

int main() try {
  const headroom::Device usual = headroom::default_device();
  for (std::string request; std::getline(std::cin, request);) {
    std::string reply = headroom::test::reply(request, usual);
    std::ranges::replace(reply, '\n', ' ');
    std::cout << reply << '\n' << std::flush;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
