// Maps on the CPU that transpose, broadcast, pack narrow elements or write past the cache.

#include <algorithm>
#include <cstdlib>

#include "unit/cpu_layouts.hpp"

namespace headroom::test {
namespace {

TEST_F(CpuLayouts, TransposeEveryType) {
  for (const Dtype dtype : dtypes()) {
    const std::int64_t side = dice_.pick({2, 3, 7, 9, 17, 100, 530});
    for (const Lengths& shape : {Lengths{side, 66'000 / side}, {66'000 / side, side}}) {
      const Tensor x = dice_.tensor(dtype, shape);
      const Tensor y = dice_.tensor(dtype, {shape[1], shape[0]});
      EXPECT_TRUE(matches(transpose(upload(x)) * upload(y),
                          oracle::elementwise("multiply", {oracle::transpose(x, {1, 0}), y})))
          << describe(x);
    }
  }
  for (const Lengths& shape :
       {Lengths{67, 7, 141}, {3, 400, 70}, {1100, 21, 3}, {3, 21, 1100}, {500, 12, 12}}) {
    const Tensor cube = dice_.tensor(dice_.pick(dtypes()), shape);
    for (const Lengths& order : {Lengths{2, 1, 0}, {0, 2, 1}, {1, 2, 0}, {1, 0, 2}})
      EXPECT_TRUE(matches(transpose(upload(cube), order), oracle::transpose(cube, order)))
          << describe(cube);
  }
}

// The last shape's rows are a whole number of pages apart.
TEST_F(CpuLayouts, TransposeAnImageOfAnyPixels) {
  for (const Dtype dtype : {uint8, float16, float32, int64}) {
    const std::int64_t channels = dice_.between(2, 32 / static_cast<std::int64_t>(itemsize(dtype)));
    for (const Lengths& shape : {Lengths{1100 / channels, 530, channels}, {17, 2048, 2}}) {
      const Tensor x = dice_.tensor(dtype, shape);
      EXPECT_TRUE(matches(transpose(upload(x), {1, 0, 2}), oracle::transpose(x, {1, 0, 2})))
          << describe(x);
    }
  }
}

// Vectors and pieces reach past so short a run, except near the end of the array.
TEST_F(CpuLayouts, TransposeShortRunsOfNarrowElements) {
  for (const Dtype dtype : {int8, float16}) {
    for (const std::int64_t run : {3, 5, 7, 8, 15, 17, 33, 331}) {
      const Tensor x = dice_.tensor(dtype, {66'000 / 41 / run + 33, 41, run});
      const Array on_device = upload(x);
      for (const Lengths& order : {Lengths{2, 0, 1}, {1, 0, 2}}) {
        const Tensor turned = oracle::transpose(x, order);
        const Tensor y = dice_.tensor(dtype, {turned.shape.back()});
        EXPECT_TRUE(matches(transpose(on_device, order) - upload(y),
                            oracle::elementwise("subtract", {turned, y})))
            << fmt::format("{} as {}", describe(x), order);
      }
    }
  }
}

TEST_F(CpuLayouts, TransposeFourAxesIntoAnyOrder) {
  const Tensor x = dice_.tensor(float32, {23, 27, 19, 6});
  const Array on_device = upload(x);
  for (Lengths order{0, 1, 2, 3}; std::ranges::next_permutation(order).found;) {
    EXPECT_TRUE(matches(transpose(on_device, order), oracle::transpose(x, order)))
        << fmt::format("{}", order);
  }
}

// As between an image's pixels and its planes. The longest side takes several tiles to a panel.
TEST_F(CpuLayouts, InterleaveAFewRows) {
  for (const Dtype dtype : {uint8, float16, float32, int64}) {
    for (const std::int64_t few : {2, 3, 4, 5}) {
      const std::int64_t many = 66'000 / few + dice_.between(0, 40);
      for (const Lengths& shape : {Lengths{few, many}, {many, few}}) {
        const Tensor x = dice_.tensor(dtype, shape);
        const Tensor y = dice_.tensor(dtype, {shape[1], shape[0]});
        EXPECT_TRUE(matches(transpose(upload(x)) - upload(y),
                            oracle::elementwise("subtract", {oracle::transpose(x, {1, 0}), y})))
            << describe(x);
      }
    }
  }
}

TEST_F(CpuLayouts, DealOutSomeChannelsInEitherOrder) {
  for (const Dtype dtype : {uint8, int16, float32, float64}) {
    const std::int64_t many = dice_.between(33'000, 34'000);
    const Tensor x = dice_.tensor(dtype, {many, 4});
    const Array on_device = upload(x);
    for (const auto& [first, end, step] :
         {std::array<std::int64_t, 3>{0, 3, 1}, {2, 4, 1}, {3, -5, -1}, {2, -5, -1}, {3, 1, -1}}) {
      const Array part = slice(on_device, {0, first}, {many, end}, {1, step});
      EXPECT_TRUE(
          matches(transpose(part),
                  oracle::transpose(oracle::slice(x, {0, first}, {many, end}, {1, step}), {1, 0})))
          << fmt::format("{} from {} to {}", describe(x), first, end);
    }
  }
}

TEST_F(CpuLayouts, TransposeAndBroadcastTinyMatrices) {
  for (const Dtype dtype : dtypes()) {
    const Lengths shape =
        dice_.pick({Lengths{3, 400, 3, 3}, {90, 17, 2, 2}, {300, 2, 3, 2}, {5, 40, 9, 7}});
    const Tensor x = dice_.tensor(dtype, shape);
    const Tensor y = dice_.tensor(dtype, {shape[1], 1, shape[2]});
    const Lengths order{0, 1, 3, 2};
    EXPECT_TRUE(matches(transpose(upload(x), order) * upload(y),
                        oracle::elementwise("multiply", {oracle::transpose(x, order), y})))
        << describe(x);
  }
}

TEST_F(CpuLayouts, WriteLargeResultsPastTheCache) {
  constexpr std::int64_t rows = 5801;
  constexpr std::int64_t columns = 5807;
  const auto value = [](std::int64_t i) { return (i * 7 + i / columns) % 101; };
  for (const Dtype dtype : {int8, float16, float32}) {
    const std::int64_t height = rows / static_cast<std::int64_t>(itemsize(dtype)) + 1;
    const Array i = reshape(arange(height * columns), {height, columns});
    const Array x = ((i * 7 + reshape(arange(height), {height, 1})) % 101).astype(dtype);
    eval(x);
    const auto turned = (transpose(x) + 1).to_vector<std::int8_t>();
    std::int64_t wrong = 0;
    for (std::int64_t at = 0; at < std::ssize(turned); ++at)
      wrong += turned[at] == value(at % height * columns + at / height) + 1 ? 0 : 1;
    EXPECT_EQ(wrong, 0) << name(dtype);
  }
}

// Each row's last tile reads on into the next row, but that of the last row must not.
TEST_F(CpuLayouts, WriteRaggedRowsOfBytesPastTheCache) {
  constexpr std::int64_t columns = 2113;
  constexpr std::int64_t rows = 16'128;
  const Array x = (reshape(arange(rows * columns), {rows, columns}) % 101).astype(int8);
  const Array across = (arange(columns) % 23).astype(int8);
  eval(x, across);
  const Array sums = x + across;
  eval(sums);
  const auto found = sums.to_vector<std::int8_t>();
  std::int64_t wrong = 0;
  for (std::int64_t i = 0; i < rows * columns; ++i)
    wrong += found[i] == i % 101 + i % columns % 23 ? 0 : 1;
  EXPECT_EQ(wrong, 0);
}

// With a body that cannot take several to a lane, and rows that start anywhere in a line.
TEST_F(CpuLayouts, NarrowALargeResultOfHalvesPastTheCache) {
  constexpr std::int64_t columns = 1031;
  constexpr std::int64_t rows = (1 << 24) / columns + 1;
  const Array down = reshape(arange(rows) % 1000, {rows, 1}).astype(float16);
  const Array across = arange(columns).astype(float16);
  eval(down, across);
  const Array distances = abs(down - across);
  eval(distances);
  const auto found = distances.to_vector<std::int16_t>();
  std::int64_t wrong = 0;
  for (std::int64_t i = 0; i < rows * columns; ++i)
    wrong += found[i] == std::abs(i / columns % 1000 - i % columns) ? 0 : 1;
  EXPECT_EQ(wrong, 0);
}

// Each operation still rounds on its own.
TEST_F(CpuLayouts, ComputeOnTwoHalvesInALane) {
  const Tensor x = dice_.tensor(float16, {70, 1301});
  const Tensor y = dice_.tensor(float16, {1301, 70});
  const Tensor row = dice_.tensor(float16, {1301});
  const Tensor three = oracle::host_number(3, float16);
  const Array difference = upload(x) - transpose(upload(y));
  const Array result = (3 - difference * upload(row)) / (upload(x) + 3);
  eval(difference, result);
  const Tensor expected = oracle::elementwise("subtract", {x, oracle::transpose(y, {1, 0})});
  EXPECT_TRUE(matches(difference, expected));
  const Tensor above =
      oracle::elementwise("subtract", {three, oracle::elementwise("multiply", {expected, row})});
  EXPECT_TRUE(matches(
      result, oracle::elementwise("quotient", {above, oracle::elementwise("add", {x, three})})));
}

TEST_F(CpuLayouts, ComputeOnSeveralNarrowIntegersInALane) {
  for (const Dtype dtype : {int8, uint8, int16, uint16}) {
    const Lengths shape{dice_.between(16, 260), dice_.between(256, 4400)};
    const Tensor x = dice_.tensor(dtype, shape);
    const Tensor y = dice_.tensor(dtype, {shape[1], shape[0]});
    const Tensor row = dice_.tensor(dtype, {shape[1]});
    const Array a = upload(x);
    const std::vector results{(a - transpose(upload(y))) * upload(row) + 77, ~(-a ^ upload(row))};
    eval(results);
    const auto wide = [](const Tensor& each) { return upload(each).to_vector<std::int64_t>(); };
    const std::array in{wide(x), wide(oracle::transpose(y, {1, 0})), wide(row)};
    const std::array out{results[0].to_vector<std::int64_t>(),
                         results[1].to_vector<std::int64_t>()};
    std::int64_t wrong_bits = 0;
    for (std::size_t i = 0; i < in[0].size(); ++i) {
      const std::int64_t of_row = in[2][i % in[2].size()];
      wrong_bits |= out[0][i] ^ ((in[0][i] - in[1][i]) * of_row + 77);
      wrong_bits |= out[1][i] ^ ~(-in[0][i] ^ of_row);
    }
    EXPECT_EQ(wrong_bits % (std::int64_t{1} << 8 * itemsize(dtype)), 0) << describe(x);
  }
  const Tensor p = dice_.tensor(bool_, {5000});
  const Tensor q = dice_.tensor(bool_, {5000});
  const std::array in{upload(p).to_vector<int>(), upload(q).to_vector<int>()};
  const auto found = (upload(p) & ~upload(q)).to_vector<int>();
  for (std::size_t i = 0; i < found.size(); ++i)
    ASSERT_EQ(found[i], in[0][i] & (1 - in[1][i])) << i;
}

TEST_F(CpuLayouts, BroadcastOverShortRows) {
  for (std::int64_t length = 2; length < 20; ++length) {
    const Tensor x = dice_.tensor(dice_.pick(dtypes()), {701, length});
    for (const Lengths& shape : {Lengths{701, 1}, {length}}) {
      const Tensor y = dice_.tensor(x.dtype, shape);
      EXPECT_TRUE(matches(upload(x) * upload(y), oracle::elementwise("multiply", {x, y})))
          << describe(x);
    }
  }
}

// Blocks of small quotients take a short cut, in which a quotient may round up.
TEST_F(CpuLayouts, TakeRemaindersOfNearMultiples) {
  const auto expect_exact = [&]<class T>(T) {
    std::vector<T> a;
    std::vector<T> b;
    std::vector<T> expected;
    for (const float divisor : uniform(6000, -2, 2)) {
      const auto bits = static_cast<int>(a.size() / 100);
      const T multiple = static_cast<T>(dice_.between(0, std::int64_t{1} << bits)) * divisor / 3;
      a.push_back(std::nextafter(multiple, multiple * static_cast<T>(dice_.between(0, 2))));
      b.push_back(dice_.one_in(500) ? dice_.pick<T>({0, inf, nan}) : T{divisor} / 3);
      expected.push_back(std::fmod(a.back(), b.back()));
    }
    EXPECT_TRUE(matches(fmod(array(a), array(b)), download(array(expected))));
  };
  expect_exact(0.0F);
  expect_exact(0.0);
}

// They are divided as doubles, if all in a tile fit those.
TEST_F(CpuLayouts, DivideIntegersWhoseQuotientIsNearlyWhole) {
  for (const auto& [dtype, bits] :
       {std::pair{int32, 31}, {uint32, 32}, {int64, 52}, {uint64, 52}, {int64, 53}}) {
    Tensor a{dtype, {3000}, {}};
    Tensor b = a;
    const std::int64_t most = (std::int64_t{1} << bits) - 1;
    while (a.values.size() < 3000) {
      const std::int64_t divisor = dice_.between(1, most >> dice_.between(0, bits - 1));
      const std::int64_t sign = dtype == int32 ? dice_.pick({-1, 1}) : 1;
      a.values.push_back({.integer = sign * (most - most % divisor - dice_.between(0, 1))});
      b.values.push_back({.integer = divisor});
    }
    EXPECT_TRUE(matches(upload(a) / upload(b), oracle::elementwise("quotient", {a, b}))) << bits;
    EXPECT_TRUE(matches(upload(a) % upload(b), oracle::elementwise("fmod", {a, b}))) << bits;
  }
}

// The last tile is one block that ends where its buffer does, and holds a row of less than that.
TEST_F(CpuLayouts, CopyShortRowsPastTheCacheFromTheEndOfABuffer) {
  constexpr std::int64_t all = 1 << 24;
  constexpr std::int64_t rows = 800'172;
  const Array buffer = arange(all, int32);
  eval(buffer);
  const Array x = reshape(slice(buffer, {all - rows * 12}, {all}), {rows, 12});
  const Array joined = concatenate({x, zeros({rows, 1}, int32)}, 1);
  eval(joined);
  EXPECT_TRUE(
      holds(slice(joined, {rows - 1, 10}, {rows, 13}), int32, {1, 3}, {all - 2, all - 1, 0}));
}

}  // namespace
}  // namespace headroom::test
