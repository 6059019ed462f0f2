#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/word.hpp"

// How types and values are written in emitted code.
namespace headroom::codegen {

/// The type of a variable. A narrow number is held in 32 bits: NVIDIA's compiler would otherwise
/// widen it afresh at each use.
std::string_view value_type(Dtype type);
std::string_view stored_type(Dtype type);

/// A value of another type, as one of this.
std::string converted(Dtype type, std::string_view value);

/// Conversions between a variable and memory, and from a `Word`.
std::string from_stored(Dtype type, std::string_view stored);
std::string to_stored(Dtype type, std::string_view value);
std::string from_parameter(Dtype type, std::string_view word);

/// A value as one or two u32s, the low one first, and back.
std::vector<std::string> to_words(Dtype type, std::string_view value);
std::string from_words(Dtype type, const std::vector<std::string>& words);

std::string literal(Dtype type, Word word);

}  // namespace headroom::codegen
