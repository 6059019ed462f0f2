#pragma once

#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include <headroom/dtype.hpp>
#include <headroom/error.hpp>

template <>
struct fmt::formatter<headroom::Dtype> : fmt::formatter<std::string_view> {
  auto format(headroom::Dtype dtype, fmt::format_context& context) const {
    return fmt::formatter<std::string_view>::format(headroom::name(dtype), context);
  }
};

namespace headroom {

/// Throws `Kind`. Messages read "operation: what is wrong, with the values; what to do".
template <class Kind = Error, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Kind(fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace headroom
