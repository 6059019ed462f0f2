#include <algorithm>
#include <array>
#include <cstring>

#include <hwy/contrib/sort/vqsort.h>

#include "backend/cpu/worker.hpp"

namespace headroom::backend::cpu {
namespace {

using ir::ParameterLayout;

template <class Key>
class RowSortWorker final : public Worker {
 public:
  using Worker::Worker;

 private:
  static constexpr int line = line_bytes / sizeof(Key);
  /// Highway's quicksort is slow to start, and a network slow to scale.
  static constexpr int longest_for_network = 512;
  /// It fits the nearest cache.
  static constexpr int matrix_keys = longest_for_network * line;

  struct alignas(line_bytes) Matrix {
    /// A gather may overwrite a block more.
    std::array<std::byte, (matrix_keys + block_lanes) * sizeof(Key)> bytes;
  };

  void run(std::int64_t group) override {
    const std::int64_t length = parameter(ParameterLayout::row_length);
    const std::int64_t span = parameter(ParameterLayout::split_length);
    const std::int64_t end = std::min((group + 1) * span, parameter(ParameterLayout::kept_count));
    const auto* from = reinterpret_cast<const Key*>(dispatch_.buffers[0]->host_pages().data());
    auto* to = reinterpret_cast<Key*>(dispatch_.buffers[1]->host_pages().data());
    const bool is_short = length <= longest_for_network;
    // Half of the matrix where that will do, since the turns need the cache too.
    const std::int64_t rows =
        is_short ? std::max<std::int64_t>(1, matrix_keys / 2 / line / length) * line : 1;
    for (std::int64_t at = group * span; at < end; at += rows * length) {
      if (is_short) {
        sort_side_by_side(from + at, static_cast<int>(std::min(rows, (end - at) / length)),
                          static_cast<int>(length), to + at);
      } else {
        std::copy_n(from + at, length, to + at);
        quicksort_(to + at, length, hwy::SortAscending());
      }
    }
  }

  /// Each row becomes a column, and so has a lane to itself.
  void sort_side_by_side(const Key* from, int rows, int length, Key* to) {
    const int pitch = ceil_div(rows, line) * line;
    const auto bytes = static_cast<std::int32_t>(rows * length * sizeof(Key));
    transfers_.gather(reinterpret_cast<const std::byte*>(from), {rows, length, length, 1, bytes},
                      columns_.bytes.data(), pitch);
    sort_columns_(columns_.bytes.data(), length, pitch);
    transfers_.gather(columns_.bytes.data(), {length, pitch, rows, 1}, rows_.bytes.data(), length);
    std::memcpy(to, rows_.bytes.data(), bytes);
  }

  Matrix columns_;
  Matrix rows_;
  Transfers transfers_ = routines().transfers(dtype_of<Key>);
  ColumnSorter sort_columns_ = routines().column_sorter(dtype_of<Key>);
  hwy::Sorter quicksort_;
};

}  // namespace

std::unique_ptr<Worker> make_row_sort_worker(const KernelCode& code) {
  if (code.outputs.front().type == uint32)
    return std::make_unique<RowSortWorker<std::uint32_t>>(code);
  return std::make_unique<RowSortWorker<std::uint64_t>>(code);
}

}  // namespace headroom::backend::cpu
