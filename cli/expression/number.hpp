#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <variant>

#include <headroom/detail/fn.hpp>
#include <headroom/scalar.hpp>

namespace headroom::cli {

/// Wide enough for `2**64 - 1` and the steps on the way to it.
__extension__ using Integer = __int128;

/// A number that has not yet met an array.
using HostNumber = std::variant<bool, Integer, double>;

/// Reads one of Python's literals: `12`, `1_000`, `0xff`, `.5`, `1e-3`. Nothing if it is not one.
std::optional<HostNumber> read_number(std::string_view text);

double to_double(const HostNumber& number);

/// Throws for an integer outside 64 bits.
Scalar to_scalar(const HostNumber& number);

/// int64, or uint64 if these booleans and integers need it.
Dtype integer_type_of(std::span<const HostNumber> numbers);

/// Floats are doubles. Operators on integers are exact, or throw; other functions use 64 bits.
HostNumber compute(detail::Fn fn, std::span<const HostNumber> operands);

}  // namespace headroom::cli
