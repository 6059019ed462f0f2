#pragma once

#include <string_view>

namespace headroom {

/// The library's version, as "major.minor.patch".
std::string_view version();

}  // namespace headroom
