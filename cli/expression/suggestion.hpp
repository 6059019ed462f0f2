#pragma once

#include <optional>
#include <span>
#include <string_view>

namespace headroom::cli {

/// The candidate that `name` is most likely a misspelling of. The earlier wins a tie.
std::optional<std::string_view> nearest(std::string_view name,
                                        std::span<const std::string_view> candidates);

}  // namespace headroom::cli
