#pragma once

#include "base/word.hpp"
#include "ir/function.hpp"
#include "trace/value.hpp"

// The order of a sort, as unsigned keys. Values are taken as their bits, with their type as
// parameters, so that one kernel serves all the types of a width.
namespace headroom::trace {

struct KeyParameters {
  /// The sign bit, or 0 if the type has none.
  Word sign;
  /// Its bits, or 0 for an integer.
  Word infinity;
};
KeyParameters key_parameters(Dtype type);

/// All are uint32, or all uint64. Both zeros have one key, and every NaN the greatest.
Value sort_key(Value bits, Value sign, Value infinity);

/// (bits, sign, infinity, shift) -> a uint32 with the key's eight bits from `shift` on.
const ir::FunctionRef& key_digit_function(Dtype bits);

}  // namespace headroom::trace
