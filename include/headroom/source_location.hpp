#pragma once

namespace headroom {

/// As a default argument, the caller's place in the source. Not every supported compiler has
/// `std::source_location`.
struct SourceLocation {
  static constexpr SourceLocation here(const char* file = __builtin_FILE(),
                                       int line = __builtin_LINE()) {
    return {file, line};
  }

  const char* file = "";
  int line = 0;
};

}  // namespace headroom
