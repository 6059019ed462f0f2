#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "backend/cpu/routines.hpp"
#include "backend/cpu/workspace.hpp"

namespace headroom::backend::cpu {

/// Tiles of a reduction's input, which wait to be made into one tile of its elements.
class Sample {
 public:
  Sample(Summariser summariser, Workspace& workspace)
      : summariser_(summariser), rooms_(workspace.tiles(most_summarised)) {}

  /// A register that no tile is waiting in.
  [[nodiscard]] Register& room() { return rooms_[next_room_]; }
  /// The lanes in use in each tile, or 0 if there is none.
  [[nodiscard]] int lanes() const { return size_ > 0 ? lanes_ : 0; }
  [[nodiscard]] bool is_full() const { return size_ == most_summarised; }

  /// The tile is in that room, or in memory that stays as it is.
  void add(Register tile, int lanes) {
    tiles_[size_++] = tile;
    lanes_ = lanes;
    next_room_ = (next_room_ + 1) % most_summarised;
  }

  /// Leaves it empty.
  void summarise(std::span<const Register> elements) {
    summariser_(std::span(tiles_).first(std::exchange(size_, 0)), lanes_, elements);
  }

 private:
  Summariser summariser_;
  std::vector<Register> rooms_;
  std::size_t next_room_ = 0;
  std::array<Register, most_summarised> tiles_;
  std::size_t size_ = 0;
  int lanes_ = 0;
};

}  // namespace headroom::backend::cpu
