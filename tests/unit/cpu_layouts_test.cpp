// The ways in which the CPU fills its tiles, at the sizes where one gives way to another.

#include <algorithm>
#include <cmath>

#include <fmt/ranges.h>
#include <tuple>

#include "base/bytes.hpp"
#include "support/checks.hpp"
#include "support/dice.hpp"

namespace headroom::test {
namespace {

using oracle::Lengths;
using oracle::Tensor;

class CpuLayouts : public testing::Test {
 public:
  CpuLayouts() {
    set_default_device(device("cpu"));
    large_forms_.emplace(std::int64_t{1} << 30, 64 * mib);
  }
  ~CpuLayouts() override { set_default_device(usual_); }

 protected:
  Dice dice_{1};

 private:
  Device usual_ = default_device();
  std::optional<ForcedChunks> large_forms_;
};

constexpr std::array row_lengths{2,  3,  4,   5,   8,   9,   16,  17,   32,
                                 33, 64, 100, 128, 129, 512, 513, 1025, 8200};

std::string describe(const Tensor& x) { return fmt::format("{} {}", name(x.dtype), x.shape); }

/// Whose sums and products are exact in any order.
Tensor signs(Dice& dice, Dtype dtype, const Lengths& shape) {
  Tensor x{int32, shape, std::vector<oracle::Value>(oracle::size_of(shape))};
  for (oracle::Value& value : x.values) value.integer = dice.pick({-1, 1});
  return oracle::astype(x, dtype);
}

/// The oracle multiplies no floats, but for signs integers will do.
Tensor product(const Tensor& x, const Lengths& axes, bool keepdims) {
  if (!oracle::is_float(x.dtype)) return oracle::reduce("prod", x, axes, keepdims);
  return oracle::astype(product(oracle::astype(x, int32), axes, keepdims), x.dtype);
}

void expect_reductions(Dice& dice, Dtype dtype, const Lengths& shape, const Lengths& axes) {
  const Tensor x = dice.tensor(dtype, shape);
  SCOPED_TRACE(fmt::format("{} over {}", describe(x), axes));
  const Array a = upload(x);
  EXPECT_TRUE(matches(argmax(a, axes), oracle::reduce("argmax", x, axes, false)));
  EXPECT_TRUE(matches(argmin(a, axes), oracle::reduce("argmin", x, axes, false)));
  const Tensor y = signs(dice, dtype == float16 ? float32 : dtype, shape);
  const Array b = upload(y);
  EXPECT_TRUE(matches(max(b, axes), oracle::reduce("max", y, axes, false)));
  EXPECT_TRUE(matches(prod(b, axes), product(y, axes, false)));
  const Array total = sum(b, axes);
  const Array least = min(b, axes);
  if (dice.one_in(2)) eval(total, least);
  EXPECT_TRUE(matches(total, oracle::reduce("sum", y, axes, false)));
  EXPECT_TRUE(matches(least, oracle::reduce("min", y, axes, false)));
}

TEST_F(CpuLayouts, ReduceRowsAndColumnsOfAnyLength) {
  for (const std::int64_t length : row_lengths) {
    for (const Dtype dtype : {float32, float64, dice_.pick(dtypes())}) {
      const Lengths shape{5000 / length + dice_.between(2, length > 1000 ? 11 : 40), length};
      expect_reductions(dice_, dtype, shape, {0});
      expect_reductions(dice_, dtype, shape, {1});
    }
  }
}

TEST_F(CpuLayouts, ReduceShortRowsOfNarrowTypesWhereTheyLie) {
  for (const std::int64_t length : {7, 8, 9, 33, 64, 127}) {
    for (const Dtype dtype : {bool_, int8, uint8, int16, uint16, float16}) {
      const Lengths shape{dice_.between(1025, 1100), length};
      const Tensor x = dtype == float16 ? signs(dice_, dtype, shape) : dice_.tensor(dtype, shape);
      SCOPED_TRACE(describe(x));
      EXPECT_TRUE(matches(sum(upload(x), {1}), oracle::reduce("sum", x, {1}, false)));
      EXPECT_TRUE(matches(min(upload(x), {1}), oracle::reduce("min", x, {1}, false)));
    }
  }
}

TEST_F(CpuLayouts, ReduceAnyAxesOfEveryType) {
  for (const Dtype dtype : dtypes()) {
    const Lengths shape =
        dice_.pick({Lengths{3, 301, 3}, {150, 5, 3}, {7, 9, 131}, {35, 4, 19}, {40, 21, 3}});
    for (const Lengths& axes : {Lengths{0}, {1}, {0, 1}, {0, 2}, {1, 2}})
      expect_reductions(dice_, dtype, shape, axes);
  }
}

TEST_F(CpuLayouts, ReduceEveryTypeWhereItLies) {
  for (const Dtype dtype : dtypes()) {
    expect_reductions(dice_, dtype, {2, dice_.between(9000, 11'000)}, {1});
    expect_reductions(dice_, dtype, {dice_.between(17, 30), dice_.between(1030, 1100)}, {0});
    expect_reductions(dice_, dtype, {90, dice_.between(2, 15), dice_.between(2, 20)}, {1});
    expect_reductions(dice_, dtype, {9, 2, dice_.between(256, 1100)}, {0, 2});
  }
}

// Small slabs are folded side by side, and larger ones stacked.
TEST_F(CpuLayouts, ReduceSlabsOnEitherSideOfStacking) {
  for (const auto& [dtype, height, columns] : {std::tuple{float32, 2048, 4},
                                               {float32, 2049, 3},
                                               {int8, 1536, 2},
                                               {int8, 1537, 2},
                                               {float64, 256, 32},
                                               {int32, 200, 33}})
    expect_reductions(dice_, dtype, {dtype == float32 ? 90 : 7, height, columns}, {1});
}

// The rows are stacked, and the last of those axes ends in the middle of a stack or of a split.
TEST_F(CpuLayouts, ReduceTwoAxesAroundAKeptOne) {
  for (const Lengths& shape : {Lengths{41, 3, 37, 4}, {300, 2, 67, 30}, {3, 70, 9, 23}}) {
    for (const Lengths& axes : {Lengths{0, 2}, {1, 3}})
      expect_reductions(dice_, dice_.pick({float32, float64, int8}), shape, axes);
  }
}

TEST_F(CpuLayouts, SumNarrowIntegersPastThirtyTwoBits) {
  constexpr std::int64_t count = 70'000;
  for (const auto& [dtype, value] : {std::pair{int16, -32'768}, {uint16, 65'535}}) {
    const Array x = array(std::vector(16 * count, value), {count, 16}).astype(dtype);
    eval(x);
    EXPECT_EQ(sum(x).item<std::int64_t>(), 16 * count * value);
    EXPECT_EQ(sum(x, {0}).to_vector<std::int64_t>(), std::vector(16, count * value));
  }
}

TEST_F(CpuLayouts, FindTheFirstOfTiesThatLieInAnotherOrder) {
  for (const Lengths& shape : {Lengths{5, 4, 30}, {70, 90, 3}}) {
    const Tensor x = dice_.tensor(float32, shape);
    for (const Lengths& order : {Lengths{2, 1, 0}, {1, 0, 2}, {0, 2, 1}}) {
      for (const Lengths& axes : {Lengths{0, 1}, {1, 2}, {0, 1, 2}}) {
        EXPECT_TRUE(matches(argmax(transpose(upload(x), order), axes),
                            oracle::reduce("argmax", oracle::transpose(x, order), axes, false)));
      }
    }
  }
}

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

// Its rows start anywhere in a line.
TEST_F(CpuLayouts, WriteALargeScanPastTheCache) {
  for (const std::int64_t columns : {7, 2051}) {
    const std::int64_t rows = (1 << 23) / columns + 1;
    const Array x = reshape(arange(rows * columns) % 3, {rows, columns}).astype(float32);
    eval(x);
    for (const int axis : {0, 1}) {
      std::vector<float> expected = x.to_vector<float>();
      const std::int64_t step = axis == 0 ? columns : 1;
      for (std::int64_t i = step; i < rows * columns; ++i)
        expected[i] += axis == 0 || i % columns > 0 ? expected[i - step] : 0;
      const Array totals = cumsum(x, axis);
      eval(totals);
      EXPECT_TRUE(totals.to_vector<float>() == expected) << columns << " columns, axis " << axis;
    }
  }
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

// The exponentials then cannot wait in the result for their total.
TEST_F(CpuLayouts, WriteALargeSoftmaxPastTheCache) {
  for (const std::int64_t columns : {7, 2051}) {
    const std::int64_t rows = (1 << 22) / columns + 1;  // Just over 32 MiB.
    const auto value = [](std::int64_t i) { return static_cast<double>(i % 13) / 4; };
    const Array x = reshape((arange(rows * columns) % 13).astype(float64) / 4, {rows, columns});
    eval(x);
    const Array e = exp(x - max(x, {1}, true));
    const auto found = (e / sum(e, {1}, true)).to_vector<double>();
    std::int64_t wrong = 0;
    for (std::int64_t first = 0; first < rows * columns; first += columns) {
      double total = 0;
      for (std::int64_t i = first; i < first + columns; ++i) total += std::exp(value(i));
      for (std::int64_t i = first; i < first + columns; ++i)
        wrong += std::abs(found[i] * total / std::exp(value(i)) - 1) < 1e-12 ? 0 : 1;
    }
    EXPECT_EQ(wrong, 0) << columns << " columns";
  }
}

// They wait as float32 lanes, but are rounded just as if they had been stored.
TEST_F(CpuLayouts, WriteALargeSoftmaxOfHalvesAsASmallOne) {
  const ForcedChunks roomy(std::int64_t{1} << 30, 256 * mib);
  constexpr std::int64_t columns = 2051;
  const auto softmax = [](const Array& x) {
    const Array e = exp(x - max(x, {1}, true));
    return e / sum(e, {1}, true);
  };
  const Array few = (reshape(arange(128 * columns), {128, columns}) % 13).astype(float16) / 4;
  const Array many = reshape(broadcast_to(few, {64, 128, columns}), {-1, columns}) + 0;
  eval(few, many);
  const Array small = softmax(few);
  const Array large = softmax(many);
  eval(small);
  eval(large);
  EXPECT_TRUE(all(reshape(large, {64, 128, columns}) == small).item<bool>());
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

TEST_F(CpuLayouts, ReduceRowsOnTheWayThroughAMap) {
  for (const std::int64_t length : row_lengths) {
    const Tensor x = dice_.tensor(dice_.pick(dtypes()), {3000 / length + 16, length});
    const Tensor y = signs(dice_, dice_.pick({float32, float64, int64}), x.shape);
    const Array a = upload(x);
    const Array b = upload(y);
    const Meter meter;
    EXPECT_TRUE(matches(argmin(a, {1}, true) + b,
                        oracle::elementwise("add", {oracle::reduce("argmin", x, {1}, true), y})))
        << describe(x);
    const Tensor scaled = oracle::elementwise("multiply", {product(y, {1}, true), y});
    const Array c = prod(b, {1}, true) * b;
    EXPECT_TRUE(
        matches(sum(c, {1}, true) + c,
                oracle::elementwise("add", {oracle::reduce("sum", scaled, {1}, true), scaled})))
        << describe(y);
    EXPECT_EQ(meter.launches(), 2);
  }
}

// A maximum is exact, so only the parking could make a difference.
TEST_F(CpuLayouts, ParkCostlyValuesWithoutChangingThem) {
  for (const std::int64_t length : {3, 100, 1001, 2048, 9001}) {
    for (const Dtype dtype : {float16, float32, float64}) {
      const std::int64_t rows = 70'000 / length;
      const Array x = array(uniform(rows * length, -5, 5), {rows, length}).astype(dtype);
      eval(x);
      const auto results = [&](bool in_steps) {
        const auto step = [&](const Array& value) {
          if (in_steps) eval(value);
          return value;
        };
        const Array e = step(exp(x - step(max(x, {1}, true))));
        const Array roots = step(sqrt(e / step(min(e, {1}, true))));
        const std::vector all{roots - step(max(roots, {1}, true)) + e, e < roots * x, e};
        eval(all);
        return all;
      };
      const std::vector<Array> fused = results(false);
      const std::vector<Array> apart = results(true);
      for (std::size_t i = 0; i < fused.size(); ++i)
        EXPECT_TRUE(matches(fused[i], download(apart[i]))) << name(dtype) << " " << length;
    }
  }
}

TEST_F(CpuLayouts, StoreAValueThatIsParkedInAnotherOutput) {
  const Array e = exp(array(std::vector(3000, 0.0F), {3, 1000}));
  const auto [share, same] =
      map([](const Var& each, const Var& total) { return std::tuple{each / total, each}; }, e,
          sum(e, {1}, true));
  eval(share, same);
  EXPECT_EQ(share.to_vector<float>(), std::vector(3000, 0.001F));
  EXPECT_EQ(same.to_vector<float>(), std::vector(3000, 1.0F));
}

TEST_F(CpuLayouts, ScanRowsAndColumnsOfAnyLength) {
  for (const std::int64_t length : row_lengths) {
    // Every other one is long enough to be split.
    const Lengths shape{(length % 2 == 0 ? 3000 : 1'100'000) / length + 11, length};
    std::vector<std::int64_t> values(oracle::size_of(shape));
    for (std::int64_t& value : values) value = dice_.between(-9, 9);
    const Array x = array(values, shape).astype(dice_.pick({int8, int64, float32, float64}));
    eval(x);
    std::vector<std::int64_t> down = values;
    for (std::int64_t i = length; i < std::ssize(values); ++i) down[i] += down[i - length];
    EXPECT_TRUE(cumsum(x, 0).to_vector<std::int64_t>() == down) << length;
    for (std::int64_t i = 0; i < std::ssize(values); ++i)
      values[i] += i % length > 0 ? values[i - 1] : 0;
    EXPECT_TRUE(cumsum(x, 1).to_vector<std::int64_t>() == values) << length;
  }
}

TEST_F(CpuLayouts, ScanAFewLongStripsInOneLaunch) {
  for (const Lengths& shape :
       {Lengths{1, 1'200'001, 1}, {5, 70'003, 3}, {2, 4001, 257}, {3, 24, 1025}, {1, 1301, 700}}) {
    std::vector<std::int64_t> values(oracle::size_of(shape));
    for (std::int64_t& value : values) value = dice_.between(-1, 1);
    const Array x = array(values, shape).astype(dice_.pick({int8, float32, float64}));
    eval(x);
    for (std::int64_t i = 0; i < std::ssize(values); ++i)
      values[i] += i / shape[2] % shape[1] > 0 ? values[i - shape[2]] : 0;
    const Meter meter;
    const Array totals = cumsum(x, 1);
    eval(totals);
    EXPECT_EQ(meter.launches(), 1);
    EXPECT_TRUE(totals.to_vector<std::int64_t>() == values) << fmt::format("{}", shape);
  }
}

void expect_scanned_down_slabs(Dice& dice, Dtype dtype, const Lengths& shape) {
  std::vector<std::int64_t> values(oracle::size_of(shape));
  for (std::int64_t& value : values) value = dice.between(-9, 9);
  const Array x = array(values, shape).astype(dtype);
  eval(x);
  for (std::int64_t i = 0; i < std::ssize(values); ++i)
    values[i] += i / shape[2] % shape[1] > 0 ? values[i - shape[2]] : 0;
  EXPECT_TRUE(cumsum(x, 1).to_vector<std::int64_t>() == values) << fmt::format("{}", shape);
}

TEST_F(CpuLayouts, ScanSeveralSlabsToATile) {
  for (const std::int64_t height : {2, 8, 9, 11, 70, 341}) {
    const Lengths shape{dice_.between(5, 40), height, dice_.between(2, 1024 / height)};
    expect_scanned_down_slabs(dice_, dice_.pick({int8, float32, float64}), shape);
  }
}

TEST_F(CpuLayouts, ScanSeveralRowsOfAFewColumnsInAVector) {
  for (const Dtype dtype : {float32, int64}) {
    for (const std::int64_t columns : {2, 3, 4}) {
      for (const std::int64_t height : {70, 400, 1031, 20'011})
        expect_scanned_down_slabs(dice_, dtype, {3, height, columns});
    }
  }
}

TEST_F(CpuLayouts, NeverStepBackInAScanOfWeights) {
  std::vector<float> weights = uniform(1'200'000, -40, 3);
  for (float& weight : weights) weight = weight < -30 ? 0 : std::exp(weight);
  for (const std::int64_t length : {1, 2, 3, 5, 30, 100, 600}) {
    const Array x = array(weights, {std::ssize(weights) / length, length});
    const std::vector<float> down = cumsum(x, 0).to_vector<float>();
    const std::vector<float> along = cumsum(x, 1).to_vector<float>();
    for (std::int64_t i = length; i < std::ssize(weights); ++i) {
      ASSERT_GE(down[i], down[i - length]) << length << " " << i;
      ASSERT_GE(along[i], i % length == 0 ? 0 : along[i - 1]) << length << " " << i;
    }
  }
}

TEST_F(CpuLayouts, TakeASoftmaxOfLongRowsInOneLaunch) {
  constexpr std::int64_t length = 100'003;
  const std::vector<float> values = uniform(16 * length, -5, 5);
  const Array x = array(values, {16, length});
  const Meter meter;
  const Array e = exp(x - max(x, {1}, true));
  const std::vector<float> found = (e / sum(e, {1}, true)).to_vector<float>();
  EXPECT_EQ(meter.launches(), 1);
  for (std::int64_t first = 0; first < std::ssize(values); first += length) {
    double total = 0;
    for (std::int64_t i = first; i < first + length; ++i) total += std::exp(double{values[i]});
    for (std::int64_t i = first; i < first + length; ++i)
      ASSERT_NEAR(found[i] * total / std::exp(double{values[i]}), 1, 1e-6) << i;
  }
}

}  // namespace
}  // namespace headroom::test
