#pragma once

#include <optional>
#include <string>

namespace headroom::os {

/// An environment variable's value. An empty one counts as unset.
std::optional<std::string> environment(const char* name);

}  // namespace headroom::os
