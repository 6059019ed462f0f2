// Copying and assigning, and finding the lanes of a mask.

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "backend/cpu/routines.hpp"
#include "backend/cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/masks.cpp"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include <hwy/highway.h>

#include "backend/cpu/simd/lanewise-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace headroom::backend::cpu::HWY_NAMESPACE {
namespace {

/// As bytes, since the lanes of a dense body may lie anywhere.
template <class T>
void copy_lanes(Operands operands, const Active& active) {
  const hn::CappedTag<std::uint8_t, line_bytes> tag;
  const Register from = operands[0];
  const Register to = operands[1];
  for (const auto [begin, end] : active.blocks) {
    for (std::uint32_t first = begin; first < end; first += block_lanes) {
      const auto* source = reinterpret_cast<const std::uint8_t*>(from.block<T>(first));
      auto* target = reinterpret_cast<std::uint8_t*>(to.block<T>(first));
      if ((from.ahead | to.ahead) != 0) {
        prefetch_block(from.block<T>(first), from.ahead);
        prefetch_block(to.block<T>(first), to.ahead);
      }
      HWY_UNROLL(8)
      for (std::size_t at = 0; at < block_lanes * sizeof(T); at += hn::Lanes(tag))
        hn::StoreU(hn::LoadU(tag, source + at), tag, target + at);
    }
  }
}

Routine copy(Dtype type) {
  return lane_bytes(type) == 4 ? copy_lanes<std::uint32_t> : copy_lanes<std::uint64_t>;
}

template <class T>
void assign_lanes(Operands operands, const Active& active) {
  if (active.is_whole) return copy_lanes<T>(operands, active);
  const hn::CappedTag<T, block_lanes> tag;
  alignas(64) static constexpr auto lane_bits = [] {
    std::array<T, block_lanes> bits{};
    for (std::size_t lane = 0; lane < bits.size(); ++lane) bits[lane] = T{1} << lane;
    return bits;
  }();
  const Register from = operands[0];
  T* const to = operands[1].block<T>(0);
  const std::uint16_t* const mask = active.mask->data();
  for (const auto [begin, end] : active.blocks) {
    for (std::uint32_t first = begin; first < end; first += block_lanes) {
      const auto lanes = hn::Set(tag, mask[first / block_lanes]);
      HWY_UNROLL(8)
      for (std::size_t lane = 0; lane < block_lanes; lane += hn::Lanes(tag)) {
        const auto chosen = hn::TestBit(lanes, hn::Load(tag, lane_bits.data() + lane));
        const auto fresh = hn::LoadU(tag, from.block<T>(first) + lane);
        T* const target = to + first + lane;
        hn::StoreU(hn::IfThenElse(chosen, fresh, hn::LoadU(tag, target)), tag, target);
      }
    }
  }
}

Routine assign(Dtype type) {
  return lane_bytes(type) == 4 ? assign_lanes<std::uint32_t> : assign_lanes<std::uint64_t>;
}

[[gnu::flatten]] Census census(const Mask& mask) {
  const hn::CappedTag<std::uint16_t, 16> tag;
  std::uint64_t blocks = 0;
  HWY_UNROLL(8)
  for (std::size_t block = 0; block < tile_blocks; block += hn::Lanes(tag)) {
    const auto occupied = hn::Ne(hn::LoadU(tag, mask.data() + block), hn::Zero(tag));
    blocks |= std::uint64_t{bits_of(tag, occupied)} << block;
  }
  int lanes = 0;
  HWY_UNROLL(16)
  for (std::size_t block = 0; block < tile_blocks; block += 4) {
    std::uint64_t word = 0;
    std::memcpy(&word, &mask[block], sizeof word);
    lanes += std::popcount(word);
  }
  return {{blocks}, lanes};
}

/// For each number of `Width` bits, the positions of those that are set.
template <class Position, int Width>
alignas(line_bytes) constexpr auto set_bits = [] {
  std::array<std::array<Position, Width>, 1 << Width> table{};
  for (unsigned number = 0; number < table.size(); ++number) {
    for (unsigned bits = number, count = 0; bits != 0; bits &= bits - 1)
      table[number][count++] = static_cast<Position>(std::countr_zero(bits));
  }
  return table;
}();

[[gnu::flatten]] int list_lanes(const Mask& mask, Blocks blocks, std::uint16_t* lanes) {
  static_assert(std::endian::native == std::endian::little, "a mask's bytes must be in lane order");
  const hn::Full128<std::uint16_t> tag;
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(mask.data());
  const int end = static_cast<int>(std::bit_width(blocks.bits)) * block_lanes / 8;
  auto first = hn::Zero(tag);
  int count = 0;
  for (int at = 0; at < end; ++at) {
    const std::uint8_t byte = bytes[at];
    hn::StoreU(hn::Add(first, hn::Load(tag, set_bits<std::uint16_t, 8>[byte].data())), tag,
               lanes + count);
    first = hn::Add(first, hn::Set(tag, 8));
    count += std::popcount(byte);
  }
  return count;
}

/// With Highway's own `Compress`, g++ copies a table to the stack for each vector.
template <class T>
[[gnu::flatten]] int sift_lanes(Register lanes, const Mask& mask, int count, T* to) {
  const hn::CappedTag<T, 8> tag;
  constexpr int step = hn::MaxLanes(tag);
  int chosen = 0;
  for (int first = 0; first < count; first += block_lanes) {
    const T* block = lanes.block<T>(first);
    const unsigned all = mask[first / block_lanes];
    prefetch_block(block, lanes.ahead);
    HWY_UNROLL(4)
    for (int lane = 0; lane < block_lanes; lane += step) {
      const unsigned bits = all >> lane & ((1U << step) - 1);
      const auto places = hn::IndicesFromVec(tag, hn::Load(tag, set_bits<T, step>[bits].data()));
      hn::StoreU(hn::TableLookupLanes(hn::LoadU(tag, block + lane), places), tag, to + chosen);
      chosen += std::popcount(bits);
    }
  }
  return chosen;
}

int sift(Register lanes, std::size_t lane_bytes, const Mask& mask, int count, std::byte* to) {
  return lane_bytes == 4 ? sift_lanes(lanes, mask, count, reinterpret_cast<std::uint32_t*>(to))
                         : sift_lanes(lanes, mask, count, reinterpret_cast<std::uint64_t*>(to));
}

template <class Index>
Blocks find_runs_of(Register indices, const Active& active) {
  const hn::CappedTag<Index, block_lanes> tag;
  const auto ramp = hn::Iota(tag, 0);
  Blocks runs;
  for (const auto [begin, end] : active.blocks) {
    for (std::uint32_t first = begin; first < end; first += block_lanes) {
      const Index* index = indices.block<Index>(first);
      const std::uint32_t block = first / block_lanes;
      // In 64 bits, so that no run wraps round.
      const std::uint64_t last = std::uint64_t{index[0]} + block_lanes - 1;
      if (index[block_lanes - 1] != last || (*active.mask)[block] != 0xffff) continue;
      const auto expected = hn::Add(ramp, hn::Set(tag, index[0]));
      auto difference = hn::Zero(tag);
      HWY_UNROLL(4)
      for (Index lane = 0; lane < block_lanes; lane += Index{hn::MaxLanes(tag)}) {
        difference = hn::Or(difference, hn::Xor(hn::LoadU(tag, index + lane),
                                                hn::Add(expected, hn::Set(tag, lane))));
      }
      if (hn::AllTrue(tag, hn::Eq(difference, hn::Zero(tag)))) runs.bits |= 1ULL << block;
    }
  }
  return runs;
}

Blocks find_runs(Register indices, std::size_t lane_bytes, const Active& active) {
  return lane_bytes == 4 ? find_runs_of<std::uint32_t>(indices, active)
                         : find_runs_of<std::uint64_t>(indices, active);
}

void provide(Routines& all) {
  all.find_runs = find_runs;
  all.copy = copy;
  all.assign = assign;
  all.is_true = lanewise_test<Same, std::int32_t>;
  all.census = census;
  all.list_lanes = list_lanes;
  all.sift = sift;
}

}  // namespace
}  // namespace headroom::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
HEADROOM_EXPORT_PROVIDER(provide_masks)
#endif
