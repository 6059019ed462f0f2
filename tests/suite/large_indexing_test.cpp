// Counting, selecting, joining and shifting in the forms that they take for large arrays.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <utility>
#include <vector>

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include "array/element_kernel.hpp"
#include "base/bytes.hpp"
#include "support/checks.hpp"
#include "support/dice.hpp"
#include "support/memory.hpp"

namespace headroom::test {
namespace {

using Counts = std::vector<std::int64_t>;
using oracle::Tensor;

class LargeIndexing : public testing::Test {
 protected:
  Dice dice_{1};

 private:
  ForcedChunks unrolled_{std::int64_t{1} << 30, 64 * mib};
};

Counts counts_of(const Array& x) { return x.to_vector<std::int64_t>(); }

/// Bin by bin, as the definition has it.
Counts count_between(const std::vector<double>& values, const std::vector<double>& edges) {
  Counts counts(edges.size() - 1);
  for (const double x : values) {
    if (std::isnan(x) || x < edges.front() || x > edges.back()) continue;
    ++counts[std::upper_bound(edges.begin(), edges.end() - 1, x) - edges.begin() - 1];
  }
  return counts;
}

// A group has room for 4,095.
TEST_F(LargeIndexing, CountsAnyNumberOfBins) {
  for (const std::int64_t bins : {1, 100, 4095, 4096}) {
    std::vector<std::int32_t> values(20'001, static_cast<std::int32_t>(bins - 1));
    for (std::size_t i = 0; i < values.size(); i += 2)
      values[i] = static_cast<std::int32_t>(dice_.between(0, bins - 1));
    Counts expected(bins);
    for (const std::int32_t value : values) ++expected[value];
    EXPECT_EQ(counts_of(bincount(array(values), Length{bins})), expected) << bins;
  }
}

TEST_F(LargeIndexing, CarriesACountPast32Bits) {
  constexpr std::int64_t nearly = (std::int64_t{1} << 32) - 3;
  Array counts = array({nearly, nearly, std::int64_t{7}});
  const Array bins = array({0U, 1U, 0U, 0U, 2U, 0U, 0U, 1U});
  {
    ElementKernel kernel("count");
    kernel.count(kernel.element_of(bins), counts);
  }
  EXPECT_THAT(counts_of(counts), testing::ElementsAre(nearly + 5, nearly + 2, 8));
}

TEST_F(LargeIndexing, CountsDrawsAsTheyAreMade) {
  const auto draws = [] { return Generator(3).sample(Uniform(0.0F, 10.0F), 8000).astype(int32); };
  Counts expected(10);
  for (const std::int64_t value : counts_of(draws())) ++expected.at(value);
  const Array lazy = draws();
  const Meter meter;
  EXPECT_EQ(counts_of(bincount(lazy, Length{10})), expected);
  EXPECT_LT(meter.peak(), 8000);
}

TEST_F(LargeIndexing, PlacesValuesOnAndBesideEqualEdges) {
  // The second range has fewer floats than bins, and the third's width overflows a quotient.
  for (const auto& range : {std::pair{0.1, 0.7}, {1e6, 1e6 + 1}, {1e-36, 1.1e-36}}) {
    std::vector<float> values{nan, inf, -inf};
    for (const float edge : histogram(zeros(1), 100, range).edges.to_vector<float>())
      values.insert(values.end(), {edge, std::nextafter(edge, inf), std::nextafter(edge, -inf)});
    const Array x = array(values);
    const auto [counts, edges] = histogram(x, 100, range);
    const std::vector<double> exact(values.begin(), values.end());
    EXPECT_EQ(counts_of(counts), count_between(exact, edges.to_vector<double>())) << range.second;
    EXPECT_EQ(counts_of(histogram(x, 100, range, ones_like(x)).counts), counts_of(counts));
  }
}

// Edges that were rounded coarsely, or whose span overflows, lie far from where arithmetic has
// them.
TEST_F(LargeIndexing, PlacesValuesBetweenUnevenEdges) {
  for (const Dtype dtype : {float16, float32}) {
    const float far = dtype == float16 ? 6e4F : 3e38F;
    for (const auto& [low, high] : {std::pair{0.0F, 1.0F}, {100.0F, 101.0F}, {-far, far}}) {
      const Array fraction = array(uniform(3000, -0.01F, 1.01F));
      const Array x = (low * (1 - fraction) + high * fraction).astype(dtype);
      const auto [counts, edges] = histogram(x, 700, {low, high});
      EXPECT_EQ(counts_of(counts), count_between(x.to_vector<double>(), edges.to_vector<double>()))
          << name(dtype) << " to " << high;
    }
  }
}

TEST_F(LargeIndexing, CountsARowMapsResult) {
  const Array x = array(uniform(7000, -5, 5), {7, 1000});
  const auto centred = [&] { return x - max(x, {1}, true); };
  const auto [counts, edges] = histogram(centred(), 8, {-8, 0});
  EXPECT_EQ(counts_of(counts),
            count_between(centred().to_vector<double>(), edges.to_vector<double>()));
}

TEST_F(LargeIndexing, SelectsWholeWordsAndWhatIsLeft) {
  for (const std::int64_t rows : {1, 32, 131}) {
    for (const std::int64_t one_in : {1, 2, 500}) {
      const Tensor x = dice_.tensor(one_in == 2 ? int8 : float32, {29, rows});
      const Tensor turned = oracle::transpose(x, {1, 0});
      std::vector<bool> mask;
      Tensor chosen{x.dtype, {}, {}};
      Counts places;
      for (const oracle::Value& value : turned.values) {
        if (!mask.emplace_back(dice_.one_in(one_in))) continue;
        chosen.values.push_back(value);
        places.push_back(std::ssize(mask) - 1);
      }
      chosen.shape = {std::ssize(places)};
      EXPECT_TRUE(matches(extract(array(mask, {rows, 29}), transpose(upload(x))), chosen)) << rows;
      EXPECT_EQ(counts_of(flatnonzero(array(mask))), places) << rows;
    }
  }
}

// Windows and segments may end anywhere in a word of the mask, and in a row of the array.
TEST_F(LargeIndexing, SelectsFromWorkThatIsCutAnywhere) {
  for (const Dtype dtype : dtypes()) {
    if (!exhaustive() && dtype != float16 && dtype != int64) continue;
    for (const std::int64_t window : {20, 1001, 1 << 30}) {
      const ForcedChunks cut(window, 128 * kib);
      const std::int64_t columns = dice_.pick({8, 64, 96});
      const Tensor whole = dice_.tensor(dtype, {columns + 1, 9000 / columns});
      const Tensor x = oracle::slice(oracle::transpose(whole, {1, 0}), {0, 1},
                                     {whole.shape[1], columns + 1}, {1, 1});
      const std::int64_t left_out = dice_.pick({2, 30});
      std::vector<bool> mask;
      Tensor chosen{dtype, {0}, {}};
      for (const oracle::Value& value : x.values) {
        if (mask.emplace_back(!dice_.one_in(left_out))) chosen.values.push_back(value);
      }
      chosen.shape = {std::ssize(chosen.values)};
      const Array view = slice(transpose(upload(whole)), {0, 1}, {whole.shape[1], columns + 1});
      EXPECT_TRUE(matches(extract(array(mask), view), chosen)) << name(dtype) << ' ' << window;
    }
  }
}

// So many are written past the cache.
TEST_F(LargeIndexing, SelectsFromMillions) {
  // The CPU writes past the cache only if the result could be over 32 MiB.
  const std::int64_t n = 5'000'007;
  const Array places = flatnonzero(arange(n) % 3 != 1);
  const Array i = arange(places.size(), int64);
  EXPECT_EQ(places.size(), n - (n + 1) / 3);
  EXPECT_TRUE(all(places == i / 2 * 3 + i % 2 * 2).item<bool>());
}

TEST_F(LargeIndexing, StacksOnTheLastAxis) {
  for (const Dtype dtype : dtypes()) {
    if (!exhaustive() && dtype != uint8 && dtype != int64) continue;
    for (const std::int64_t layers : {2, 3, 4, 5, 16, 17}) {
      const ForcedChunks cut(dice_.pick({30, 1 << 30}), 64 * mib);
      const Tensor x = dice_.tensor(dtype, {layers, dice_.between(30, 45), 41});
      const Array uploaded = upload(x);
      std::vector<Array> arrays(layers);
      for (std::int64_t i = 0; i < layers; ++i)
        arrays[i] = transpose(squeeze(slice(uploaded, {i}, {i + 1}), {0}));
      EXPECT_TRUE(matches(stack(arrays, 2), oracle::transpose(x, {2, 1, 0})))
          << name(dtype) << ' ' << layers;
    }
  }
}

TEST_F(LargeIndexing, StacksMillionsOfNumbersAndChecks) {
  const std::int64_t n = 3'000'001;
  const Array i = arange(n, int32);
  const Array joined = stack({3 * i, 3 * i + 1, full(n, 2, int32)}, 1);
  const Array place = reshape(arange(3 * n, int32), {n, 3});
  EXPECT_TRUE(all(joined == where(place % 3 == 2, 2, place)).item<bool>());
  EXPECT_ERROR(stack({i, take(i, i + 1)}, 1).to_vector<std::int32_t>(), "take", "3000001");
}

TEST_F(LargeIndexing, StacksCostlyComponentsInOneKernel) {
  const std::vector<float> angles = uniform(4096, -3, 3);
  const Array angle = array(angles);
  const Array radius = exp(angle);
  const Meter meter;
  const auto found = stack({radius * cos(angle), radius * sin(angle)}, 1).to_vector<double>();
  EXPECT_EQ(meter.launches(), 1);
  for (std::size_t i = 0; const double each : angles) {
    ASSERT_NEAR(found[i++] / std::exp(each), std::cos(each), 1e-6);
    ASSERT_NEAR(found[i++] / std::exp(each), std::sin(each), 1e-6);
  }
}

TEST_F(LargeIndexing, StacksReductionsOneAtATimeWhereRoomIsShort) {
  constexpr std::int64_t count = 1 << 18;
  std::vector<Array> columns;
  for (const int each : {0, 1, 2, 3}) columns.push_back(sum(full({count, 5}, each, float32), {1}));
  const OnlyRoomFor limit(15 * mib / 2);
  EXPECT_TRUE(all(stack(columns, 1) == 5 * arange(4)).item<bool>());
}

TEST_F(LargeIndexing, ReadsEveryFewElementsUpToTheLast) {
  for (const Dtype dtype : exhaustive() ? dtypes() : std::vector{int8}) {
    for (std::int64_t step = 2; step <= (exhaustive() ? 9 : 2); ++step) {
      const std::int64_t length = step * dice_.between(1020, 1060) + 1;
      const Tensor x = dice_.tensor(dtype, {length});
      EXPECT_TRUE(
          matches(slice(upload(x), {0}, {length}, {step}), oracle::slice(x, {0}, {length}, {step})))
          << name(dtype) << ' ' << step;
    }
  }
}

TEST_F(LargeIndexing, JoinsShortRows) {
  for (const Counts& widths :
       {Counts{1, 1}, {3, 3, 3}, {4, 0, 2}, {0, 5}, {3, 1}, {8, 1}, {6, 0, 3}, Counts(12, 2)}) {
    std::vector<Tensor> parts;
    std::vector<Array> arrays;
    for (const std::int64_t width : widths) {
      const Dtype dtype = arrays.empty() ? int8 : int32;
      arrays.push_back(upload(parts.emplace_back(dice_.tensor(dtype, {101, width, 2}))));
    }
    Tensor expected{int32, {101, 0, 2}, {}};
    for (const std::int64_t width : widths) expected.shape[1] += width;
    for (std::int64_t row = 0; row < 101; ++row) {
      for (const Tensor& part : parts) {
        const auto first = part.values.begin() + row * part.shape[1] * 2;
        expected.values.insert(expected.values.end(), first, first + part.shape[1] * 2);
      }
    }
    EXPECT_TRUE(matches(concatenate(arrays, 1), expected)) << fmt::format("{}", widths);
  }
}

// The CPU moves a block of neighbours at once, and the other lanes one by one.
TEST_F(LargeIndexing, ShiftsRowsOfAnyLength) {
  for (const Dtype dtype : exhaustive() ? dtypes() : std::vector{float16}) {
    for (const std::int64_t columns : {3, 50, 1100}) {
      const std::int64_t rows = 4000 / columns;
      const Tensor x = dice_.tensor(dtype, {rows, columns});
      Tensor rolled = x;
      Tensor padded{dtype, {rows + 2, columns + 2}, {}};
      padded.values.resize(oracle::size_of(padded.shape));
      for (std::int64_t i = 0; i < rows * columns; ++i) {
        const auto [row, column] = std::div(i, columns);
        rolled.values[(row + 1) % rows * columns + (column + 2) % columns] = x.values[i];
        padded.values[(row + 1) * (columns + 2) + column + 1] = x.values[i];
      }
      EXPECT_TRUE(matches(roll(upload(x), {1, 2}, {0, 1}), rolled)) << columns;
      EXPECT_TRUE(matches(pad(upload(x), 1), padded)) << columns;
    }
  }
}

// The CPU checks each index once, in a launch of its own.
TEST_F(LargeIndexing, TakesWholeRowsAndRefusesABadOne) {
  const Array x = reshape(arange(7 * 300), {7, 300});
  std::vector<std::int32_t> indices(250);
  Counts expected;
  for (std::int32_t& index : indices) {
    index = static_cast<std::int32_t>(dice_.between(-7, 6));
    for (int column = 0; column < 300; ++column) expected.push_back((index + 7) % 7 * 300 + column);
  }
  EXPECT_EQ(counts_of(take(x, array(indices), 0)), expected);
  for (const std::int32_t bad : {7, -8, 2'000'000'000}) {
    indices[100] = bad;
    EXPECT_ERROR(counts_of(take(x, array(indices), 0)), fmt::format("index {} ", bad), "size 7");
  }
}

TEST_F(LargeIndexing, CountsAndSelectsFromATransposedArray) {
  const Tensor x = dice_.tensor(uint8, {37, 5, 70});
  for (const oracle::Lengths& order : {oracle::Lengths{2, 1, 0}, {0, 2, 1}}) {
    const Tensor expected = oracle::transpose(x, order);
    Counts counts(256);
    Counts odd;
    for (const oracle::Value& value : expected.values) {
      ++counts[static_cast<std::size_t>(value.integer)];
      if (value.integer % 2 == 1) odd.push_back(static_cast<std::int64_t>(value.integer));
    }
    const Array turned = transpose(upload(x), order);
    EXPECT_EQ(counts_of(bincount(ravel(turned), Length{256})), counts);
    EXPECT_EQ(counts_of(extract(turned % 2 == 1, turned)), odd);
    EXPECT_EQ(counts_of(extract(upload(expected) % 2 == 1, turned)), odd);
  }
}

// The packs suit the rows, not the wider indices. Beside a transpose, those move through a pack.
TEST_F(LargeIndexing, ReducesTakenRowsAlongEitherAxis) {
  constexpr std::int64_t rows = 80;
  constexpr std::int64_t columns = 48;
  for (const Dtype dtype : {int8, int16, int64}) {
    const Tensor table = dice_.tensor(dtype, {20, columns});
    const Tensor across = dice_.tensor(dtype, {columns, rows});
    std::vector<std::int64_t> indices(rows);
    Tensor taken{dtype, {rows, columns}, {}};
    for (std::int64_t& index : indices) {
      index = dice_.between(0, 19);
      std::copy_n(table.values.begin() + index * columns, columns,
                  std::back_inserter(taken.values));
    }
    const Tensor product =
        oracle::elementwise("multiply", {taken, oracle::transpose(across, {1, 0})});
    const auto take_rows = [&] { return take(upload(table), array(indices), 0); };
    EXPECT_TRUE(matches(take_rows(), taken)) << name(dtype);
    for (const oracle::Lengths& axes : {oracle::Lengths{0}, {1}, {0, 1}}) {
      EXPECT_TRUE(matches(sum(take_rows(), axes), oracle::reduce("sum", taken, axes, false)));
      EXPECT_TRUE(matches(sum(take_rows() * transpose(upload(across)), axes),
                          oracle::reduce("sum", product, axes, false)));
    }
  }
}

TEST_F(LargeIndexing, TakesIndicesThatOnlyEndLikeARun) {
  Counts indices = counts_of(arange(64));
  std::swap(indices[20], indices[27]);
  EXPECT_EQ(counts_of(take(arange(64), array(indices))), indices);
}

TEST_F(LargeIndexing, UpdatesEachElementOnceUnderAPartialMask) {
  constexpr std::int64_t size = 3000;
  const auto is_chosen = [](const auto& i) { return (i % 100 < 50) | (i % 7 == 0); };
  Array added = zeros(size, int32);
  Array stored = zeros(size, int32);
  launch(
      size,
      [&](const Var& i, const Buffer& by_atomics, const Buffer& by_stores) {
        when(is_chosen(i), [&] {
          atomic_add(by_atomics, i, 1);
          by_stores[i] += 1;
        });
      },
      added, stored);
  Counts expected;
  for (std::int64_t i = 0; i < size; ++i) expected.push_back(is_chosen(i));
  EXPECT_EQ(counts_of(added), expected);
  EXPECT_EQ(counts_of(stored), expected);
}

}  // namespace
}  // namespace headroom::test
