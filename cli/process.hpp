#pragma once

#include <string_view>

namespace headroom::cli {

/// Sets how the process meets signals and closed streams. Call it before any thread starts.
void prepare_process();

/// Writes to standard output at once, or throws.
void print(std::string_view text);

}  // namespace headroom::cli
