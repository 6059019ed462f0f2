#pragma once

#include <string>
#include <string_view>

#include "base/word.hpp"

// How types and values are written in emitted code.
namespace headroom::codegen {

/// The type of a variable. A float16 is held as the f32 of the same value.
std::string_view value_type(Dtype type);
std::string_view stored_type(Dtype type);

/// Conversions between those two, and from a `Word`.
std::string from_stored(Dtype type, std::string_view stored);
std::string to_stored(Dtype type, std::string_view value);
std::string from_parameter(Dtype type, std::string_view word);

std::string literal(Dtype type, Word word);

}  // namespace headroom::codegen
