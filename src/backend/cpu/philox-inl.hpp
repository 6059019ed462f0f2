// The Philox routine. Included once for each of Highway's instruction sets.

#if defined(HEADROOM_PHILOX_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEADROOM_PHILOX_INL
#undef HEADROOM_PHILOX_INL
#else
#define HEADROOM_PHILOX_INL
#endif

#include <array>
#include <bit>

#include <hwy/highway.h>

#include "backend/cpu/tile.hpp"
#include "ir/philox.hpp"

HWY_BEFORE_NAMESPACE();
namespace headroom::backend::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Each 32-bit word is in the low half of a 64-bit lane, where the widening multiply wants it.
/// What lies in the high half is ignored, so the even and the odd lanes need no unpacking.
inline void philox(Operands operands, const Active& active) {
  const hn::CappedTag<std::uint32_t, block_lanes> narrow;
  const hn::Repartition<std::uint64_t, decltype(narrow)> wide;
  using Words = std::array<hn::Vec<decltype(wide)>, 4>;
  const std::uint32_t any_lane =
      active.blocks.front() + std::countr_zero((*active.mask)[active.blocks.front() / block_lanes]);
  std::array<std::array<std::uint32_t, 2>, ir::philox_rounds> keys{};
  for (std::uint32_t round = 0; round < keys.size(); ++round) {
    for (const std::size_t i : {0, 1})
      keys[round][i] =
          operands[4 + i].lane<std::uint32_t>(any_lane) + round * ir::philox_key_steps[i];
  }
  const auto scramble = [&](Words& w, const std::array<std::uint32_t, 2>& key) HWY_ATTR {
    const auto p =
        hn::MulEven(hn::BitCast(narrow, w[0]), hn::Set(narrow, ir::philox_multipliers[0]));
    const auto q =
        hn::MulEven(hn::BitCast(narrow, w[2]), hn::Set(narrow, ir::philox_multipliers[1]));
    w = {hn::Xor3(hn::ShiftRight<32>(q), w[1], hn::BitCast(wide, hn::Set(narrow, key[0]))), q,
         hn::Xor3(hn::ShiftRight<32>(p), w[3], hn::BitCast(wide, hn::Set(narrow, key[1]))), p};
  };
  for (const std::uint32_t first : active.blocks) {
    for (std::size_t lane = 0; lane < block_lanes; lane += hn::Lanes(narrow)) {
      Words even;
      Words odd;
      HWY_UNROLL(4)
      for (std::size_t i = 0; i < 4; ++i) {
        even[i] =
            hn::BitCast(wide, hn::LoadU(narrow, operands[i].block<std::uint32_t>(first) + lane));
        odd[i] = hn::ShiftRight<32>(even[i]);
      }
      HWY_UNROLL(10)
      for (const auto& key : keys) {
        scramble(even, key);
        scramble(odd, key);
      }
      HWY_UNROLL(4)
      for (std::size_t i = 0; i < 4; ++i) {
        const auto both = hn::OddEven(hn::BitCast(narrow, hn::ShiftLeft<32>(odd[i])),
                                      hn::BitCast(narrow, even[i]));
        hn::StoreU(both, narrow, operands[6 + i].block<std::uint32_t>(first) + lane);
      }
    }
  }
}

}  // namespace headroom::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
