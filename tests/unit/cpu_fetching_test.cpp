// How far the CPU fetches ahead of a tile.

#include <array>
#include <cstdint>
#include <vector>

#include <gtest/gtest.h>

#include "backend/cpu/operand_io.hpp"

namespace headroom::backend::cpu {
namespace {

constexpr std::int64_t rows = 64;
constexpr std::int64_t columns = 4096;
constexpr std::int64_t item = sizeof(std::uint32_t);

/// For an input of a map over those rows and columns.
class CpuFetching : public testing::Test {
 protected:
  OperandIo with_rows_apart(std::int64_t row_stride) {
    const std::int64_t origin = row_stride < 0 ? (1 - rows) * row_stride : 0;
    const std::array<std::uint64_t, 3> words{static_cast<std::uint64_t>(origin),
                                             static_cast<std::uint64_t>(row_stride), 1};
    return {{.type = uint32}, {.kept_rank = 2}, extents_.data(),
            words.data(),     memory_.data(),   staging_};
  }

  /// How many tiles fetch ahead. None may do so outside the input's `size` elements.
  int fetching_tiles(const OperandIo& input, std::int64_t size) {
    int count = 0;
    for (std::int64_t first = 0; first < rows * columns; first += tile_lanes) {
      const Rows tile({0, extents_}, first, tile_lanes);
      const Register lanes = input.load(tile);
      const std::int64_t end = lanes.data - memory_.data() + tile_lanes * item;
      EXPECT_LE(end + lanes.ahead, size * item) << first;
      EXPECT_GE(lanes.data - memory_.data() + lanes.ahead, 0) << first;
      EXPECT_EQ(input.bytes_to_follow(tile).empty(), end == size * item) << first;
      count += lanes.ahead != 0 ? 1 : 0;
    }
    return count;
  }

 private:
  std::array<std::uint64_t, 2> extents_{rows, columns};
  std::vector<std::byte> memory_{rows * columns * item};
  std::array<Register, 1> staging_;
};

TEST_F(CpuFetching, StopsAtTheEndOfAMatrix) {
  OperandIo matrix = with_rows_apart(columns);
  matrix.fetch_ahead(2 * columns);
  EXPECT_EQ(fetching_tiles(matrix, rows * columns), (rows - 2) * columns / tile_lanes);
}

TEST_F(CpuFetching, GoesARowBackInAMatrixThatIsUpsideDown) {
  EXPECT_EQ(fetching_tiles(with_rows_apart(-columns), rows * columns),
            (rows - 1) * columns / tile_lanes);
}

TEST_F(CpuFetching, StopsAtEachEndOfARepeatedRow) {
  OperandIo row = with_rows_apart(0);
  row.fetch_ahead(columns / 4);
  EXPECT_EQ(fetching_tiles(row, columns), rows * (columns * 3 / 4) / tile_lanes);
  row.fetch_ahead(columns);
  EXPECT_EQ(fetching_tiles(row, columns), 0);
}

}  // namespace
}  // namespace headroom::backend::cpu
