#pragma once

#include <string>

#include <headroom/probe.hpp>

namespace headroom::cli {

/// What is known before the measuring starts.
std::string probe_heading(const ProbeReport& report);

// `forced` says whether --force was given, and so is no longer advice.
std::string probe_result(const ProbeReport& report, bool forced);
std::string probe_json(const ProbeReport& report, bool forced);

}  // namespace headroom::cli
