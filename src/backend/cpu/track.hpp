#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "backend/cpu/bound_input.hpp"
#include "backend/cpu/operand_io.hpp"
#include "backend/cpu/ramps.hpp"
#include "backend/cpu/table_reader.hpp"

// A shifted or padded array is loaded at an index that is a `Ramp` over a few large boxes. A
// *track* finds those boxes and moves them whole, so no index is computed for any element.
namespace headroom::backend::cpu {

struct TrackCode {
  /// Of the kernel's inputs.
  ir::Function index;
  /// The input that it indexes. With none, the index is a boolean and is itself the value.
  std::optional<std::size_t> buffer;
  Dtype type{};
};

class Track {
 public:
  Track(const TrackCode& code, Density density, Register staging);

  void bind(AxisRange axes, std::span<const BoundInput> inputs);
  /// In place of what comes next in memory.
  void fetch_rows_ahead(std::int64_t rows) { rows_ahead_ = rows; }
  /// The values of a tile: the buffer itself where they lie side by side, else a copy.
  Register load(Range tile);
  /// Since it was bound.
  [[nodiscard]] std::int64_t boxes_found() const { return boxes_found_; }
  /// Likewise, the elements that it has copied from rows whose elements lie apart.
  [[nodiscard]] std::int64_t strays() const { return strays_; }

 private:
  /// Some rows of the kernel, from the element `origin` on, of which these columns have been
  /// surveyed.
  struct Band {
    std::int64_t origin = 0;
    std::int64_t width = 1;
    std::int64_t height = 0;
    Range columns{};
  };
  /// A box within the band.
  struct Part {
    Range rows;
    Range columns;

    [[nodiscard]] std::int64_t size() const { return rows.size() * columns.size(); }
  };
  /// Some columns of the band, over which the index is a ramp.
  struct Piece {
    Range columns;
    std::int64_t index;
    std::int64_t stride;
    std::int64_t row_stride;
  };
  /// What a piece has of a part, and how many bytes into the part's lanes that goes.
  struct Source {
    const std::byte* memory;
    Patch patch;
    std::int64_t place;
  };

  [[nodiscard]] bool has_surveyed(std::int64_t element) const;
  /// Finds the band that starts at this element, and its pieces.
  void survey(std::int64_t element);
  void place_inputs(const Rows& corner);
  /// As much of a range as lies in the band, and is in one row or is whole rows.
  [[nodiscard]] Part first_part(Range range) const;
  [[nodiscard]] const Piece& widest_in(const Part& part) const;
  [[nodiscard]] Source source_of(const Piece& piece, const Part& part) const;
  /// Null unless the part is one value, or lies in memory as lanes do.
  [[nodiscard]] Register without_copy(const Part& part) const;
  void copy(const Part& part, std::byte* lanes);
  [[nodiscard]] std::span<const Piece> pieces() const { return {pieces_.data(), piece_count_}; }

  const TrackCode& code_;
  RampEvaluator evaluator_;
  Register staging_;
  TableReader reader_;
  std::vector<Ramp> ramps_;
  AxisRange axes_;
  std::span<const BoundInput> inputs_;
  std::span<const std::byte> memory_;
  Band band_;
  std::array<Piece, 8> pieces_{};
  std::size_t piece_count_ = 0;
  std::int64_t boxes_found_ = 0;
  std::int64_t strays_ = 0;
  std::int64_t rows_ahead_ = 0;
};

}  // namespace headroom::backend::cpu
