#pragma once

#include <array>
#include <optional>
#include <string>

#include <fmt/ranges.h>

#include "base/bytes.hpp"
#include "support/checks.hpp"
#include "support/dice.hpp"

// For tests of the ways in which the CPU fills its tiles, at the sizes where one gives way to
// another.
namespace headroom::test {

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

inline constexpr std::array row_lengths{2,  3,  4,   5,   8,   9,   16,  17,   32,
                                        33, 64, 100, 128, 129, 512, 513, 1025, 8200};

inline std::string describe(const Tensor& x) {
  return fmt::format("{} {}", name(x.dtype), x.shape);
}

/// Whose sums and products are exact in any order.
inline Tensor signs(Dice& dice, Dtype dtype, const Lengths& shape) {
  Tensor x{int32, shape, std::vector<oracle::Value>(oracle::size_of(shape))};
  for (oracle::Value& value : x.values) value.integer = dice.pick({-1, 1});
  return oracle::astype(x, dtype);
}

/// The oracle multiplies no floats, but for signs integers will do.
inline Tensor product(const Tensor& x, const Lengths& axes, bool keepdims) {
  if (!oracle::is_float(x.dtype)) return oracle::reduce("prod", x, axes, keepdims);
  return oracle::astype(product(oracle::astype(x, int32), axes, keepdims), x.dtype);
}

}  // namespace headroom::test
