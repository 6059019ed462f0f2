// The Philox routine.

#include <array>
#include <bit>
#include <cstdint>

#include "backend/cpu/routines.hpp"
#include "backend/cpu/simd/targets.hpp"
#include "ir/philox.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/philox.cpp"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headroom::backend::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Narrow = hn::CappedTag<std::uint32_t, block_lanes>;
using Wide = hn::Repartition<std::uint64_t, Narrow>;
using Key = std::array<std::uint32_t, 2>;
using Words = std::array<hn::Vec<Narrow>, 4>;

#if HWY_TARGET == HWY_AVX2

/// A vector of counters, in few enough registers that two fit into AVX2's sixteen.
///
/// The one shuffle that picks the products' high halves also swaps the middle lanes of every four.
/// So words 1 and 3 are kept swapped against the others, and an even number of rounds undoes it.
class Counters {
 public:
  HWY_INLINE explicit Counters(const Words& words) : w_(swapped(words)) {}

  HWY_INLINE void scramble(const Key& key) {
    const auto a = hn::Set(Narrow{}, ir::philox_multipliers[0]);
    const auto b = hn::Set(Narrow{}, ir::philox_multipliers[1]);
    w_ = {hn::Xor(high_product(w_[2], b), keyed(w_[1], key[0])), hn::Mul(w_[2], b),
          hn::Xor(high_product(w_[0], a), keyed(w_[3], key[1])), hn::Mul(w_[0], a)};
  }

  [[nodiscard]] HWY_INLINE Words words() const { return swapped(w_); }

 private:
  static_assert(ir::philox_rounds % 2 == 0);
  using Word = hn::Vec<Narrow>;

  static HWY_INLINE Words swapped(const Words& w) {
    constexpr int order = _MM_SHUFFLE(3, 1, 2, 0);
    return {w[0], Word{_mm256_shuffle_epi32(w[1].raw, order)}, w[2],
            Word{_mm256_shuffle_epi32(w[3].raw, order)}};
  }

  /// Hidden from the optimiser, which would apply the key after the product that a round waits for.
  static HWY_INLINE Word keyed(Word x, std::uint32_t key) {
    x = hn::Xor(x, hn::Set(Narrow{}, key));
    asm("" : "+x"(x.raw));
    return x;
  }

  static HWY_INLINE Word high_product(Word x, Word factor) {
    const hn::RebindToFloat<Narrow> floats;
    const Word odd_lanes = hn::BitCast(Narrow{}, hn::ShiftRight<32>(hn::BitCast(Wide{}, x)));
    const auto even = hn::BitCast(floats, hn::MulEven(x, factor));
    const auto odd = hn::BitCast(floats, hn::MulEven(odd_lanes, factor));
    return {_mm256_castps_si256(_mm256_shuffle_ps(even.raw, odd.raw, _MM_SHUFFLE(3, 1, 3, 1)))};
  }

  Words w_;
};

#else

/// A vector of counters. Each word is in the low half of a 64-bit lane, where the widening multiply
/// wants it. What lies in the high half is ignored, so the lanes need no unpacking.
class Counters {
 public:
  HWY_INLINE explicit Counters(const Words& w)
      : even_{wide(w[0]), wide(w[1]), wide(w[2]), wide(w[3])},
        odd_{high(even_[0]), high(even_[1]), high(even_[2]), high(even_[3])} {}

  HWY_INLINE void scramble(const Key& key) {
    scramble(even_, key);
    scramble(odd_, key);
  }

  [[nodiscard]] HWY_INLINE Words words() const { return {word(0), word(1), word(2), word(3)}; }

 private:
  using Halves = std::array<hn::Vec<Wide>, 4>;

  static HWY_INLINE hn::Vec<Wide> wide(hn::Vec<Narrow> x) { return hn::BitCast(Wide{}, x); }
  static HWY_INLINE hn::Vec<Narrow> narrow(hn::Vec<Wide> x) { return hn::BitCast(Narrow{}, x); }
  static HWY_INLINE hn::Vec<Wide> high(hn::Vec<Wide> x) { return hn::ShiftRight<32>(x); }

  static HWY_INLINE void scramble(Halves& w, const Key& key) {
    const auto p = hn::MulEven(narrow(w[0]), hn::Set(Narrow{}, ir::philox_multipliers[0]));
    const auto q = hn::MulEven(narrow(w[2]), hn::Set(Narrow{}, ir::philox_multipliers[1]));
    w = {hn::Xor3(high(q), w[1], wide(hn::Set(Narrow{}, key[0]))), q,
         hn::Xor3(high(p), w[3], wide(hn::Set(Narrow{}, key[1]))), p};
  }

  [[nodiscard]] HWY_INLINE hn::Vec<Narrow> word(std::size_t i) const {
    return hn::OddEven(narrow(hn::ShiftLeft<32>(odd_[i])), narrow(even_[i]));
  }

  Halves even_;
  Halves odd_;
};

#endif

HWY_INLINE hn::Vec<Narrow> load(Register word, std::uint32_t lane) {
  return hn::LoadU(Narrow{}, word.block<std::uint32_t>(lane));
}

HWY_INLINE void store(const Words& words, const std::array<std::uint32_t*, 4>& to,
                      std::uint32_t lane) {
  HWY_UNROLL(4)
  for (std::size_t i = 0; i < words.size(); ++i) hn::StoreU(words[i], Narrow{}, to[i] + lane);
}

/// Mostly the middle words of the counter are the same in all lanes. The compiler then takes half
/// of the first two rounds out of the loop.
template <bool HasUniformMiddle>
HWY_INLINE void fill_blocks(Operands operands, Blocks blocks,
                            const std::array<Key, ir::philox_rounds>& keys) {
  constexpr std::uint32_t step = hn::MaxLanes(Narrow{});
  // Each round waits for the last, so two vectors go side by side where a block has as many.
  constexpr bool has_two = step < block_lanes;
  const std::array from{operands[0], operands[1], operands[2], operands[3]};
  const auto result = [&](std::size_t i) { return operands[6 + i].block<std::uint32_t>(0); };
  const std::array to{result(0), result(1), result(2), result(3)};
  const std::array middle{hn::Set(Narrow{}, from[1].lane<std::uint32_t>(0)),
                          hn::Set(Narrow{}, from[2].lane<std::uint32_t>(0))};
  const auto counters = [&](std::uint32_t lane) HWY_ATTR {
    return Counters({load(from[0], lane), HasUniformMiddle ? middle[0] : load(from[1], lane),
                     HasUniformMiddle ? middle[1] : load(from[2], lane), load(from[3], lane)});
  };
  for (const auto [begin, end] : blocks) {
    for (std::uint32_t lane = begin; lane < end; lane += has_two ? 2 * step : step) {
      Counters first = counters(lane);
      Counters second = has_two ? counters(lane + step) : first;
      HWY_UNROLL(10)
      for (const Key& key : keys) {
        first.scramble(key);
        if (has_two) second.scramble(key);
      }
      store(first.words(), to, lane);
      if (has_two) store(second.words(), to, lane + step);
    }
  }
}

[[gnu::flatten]] void philox(Operands operands, const Active& active) {
  const std::uint32_t first_block = (*active.blocks).begin;
  const std::uint32_t any_lane =
      first_block + std::countr_zero((*active.mask)[first_block / block_lanes]);
  const Key seed{operands[4].lane<std::uint32_t>(any_lane),
                 operands[5].lane<std::uint32_t>(any_lane)};
  std::array<Key, ir::philox_rounds> keys{};
  for (std::uint32_t round = 0; round < keys.size(); ++round) {
    keys[round] = {seed[0] + round * ir::philox_key_steps[0],
                   seed[1] + round * ir::philox_key_steps[1]};
  }
  if (operands[1].spread == 0 && operands[2].spread == 0)
    return fill_blocks<true>(operands, active.blocks, keys);
  fill_blocks<false>(operands, active.blocks, keys);
}

void provide(Routines& all) { all.philox = philox; }

}  // namespace
}  // namespace headroom::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
HEADROOM_EXPORT_PROVIDER(provide_philox)
#endif
