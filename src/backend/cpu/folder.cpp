#include "backend/cpu/folder.hpp"

#include <array>
#include <utility>

namespace headroom::backend::cpu {

Folder::Folder(const ReductionCode::Part& part, Accumulator& accumulator, Workspace& workspace)
    : folds_(part.folds),
      searches_(part.searches),
      value_(part.value),
      accumulator_(accumulator),
      lane_bytes_(static_cast<std::int64_t>(lane_bytes(part.type))),
      partials_(workspace.tile()),
      places_(workspace.tile()) {}

void Folder::fold_rows(Register values, const Positions& positions, int length, int rows,
                       std::int64_t first_row) {
  folds_.to_lanes(values, length, rows, value_of(first_row));
  if (searches_)
    searches_->locate(values, positions, length, rows, value_of(first_row), position_of(first_row));
}

void Folder::add(Register values, const Positions& positions, int count) {
  if (!searches_ && partial_count_ == tile_lanes) {
    folds_.to_block(partials_, tile_lanes, partials_.data);
    partial_count_ = block_lanes;
  }
  std::byte* partial = partials_.data + partial_count_ * lane_bytes_;
  if (searches_) {
    folds_.to_lane(values, count, partial);
    // Evenly spaced positions rise from tile to tile, so only a tile that takes the lead needs one.
    if (positions.lanes == nullptr && partial_count_ > 0 &&
        !searches_->beats(partial, partial - lane_bytes_))
      return;
    searches_->locate(values, positions, count, 1, partial,
                      places_.block<std::int64_t>(partial_count_++));
  } else {
    folds_.to_block(values, count, partial);
    partial_count_ += block_lanes;
  }
}

int Folder::first_winner(Register values, int count) const {
  alignas(Word) std::array<std::byte, sizeof(Word)> winner{};
  std::int64_t lane = 0;
  folds_.to_lane(values, count, winner.data());
  searches_.value().locate(values, {.step = 1}, count, 1, winner.data(), &lane);
  return static_cast<int>(lane);
}

void Folder::end_chunk(std::int64_t row) {
  const int count = std::exchange(partial_count_, 0);
  folds_.to_lane(partials_, count, value_of(row));
  if (searches_)
    searches_->locate(partials_, {places_.block<std::int64_t>(0)}, count, 1, value_of(row),
                      position_of(row));
}

std::byte* Folder::value_of(std::int64_t row) const {
  return accumulator_.next()[value_].data + row * lane_bytes_;
}

std::int64_t* Folder::position_of(std::int64_t row) const {
  return accumulator_.next()[value_ + 1].block<std::int64_t>(0) + row;
}

}  // namespace headroom::backend::cpu
