#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "ir/function.hpp"
#include "runtime/storage.hpp"

// The launches that sorts are made of.
namespace headroom::exec {

/// An array in one buffer. Its type is unsigned, since only its bits are moved.
struct Column {
  runtime::StorageRef storage;
  Dtype type{};
};

/// Each row of uint32 or uint64 keys, in ascending order. On a GPU a row has at most
/// `schedule::longest_sorted_row`.
Column sorted_rows(std::string_view operation, const Column& keys, std::int64_t row_length);

/// A stable counting sort of each row into `ir::bucket_count` buckets, in two steps with a scan
/// between them.
struct Buckets {
  std::string_view operation;
  std::int64_t row_length = 0;
  /// (key, numbers...) -> the uint32 bucket
  ir::FunctionRef function;
  std::vector<Word> numbers;
  /// The keys are counted in up to this many spans, or else in one for each row.
  std::int64_t most_spans = 0;
};

/// As uint32, how many of the keys are in each bucket of each span.
runtime::StorageRef tally(const Buckets& buckets, const Column& keys);

/// The columns in the order of the first one's buckets. `ends` is the running total of its tally.
std::vector<Column> partition(const Buckets& buckets, std::span<const Column> columns,
                              const Column& ends);

}  // namespace headroom::exec
