#include "backend/cpu/table_reader.hpp"

#include "backend/cpu/routines.hpp"

namespace headroom::backend::cpu {
namespace {

template <class Stored>
void widen_singly(const std::byte* memory, const Patch& given, std::byte* lanes, int pitch) {
  const Patch patch = given;  // Or each store might be taken to change it.
  const auto* from = reinterpret_cast<const Stored*>(memory);
  auto* to = reinterpret_cast<Lane<Stored>*>(lanes);
  const auto copy = [&](std::int64_t row, std::int64_t column) {
    to[row * pitch + column] = to_lane(from[row * patch.row_stride + column * patch.stride]);
  };
  if (patch.count < patch.rows) {
    for (int column = 0; column < patch.count; ++column) {
#pragma GCC unroll 4
      for (int row = 0; row < patch.rows; ++row) copy(row, column);
    }
    return;
  }
  for (int row = 0; row < patch.rows; ++row) {
    for (int column = 0; column < patch.count; ++column) copy(row, column);
  }
}

}  // namespace

TableReader::TableReader(Dtype type, Density density)
    : item_bytes(static_cast<std::int64_t>(itemsize(type))) {
  const Transfers transfers = routines().transfers(type);
  if (density == Density::dense) {
    staged_bytes = item_bytes;
    block = line_bytes / static_cast<int>(item_bytes);
    gather = gather_exactly = transfers.gather_densely;
    gather_rows = transfers.gather_rows_densely;
    return;
  }
  staged_bytes = static_cast<std::int64_t>(lane_bytes(type));
  block = block_lanes;
  gather = transfers.gather;
  gather_exactly = with_stored_type(type, []<class T>(T) -> Gather { return widen_singly<T>; });
  gather_rows = transfers.gather_rows;
}

}  // namespace headroom::backend::cpu
