#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "ir/function.hpp"
#include "runtime/storage.hpp"

// A stable counting sort into `ir::bucket_count` buckets, in two steps with a scan between them.
namespace headroom::exec {

/// An array in one buffer. Its type is unsigned, since only its bits are moved.
struct Column {
  runtime::StorageRef storage;
  Dtype type{};
};

struct Buckets {
  std::string_view operation;
  /// (key, numbers...) -> the uint32 bucket
  ir::FunctionRef function;
  std::vector<Word> numbers;
  /// The keys are counted in up to this many spans.
  std::int64_t most_spans = 0;
};

/// As uint32, how many of the keys are in each bucket of each span.
runtime::StorageRef tally(const Buckets& buckets, const Column& keys);

/// The columns in the order of the first one's buckets. `ends` is the running total of its tally.
std::vector<Column> partition(const Buckets& buckets, std::span<const Column> columns,
                              const Column& ends);

}  // namespace headroom::exec
