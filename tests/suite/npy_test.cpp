// Files on each device. tests/cli checks the format against NumPy.

#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "support/devices.hpp"

namespace {

using ::testing::ElementsAre;

class Npy : public ::testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove(path); }

  void write(const std::string& dict, const std::string& data) const {
    std::ofstream(path, std::ios::binary)
        << "\x93NUMPY\x01" << '\0' << static_cast<char>(dict.size()) << '\0' << dict << data;
  }

  const std::filesystem::path path = std::filesystem::temp_directory_path() /
                                     ("headroom-suite-" + std::to_string(getpid()) + ".npy");
};

TEST_F(Npy, EveryTypeComesBack) {
  for (const hr::Dtype dtype :
       {hr::bool_, hr::int8, hr::int16, hr::int32, hr::int64, hr::uint8, hr::uint16, hr::uint32,
        hr::uint64, hr::float16, hr::float32, hr::float64}) {
    if (!hr::default_device().supports(dtype)) continue;
    hr::save(path, hr::array({1, 0, 0, 1, 1, 0}, {3, 2}, hr::device("cpu")).astype(dtype));
    const hr::Array x = hr::load(path);
    EXPECT_EQ(x.dtype(), dtype);
    EXPECT_EQ(x.device(), hr::default_device());
    EXPECT_EQ(x.shape(), (hr::Shape{3, 2}));
    EXPECT_THAT(x.to_vector<int>(), ElementsAre(1, 0, 0, 1, 1, 0)) << dtype;
  }
}

TEST_F(Npy, ScalarsAndEmptyArraysComeBack) {
  hr::save(path, hr::array({2.5F}, {}));
  EXPECT_EQ(hr::load(path).ndim(), 0);
  EXPECT_EQ(hr::load(path).item<float>(), 2.5F);
  hr::save(path, hr::zeros({2, 0, 3}));
  EXPECT_EQ(hr::load(path).shape(), (hr::Shape{2, 0, 3}));
}

TEST_F(Npy, AFileCanBeSavedOverItsOwnSource) {
  hr::save(path, hr::array({1, 2, 3}));
  hr::save(path, hr::load(path) * 2);
  hr::save(path, hr::load(path));
  EXPECT_THAT(hr::load(path).to_vector<int>(), ElementsAre(2, 4, 6));
}

TEST_F(Npy, AnyByteButZeroIsTrue) {
  write("{'descr': '|b1', 'fortran_order': False, 'shape': (4,)}", {0, 2, 1, '\x80'});
  EXPECT_EQ(hr::sum(hr::load(path)).item<int>(), 3);
}

TEST_F(Npy, BigEndianFortranOrderIsReadAcrossSegments) {
  constexpr int rows = 13;
  constexpr int columns = 29;
  std::string data;
  for (int column = 0; column < columns; ++column) {
    for (int value = column; value < rows * columns; value += columns) {
      data += {static_cast<char>(value / 256), static_cast<char>(value % 256)};
    }
  }
  write("{'descr': '>i2', 'fortran_order': True, 'shape': (13, 29)}", data);
  std::vector<int> counting(rows * columns);
  std::iota(counting.begin(), counting.end(), 0);

  const hr::test::ForcedChunks chunks(50, 128);
  hr::save(path, hr::load(path));
  EXPECT_EQ(hr::load(path).to_vector<int>(), counting);
}

TEST_F(Npy, ManyPiecesComeBackInOrder) {
  std::vector<std::int32_t> counting(5'000'011);
  std::iota(counting.begin(), counting.end(), 0);
  hr::save(path, hr::array(counting));
  EXPECT_EQ(std::filesystem::file_size(path), 128 + 4 * counting.size());
  EXPECT_TRUE(hr::load(path).to_vector<std::int32_t>() == counting);
}

}  // namespace
