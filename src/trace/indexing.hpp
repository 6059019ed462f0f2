#pragma once

#include <cstddef>
#include <functional>
#include <string_view>

#include <headroom/buffer.hpp>

#include "ir/function.hpp"

// Indexing in the library's own kernels, and for the views that strides alone cannot express.
namespace headroom::trace {

/// (flat index, offset, then a length and a stride for each axis, last first) -> the flat index
/// that a view takes that element from. All are int64.
const ir::FunctionRef& reindex_function(std::size_t rank);

/// (buffer, index) -> element
const ir::FunctionRef& gather_function(Dtype type);

// For an index that is known to be in range. These check nothing, so the kernel cannot fail.
Var load_at(const Buffer& buffer, const Var& index);
void store_at(const Buffer& buffer, const Var& index, const Var& value);
Var atomic_add_at(const Buffer& buffer, const Var& index, const Var& value);

enum class Negative : bool { is_refused, counts_from_the_end };

/// An integer as a position below `length`, which has the `type_for_checking` and gives it to the
/// result. Fails the kernel, in the name of `operation`, if there is no such position.
Var checked_position(std::string_view operation, const Var& index, const Var& length,
                     Negative negative);
/// int32 if that will do, or else int64.
Dtype type_for_checking(Dtype index, std::int64_t length);

/// How many of the numbers from 0 to `count - 1` pass a test, given that those that do come first.
/// `count` is at least 1. Every element makes the same passes, and none branches.
Var count_leading(const Var& count, const std::function<Var(const Var&)>& passes);

/// The same with its loop written out, for any `count` from `power_of_two` to just under twice
/// that.
Var count_leading(const Var& count, std::int64_t power_of_two,
                  const std::function<Var(const Var&)>& passes);

}  // namespace headroom::trace
