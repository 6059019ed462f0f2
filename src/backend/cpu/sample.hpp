#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "backend/cpu/routines.hpp"
#include "backend/cpu/workspace.hpp"

namespace headroom::backend::cpu {

/// Tiles of a reduction's input, all of one width, which wait to be made into a tile of its
/// elements.
class Sample {
 public:
  explicit Sample(Workspace& workspace) : owned_(workspace.tiles(most_summarised)) {}

  /// The lanes in use in each tile, or 0 if there is none.
  [[nodiscard]] int lanes() const { return size_ > 0 ? lanes_ : 0; }
  [[nodiscard]] bool is_full() const { return size_ == most_summarised; }

  /// The tile is in memory that stays as it is, or else in `room`, which gets a free register.
  void add(Register tile, int lanes, Register& room) {
    if (tile.data == room.data) std::swap(room, owned_[size_]);
    tiles_[size_++] = tile;
    lanes_ = lanes;
  }

  /// They last until the next is added.
  std::span<const Register> take_all() { return std::span(tiles_).first(std::exchange(size_, 0)); }

 private:
  std::vector<Register> owned_;
  std::array<Register, most_summarised> tiles_;
  std::size_t size_ = 0;
  int lanes_ = 0;
};

}  // namespace headroom::backend::cpu
