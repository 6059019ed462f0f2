#pragma once

#include <cstdint>
#include <string_view>

namespace headroom::os {

/// What `HEADROOM_LOG` can ask for.
enum class Topic : std::uint8_t { launches, memory, source };

/// Throws if the variable names an unknown topic.
bool logging(Topic topic);

/// One whole entry, to standard error.
void log(std::string_view message);

}  // namespace headroom::os
