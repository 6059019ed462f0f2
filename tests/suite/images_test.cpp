// Batches of images, whose pixels are a few channels of narrow elements.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include <fmt/ranges.h>

#include "base/bytes.hpp"
#include "support/checks.hpp"
#include "support/dice.hpp"

namespace headroom::test {
namespace {

using oracle::Lengths;
using oracle::Tensor;

class Images : public testing::Test {
 protected:
  /// With a channel count for each type, up to the most that the CPU shuffles.
  std::vector<Tensor> images() {
    std::vector<Tensor> all{dice_.tensor(uint8, {2, 5, 401, 3})};
    if (!exhaustive()) return all;
    for (const auto& [dtype, channels] :
         {std::pair{float16, 4}, {int16, 7}, {int64, 2}, {float32, 5}, {bool_, 6}})
      all.push_back(dice_.tensor(dtype, {2, 5, dice_.between(400, 450), channels}));
    return all;
  }

  Dice dice_{1};

 private:
  ForcedChunks unrolled_{std::int64_t{1} << 30, 64 * mib};
};

/// `count` of them, which wrap round at `length`.
Lengths indices(std::int64_t first, std::int64_t step, std::int64_t count, std::int64_t length) {
  Lengths all;
  for (std::int64_t i = 0; i < count; ++i) all.push_back((first + i * step + length) % length);
  return all;
}

Tensor flipped(const Tensor& x, std::size_t axis) {
  const std::int64_t length = x.shape[axis];
  return oracle::take(x, indices(length - 1, -1, length, length), axis);
}

TEST_F(Images, AreMirroredAndThinned) {
  for (const Tensor& x : images()) {
    SCOPED_TRACE(fmt::format("{} {}", name(x.dtype), x.shape));
    const Array on_device = upload(x);
    EXPECT_TRUE(matches(flip(on_device, {2}), flipped(x, 2)));
    EXPECT_TRUE(matches(flip(on_device, {3}), flipped(x, 3)));
    EXPECT_TRUE(matches(flip(on_device, {2, 3}), flipped(flipped(x, 2), 3)));
    for (const std::int64_t step : {2, 3}) {
      EXPECT_TRUE(matches(slice(on_device, {0, 0, 1, 0}, x.shape, {1, 1, step, step - 1}),
                          oracle::slice(x, {0, 0, 1, 0}, x.shape, {1, 1, step, step - 1})));
    }
  }
}

TEST_F(Images, AreRolledByWholePixels) {
  for (const Tensor& x : images()) {
    SCOPED_TRACE(fmt::format("{} {}", name(x.dtype), x.shape));
    const Array on_device = upload(x);
    EXPECT_TRUE(
        matches(roll(on_device, {1, -7}, {1, 2}), oracle::roll(oracle::roll(x, 1, 1), -7, 2)));
    EXPECT_TRUE(matches(roll(flip(on_device, {3}), 5, 2), oracle::roll(flipped(x, 3), 5, 2)));
  }
}

TEST_F(Images, ArePaddedByWholePixels) {
  for (const Tensor& x : images()) {
    SCOPED_TRACE(fmt::format("{} {}", name(x.dtype), x.shape));
    const std::int64_t width = x.shape[2];
    const PadWidths widths{{0, 0}, {0, 0}, {2, 3}, {0, 0}};
    const Array on_device = upload(x);
    Lengths sources = indices(-2, 1, width + 5, width);
    const Tensor wrapped = oracle::take(x, sources, 2);
    EXPECT_TRUE(matches(pad(on_device, widths, PadMode::wrap), wrapped));

    Tensor framed = wrapped;
    for (std::int64_t i = 0; i < std::ssize(framed.values); ++i) {
      const std::int64_t column = i / x.shape[3] % (width + 5) - 2;
      if (column < 0 || column >= width) framed.values[i] = oracle::convert(1, x.dtype);
    }
    EXPECT_TRUE(matches(pad(on_device, widths, PadMode::constant, 1), framed));

    std::fill_n(sources.begin(), 2, 0);
    std::fill_n(sources.rbegin(), 3, width - 1);
    EXPECT_TRUE(matches(pad(on_device, widths, PadMode::edge), oracle::take(x, sources, 2)));
  }
}

// Their sums are kept in 32 bits for as long as those are sure to be enough.
TEST_F(Images, HaveMeansThatDoNotOverflow) {
  for (const std::int64_t pixels : {1 << 15, 1 << 17}) {
    const Array brightest = broadcast_to(array<std::uint16_t>({65535, 0, 3}), {pixels, 3});
    EXPECT_TRUE(holds(mean(brightest, {0}), float32, 3, {65535, 0, 3}));
    EXPECT_TRUE(holds(mean(full({pixels}, -32768, int16)), float32, {}, {-32768}));
  }
}

// One byte in each channel differs by 1 from all the rest, so nearly all of its squares cancel.
TEST_F(Images, HaveVariancesThatDoNotCancel) {
  constexpr std::int64_t pixels = 70'001;
  const Array is_odd_one = expand_dims(arange(pixels) == 77, {1});
  for (const auto& [dtype, lowest] : {std::pair{uint8, 0}, {int8, -128}}) {
    const Array x =
        (where(is_odd_one, array<int>({254, 1, 100}), array<int>({255, 0, 101})) + lowest)
            .astype(dtype);
    eval(x);
    for (const float found : var(x, {0}, false, 1).to_vector<float>())
      EXPECT_FLOAT_EQ(found, 1.0F / pixels);
  }
  const Tensor x = dice_.tensor(int8, {pixels, 3});
  std::array<double, 3> sums{};
  std::array<double, 3> squares{};
  for (std::size_t i = 0; i < x.values.size(); ++i) {
    sums[i % 3] += static_cast<double>(x.values[i].integer);
    squares[i % 3] += std::pow(static_cast<double>(x.values[i].integer), 2);
  }
  const std::vector<float> found = var(upload(x), {0}).to_vector<float>();
  for (std::size_t i = 0; i < 3; ++i)
    EXPECT_FLOAT_EQ(found[i],
                    static_cast<float>(squares[i] / pixels - std::pow(sums[i] / pixels, 2)));
}

TEST_F(Images, HaveHistogramsOfTheirBytes) {
  for (const Dtype dtype : {uint8, int8}) {
    const Tensor x = dice_.tensor(dtype, {70, 50, 3});
    // Bins of 10, from -95 to 105. The last has both its edges.
    std::vector<std::int64_t> in_bins(20);
    std::vector<std::int64_t> of_bytes(256);
    for (const oracle::Value& value : x.values) {
      const auto number = static_cast<int>(value.integer);
      if (number >= -95 && number <= 105) ++in_bins[std::min((number + 95) / 10, 19)];
      ++of_bytes[number & 255];
    }
    const Array on_device = upload(x);
    EXPECT_EQ(histogram(on_device, 20, {-95, 105}).counts.to_vector<std::int64_t>(), in_bins);
    EXPECT_EQ(histogram(on_device, arange(-95, 106, 10)).counts.to_vector<std::int64_t>(), in_bins);
    EXPECT_EQ(bincount(ravel(on_device).astype(uint8), Length{256}).to_vector<std::int64_t>(),
              of_bytes);
  }
  const Array brightest = array<std::uint8_t>({0, 255});
  EXPECT_ERROR(bincount(brightest, Length{255}).to_vector<std::int64_t>(), "bincount", "255");
}

}  // namespace
}  // namespace headroom::test
