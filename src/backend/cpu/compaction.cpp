#include "backend/cpu/compaction.hpp"

#include <bit>

namespace headroom::backend::cpu {
namespace {

using MaskWords = std::array<std::uint64_t, tile_lanes / 64>;
static_assert(std::endian::native == std::endian::little, "a mask's words must be in lane order");

template <class Visitor>
void each_set_lane(const Mask& mask, Visitor visit) {
  for (int first = 0; std::uint64_t word : std::bit_cast<MaskWords>(mask)) {
    for (; word != 0; word &= word - 1) visit(first + std::countr_zero(word));
    first += 64;
  }
}

template <class Visitor>
void with_lane_type(std::size_t lane_bytes, Visitor visit) {
  lane_bytes == 4 ? visit(std::uint32_t{}) : visit(std::uint64_t{});
}

}  // namespace

bool Compaction::pays(const Boundary& boundary, const Mask& lanes, std::size_t blocks) {
  if (blocks < 4 || boundary.weight < 12) return false;
  std::size_t count = 0;
  for (const std::uint64_t word : std::bit_cast<MaskWords>(lanes)) count += std::popcount(word);
  const std::size_t spared = blocks - (count + block_lanes - 1) / block_lanes;
  // A unit of weight on one block takes about as long as moving two lanes.
  return 3 * spared >= blocks &&
         2 * spared * boundary.weight > count * (boundary.crossings.size() + 3);
}

int Compaction::begin(const Boundary& boundary, const Mask& lanes, std::span<Register> file,
                      Workspace& workspace) {
  boundary_ = &boundary;
  std::size_t count = 0;
  each_set_lane(lanes, [&](int lane) { origins_[count++] = static_cast<std::uint16_t>(lane); });
  count_ = count;
  originals_.clear();
  while (copies_.size() < boundary.crossings.size()) copies_.push_back(workspace.tile());
  for (const Boundary::Crossing& crossing : boundary.crossings) {
    const Register copy = copies_[originals_.size()];
    const Register original = originals_.emplace_back(file[crossing.id]);
    if (original.spread == 0) continue;
    with_lane_type(crossing.lane_bytes, [&]<class T>(T) {
      const T* from = original.block<T>(0);
      T* to = copy.block<T>(0);
#pragma GCC unroll 8
      for (std::size_t i = 0; i < count; ++i) to[i] = from[origins_[i]];
    });
    file[crossing.id] = copy;
  }
  return static_cast<int>(count);
}

void Compaction::end(std::span<Register> file) const {
  for (std::size_t n = 0; n < originals_.size(); ++n) {
    const Boundary::Crossing& crossing = boundary_->crossings[n];
    file[crossing.id] = originals_[n];
    if (!crossing.is_assigned) continue;
    with_lane_type(crossing.lane_bytes, [&, count = count_]<class T>(T) {
      const T* from = copies_[n].block<T>(0);
      T* to = originals_[n].block<T>(0);
#pragma GCC unroll 8
      for (std::size_t i = 0; i < count; ++i) to[origins_[i]] = from[i];
    });
  }
}

Mask Compaction::origin_of(const Mask& dense) const {
  Mask mask{};
  each_set_lane(dense, [&](int lane) {
    const unsigned origin = origins_[lane];
    mask[origin / block_lanes] |= static_cast<std::uint16_t>(1U << origin % block_lanes);
  });
  return mask;
}

}  // namespace headroom::backend::cpu
