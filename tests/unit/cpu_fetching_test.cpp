// Which of its inputs the CPU fetches ahead of their use.

#include <array>
#include <cstdint>
#include <vector>

#include <gtest/gtest.h>

#include "backend/cpu/operand_io.hpp"

namespace headroom::backend::cpu {
namespace {

/// An input of a map over 64 x 4096 elements.
class CpuFetching : public testing::Test {
 protected:
  OperandIo with_rows_apart(std::uint64_t row_stride) {
    const std::array<std::uint64_t, 3> offset_and_strides{0, row_stride, 1};
    return {{.type = uint32},          {.kept_rank = 2}, extents_.data(),
            offset_and_strides.data(), memory_.data(),   staging_};
  }

  std::array<std::uint64_t, 2> extents_{64, 4096};
  Rows tile_{{0, extents_}, 0, tile_lanes};

 private:
  std::vector<std::byte> memory_{extents_[0] * extents_[1] * sizeof(std::uint32_t)};
  std::array<Register, 1> staging_;
};

TEST_F(CpuFetching, RunsAheadOfAMatrix) {
  const OperandIo matrix = with_rows_apart(4096);
  EXPECT_GT(matrix.load(tile_).ahead, 0U);
  EXPECT_FALSE(matrix.bytes_to_follow(tile_).empty());
}

TEST_F(CpuFetching, LeavesARepeatedRowAlone) {
  OperandIo row = with_rows_apart(0);
  EXPECT_EQ(row.load(tile_).ahead, 0U);
  row.fetch_ahead(4096);
  EXPECT_EQ(row.load(tile_).ahead, 0U);
  EXPECT_TRUE(row.bytes_to_follow(tile_).empty());
}

}  // namespace
}  // namespace headroom::backend::cpu
