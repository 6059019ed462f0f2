#pragma once

#include <headroom/array.hpp>

namespace headroom::cli {

/// Prints `{"shape": [...], "dtype": "...", "values": [...]}`, a piece at a time. JSON has no
/// numbers for them, so "NaN", "Infinity" and "-Infinity" are strings.
void print_json(const Array& array);

}  // namespace headroom::cli
