#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>

#include <headroom/generator.hpp>

// The random streams again, in plain scalar code that shares nothing with the library's.
namespace headroom::oracle {

using Block = std::array<std::uint32_t, 4>;

/// Philox4x32-10.
inline Block philox(Block x, std::uint64_t key) {
  auto low = static_cast<std::uint32_t>(key);
  auto high = static_cast<std::uint32_t>(key >> 32);
  for (int round = 0; round < 10; ++round, low += 0x9e3779b9, high += 0xbb67ae85) {
    const std::uint64_t p = x[0] * std::uint64_t{0xd2511f53};
    const std::uint64_t q = x[2] * std::uint64_t{0xcd9e8d57};
    x = {static_cast<std::uint32_t>(q >> 32) ^ x[1] ^ low, static_cast<std::uint32_t>(q),
         static_cast<std::uint32_t>(p >> 32) ^ x[3] ^ high, static_cast<std::uint32_t>(p)};
  }
  return x;
}

/// One element's draws, from the generator's state before the call that makes them.
class Stream {
 public:
  /// `Generator::sample`, or `map` and `launch`.
  enum class Call : std::uint8_t { fill, kernel };

  Stream(Call call, const Generator::State& state, std::uint64_t index)
      : call_(call), state_(state), element_(state.first_element + index) {}

  std::uint32_t bits() {
    const std::uint64_t lane = take(words_, 0);
    return words_.block.at(lane);
  }

  /// A float32 one, computed in double.
  double normal() {
    const std::uint64_t lane = take(normals_, 127);
    const double u = (normals_.block.at(lane & 2) + 0.5) * 0x1p-32;
    const double angle = normals_.block.at(lane | 1) * 0x1p-31 * std::numbers::pi;
    return std::sqrt(-2 * std::log(u)) * (lane % 2 == 0 ? std::cos(angle) : std::sin(angle));
  }

  /// The first word of the first attempt whose block `accept` likes.
  std::uint32_t first_accepted(const auto& accept) {
    std::uint32_t attempt = 1;
    while (!accept(block(element_, attempt))) ++attempt;
    const std::uint32_t word = block(element_, attempt)[0];
    ++position_;
    return word;
  }

 private:
  struct Supply {
    Block block{};
    std::uint64_t taken = 0;
  };

  [[nodiscard]] Block block(std::uint64_t owner, std::uint32_t attempt) const {
    const std::uint64_t domain = call_ == Call::kernel ? 1 : 0;
    const std::uint64_t last = state_.use >> 32 | owner >> 32 << 16 | attempt << 24 | domain << 31;
    return philox({static_cast<std::uint32_t>(owner), position_,
                   static_cast<std::uint32_t>(state_.use), static_cast<std::uint32_t>(last)},
                  state_.seed);
  }

  /// Refills the supply if need be, and says which of its four values is next.
  std::uint64_t take(Supply& supply, std::uint32_t attempt) {
    const bool is_fill = call_ == Call::fill;
    if (is_fill || supply.taken % 4 == 0) {
      supply.block = block(is_fill ? element_ / 4 : element_, attempt);
      ++position_;
    }
    return (is_fill ? element_ : supply.taken++) % 4;
  }

  Call call_;
  Generator::State state_;
  std::uint64_t element_;
  std::uint32_t position_ = 0;
  Supply words_;
  Supply normals_;
};

}  // namespace headroom::oracle
