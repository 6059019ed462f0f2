#include <algorithm>
#include <cctype>
#include <cstdio>
#include <exception>
#include <new>
#include <sstream>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>

#include <headroom/version.hpp>

#include "base/fail.hpp"
#include "commands.hpp"
#include "expression/suggestion.hpp"
#include "process.hpp"

namespace headroom::cli {
namespace {

constexpr int exit_failed = 1;
constexpr int exit_wrong_usage = 2;
constexpr int exit_interrupted = 130;

CLI::Option* add_text_option(CLI::App& command, const std::string& name,
                             std::optional<std::string>& text, const std::string& help) {
  return command.add_option_function<std::string>(
      name, [&text](const std::string& given) { text = given; }, help);
}

void add_device_option(CLI::App& command, std::optional<std::string>& device) {
  add_text_option(command, "--device", device,
                  "cpu, cuda, cuda:1, opencl, ...; see 'headroom devices'")
      ->type_name("DEVICE");
}

void add_devices(CLI::App& app, DevicesOptions& options) {
  CLI::App& command =
      *app.add_subcommand("devices", "List the devices, and why a back end is absent");
  command.add_flag("--json", options.json, "Print JSON");
  command.footer(R"(Examples:
  headroom devices
  headroom devices --json | jq -r '.devices[].name')");
  command.callback([&options] { run_devices(options); });
}

void add_eval(CLI::App& app, EvalOptions& options) {
  CLI::App& command = *app.add_subcommand("eval", "Evaluate a NumPy expression over .npy files");
  command.add_option("expression", options.expression, "In NumPy's syntax, in quotes")
      ->type_name("")
      ->required();
  command.add_option("inputs", options.inputs, "NAME=FILE.npy or NAME=NUMBER")->type_name("");
  add_text_option(command, "-o,--output", options.output, "Save the result instead of printing it")
      ->type_name("FILE.npy");
  add_device_option(command, options.device);
  add_text_option(command, "--memory-limit", options.memory_limit, "Such as 1GiB, 512M or 50%")
      ->type_name("SIZE");
  add_text_option(command, "--seed", options.seed, "Repeat the same draws; by default they are new")
      ->type_name("N");
  command.add_flag("--json", options.json, "Print the shape, the dtype and every value as JSON");
  command.footer(R"(Examples:
  headroom eval 'sum(exp(x))' x=data.npy
  headroom eval '(x - x.mean(axis=0)) / x.std(axis=0)' x=data.npy -o scaled.npy
  headroom eval 'where(x > t, x, 0)[1:, ::2]' x=data.npy t=0.5 --json
  headroom eval 'mean(sin(linspace(0, pi, 10**6)))' --device cpu
  headroom eval 'mean(normal(x, 1) > 2)' x=data.npy --seed 42

)" + eval_vocabulary());
  command.callback([&options] {
    options.expression.erase(0, 1);  // Added by `shield_expression`.
    run_eval(options);
  });
}

void add_probe(CLI::App& app, ProbeArguments& arguments) {
  CLI::App& command = *app.add_subcommand("probe", "Measure how much memory a device really gives");
  add_device_option(command, arguments.device);
  add_text_option(command, "--chunk-mb", arguments.chunk_mb, "Take N MiB at a time; 256 by default")
      ->type_name("N");
  add_text_option(command, "--max-gb", arguments.max_gb, "Stop at G GiB, which may be a fraction")
      ->type_name("G");
  command.add_flag("--force", arguments.force,
                   "Pass 85% of RAM, leaving other programs almost none");
  command.add_flag("--json", arguments.json, "Print JSON");
  command.footer(R"(Examples:
  headroom probe
  headroom probe --device opencl:0 --max-gb 4
  headroom probe --json | jq .committed_bytes

Ctrl-C stops early, and reports what was reached.)");
  command.callback([&arguments] { run_probe(arguments); });
}

void add_selftest(CLI::App& app, SelftestOptions& options) {
  CLI::App& command = *app.add_subcommand("selftest", "Check a device against known answers");
  add_device_option(command, options.device);
  command.footer(R"(Examples:
  headroom selftest
  headroom selftest --device opencl:0 > report.txt)");
  command.callback([&options] { run_selftest(options); });
}

/// Puts a space before `eval`'s expression, so that `-x` or `-ones(3)` is not taken for an option.
void shield_expression(const CLI::App& eval, std::vector<std::string>& arguments) {
  for (auto each = arguments.begin() + 1; each < arguments.end(); ++each) {
    const std::string& text = *each;
    const CLI::Option* option = text.starts_with('-') ? eval.get_option_no_throw(text) : nullptr;
    if (option != nullptr) {
      if (option->get_items_expected_min() > 0 && each + 1 < arguments.end()) ++each;
    } else if (text == "--") {
      if (each + 1 < arguments.end()) each[1].insert(0, " ");
      arguments.erase(each);
      return;
    } else if (!text.starts_with("--") || std::isalpha(static_cast<unsigned char>(text[2])) == 0) {
      each->insert(0, " ");
      return;
    }
  }
}

void check_command_name(CLI::App& app, const std::string& given) {
  std::vector<std::string_view> names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  if (given.starts_with('-') || std::ranges::find(names, given) != names.end()) return;
  if (const auto meant = nearest(given, names)) {
    fail<UsageError>("unknown command '{}'; did you mean '{}'?", given, *meant);
  }
  fail<UsageError>("unknown command '{}'; see 'headroom --help'", given);
}

void run(std::vector<std::string> arguments) {
  CLI::App app("Array computing on any GPU, within the memory that is really there", "headroom");
  app.set_version_flag("--version", fmt::format("headroom {}", version()));
  app.require_subcommand(0, 1);
  DevicesOptions devices;
  EvalOptions eval;
  ProbeArguments probe;
  SelftestOptions selftest;
  add_devices(app, devices);
  add_eval(app, eval);
  add_probe(app, probe);
  add_selftest(app, selftest);
  app.footer(R"(Examples:
  headroom devices
  headroom eval 'sum(exp(x))' x=data.npy
  headroom probe
  headroom selftest --device cuda
  headroom eval --help

Exit status: 0 done, 1 failed, 2 wrong usage, 130 interrupted.)");

  if (!arguments.empty()) check_command_name(app, arguments.front());
  if (!arguments.empty() && arguments.front() == "eval") {
    shield_expression(*app.get_subcommand("eval"), arguments);
  }
  try {
    app.parse(std::vector(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text);
    print(text.str());
    return;
  } catch (const CLI::ParseError& error) {
    const auto commands = app.get_subcommands();
    fail<UsageError>("{}; see 'headroom {}--help'", error.what(),
                     commands.empty() ? "" : commands.front()->get_name() + ' ');
  }
  if (app.get_subcommands().empty()) fail<UsageError>("a command is needed\n\n{}", app.help());
}

int report(const char* message, int status) {
  std::fprintf(stderr, "headroom: %s\n", message);
  return status;
}

}  // namespace
}  // namespace headroom::cli

int main(int argc, char** argv) {
  namespace cli = headroom::cli;
  try {
    cli::prepare_process();
    cli::run({argv + 1, argv + argc});
    return 0;
  } catch (const cli::Interrupted&) {
    return cli::exit_interrupted;
  } catch (const cli::UsageError& error) {
    return cli::report(error.what(), cli::exit_wrong_usage);
  } catch (const std::bad_alloc&) {
    return cli::report("the host is out of memory", cli::exit_failed);
  } catch (const std::exception& error) {
    return cli::report(error.what(), cli::exit_failed);
  }
}
