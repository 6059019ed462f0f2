#include <map>
#include <sstream>
#include <utility>

#include <headroom/io.hpp>
#include <headroom/memory.hpp>

#include "array_json.hpp"
#include "base/bytes.hpp"
#include "base/fail.hpp"
#include "commands.hpp"
#include "expression/function.hpp"
#include "expression/lexer.hpp"
#include "expression/program.hpp"
#include "os/pages.hpp"
#include "process.hpp"

namespace headroom::cli {
namespace {

/// All that the command line says, checked without touching a device or a file.
struct Request {
  Program program;
  Inputs inputs;  ///< Those in `files` are still `None`.
  std::map<std::string, std::string> files;
};

/// `-1.5`, `0xff`, `inf` or `True`. Anything else is a path.
std::optional<HostNumber> signed_number(std::string_view text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  const Value* constant = find_constant(text);
  const HostNumber* named = constant != nullptr ? constant->as<HostNumber>() : nullptr;
  const std::optional<HostNumber> number = named != nullptr ? *named : read_number(text);
  if (number && negative) return compute(detail::Fn::negative, {&*number, 1});
  return number;
}

void add_input(const std::string& argument, Request& request) {
  const std::size_t equals = argument.find('=');
  const std::string name = argument.substr(0, equals);
  if (equals == std::string::npos || equals + 1 == argument.size() || !is_name(name)) {
    fail(
        "'{}' is not NAME=FILE.npy or NAME=NUMBER; if it is part of the expression, put all of "
        "that in quotes",
        argument);
  }
  if (request.inputs.contains(name)) fail("'{}' is given twice", name);
  const std::string text = argument.substr(equals + 1);
  if (const auto number = signed_number(text)) {
    request.inputs[name] = *number;
  } else {
    request.inputs[name] = None{};
    request.files[name] = text;
  }
}

Request read_request(const EvalOptions& options) {
  try {
    Request request;
    for (const std::string& argument : options.inputs) add_input(argument, request);
    request.program = parse(options.expression);
    resolve(request.program, request.inputs);
    // Only the form: what a percentage comes to depends on the device.
    if (options.memory_limit) parse_bytes("--memory-limit", *options.memory_limit, gib);
    if (options.output == "") fail("-o needs the name of a file");
    return request;
  } catch (const Fault& fault) {
    throw UsageError(describe(fault, options.expression));
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

Array as_result(const Value& value, std::string_view expression) {
  // A number that met no array keeps its precision, which the chosen device might not have.
  const bool plain_number = value.as<HostNumber>() != nullptr;
  if (plain_number) set_default_device(device("cpu"));
  try {
    return to_array("the result", value, {}, plain_number ? float64 : float32);
  } catch (const Error& error) {
    fail_at({0, expression.size()}, "{}", error.what());
  }
}

Array compute_result(Request request, std::string_view expression) {
  for (const auto& [name, path] : request.files) request.inputs[name] = load(path);
  try {
    return as_result(evaluate(request.program, request.inputs), expression);
  } catch (const Fault& fault) {
    throw Error(describe(fault, expression));
  }
}

std::string wrapped_names(const auto& table) {
  constexpr std::size_t width = 80;
  std::string text;
  std::string line = " ";
  for (const auto& row : table) {
    if (line.size() + 1 + row.name.size() > width) text += std::exchange(line, " ") + '\n';
    line += fmt::format(" {}", row.name);
  }
  return text + line;
}

}  // namespace

void run_eval(const EvalOptions& options) {
  Request request = read_request(options);
  if (options.device) set_default_device(device(*options.device));
  const Device chosen = default_device();
  if (options.memory_limit) {
    const std::uint64_t whole =
        chosen.info().unified ? os::physical_memory() : chosen.info().memory_bytes;
    set_memory_limit(parse_bytes("--memory-limit", *options.memory_limit, whole), chosen);
  }
  const Array result = compute_result(std::move(request), options.expression);

  // The result is read twice, and saving it may replace one of its inputs.
  if (options.output && options.json) eval(result);
  if (options.output) save(*options.output, result);
  if (options.json) {
    print_json(result);
  } else if (!options.output) {
    std::ostringstream text;
    text.exceptions(std::ios::badbit);
    text << result << '\n';
    print(text.str());
  }
}

std::string eval_vocabulary() {
  return fmt::format("Functions:\n{}\n\nConstants and types:\n{}", wrapped_names(all_functions()),
                     wrapped_names(all_constants()));
}

}  // namespace headroom::cli
