#include "backend/cpu/track.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace headroom::backend::cpu {
namespace {

/// False and true, in elements of one byte or two.
std::span<const std::byte> truths(std::int64_t item_bytes) {
  static constexpr std::array<std::uint8_t, 2> bytes{0, 1};
  static constexpr std::array<std::uint16_t, 2> pairs{0, 1};
  if (item_bytes == 1) return std::as_bytes(std::span(bytes));
  return std::as_bytes(std::span(pairs));
}

Range overlap(Range a, Range b) { return {std::max(a.begin, b.begin), std::min(a.end, b.end)}; }

}  // namespace

Track::Track(const TrackCode& code, Density density, Register staging)
    : code_(code),
      evaluator_(code.index),
      staging_(staging),
      reader_(code.type, density),
      ramps_(code.index.inputs.size()) {}

void Track::bind(AxisRange axes, std::span<const BoundInput> inputs) {
  axes_ = axes;
  inputs_ = inputs;
  memory_ = code_.buffer ? inputs[*code_.buffer].memory : truths(reader_.item_bytes);
  band_ = {};
  boxes_found_ = strays_ = rows_ahead_ = 0;
}

Register Track::load(Range tile) {
  for (std::int64_t at = tile.begin; at < tile.end;) {
    if (!has_surveyed(at)) survey(at);
    const Part part = first_part({at, tile.end});
    if (part.size() == tile.size()) {
      if (const Register lanes = without_copy(part); lanes.data != nullptr) return lanes;
    }
    copy(part, staging_.data + (at - tile.begin) * reader_.staged_bytes);
    at += part.size();
  }
  return staging_;
}

bool Track::has_surveyed(std::int64_t element) const {
  const auto [row, column] = std::div(element - band_.origin, band_.width);
  return element >= band_.origin && row < band_.height && column >= band_.columns.begin &&
         column < band_.columns.end;
}

void Track::survey(std::int64_t element) {
  const std::int64_t width = axes_.last_extent();
  const std::int64_t height = axes_.last() > 0 ? axes_.extent(axes_.last() - 1) : 1;
  const auto [row, first] = std::div(element, width);
  band_ = {element - first, width, height - row % height, {first, first}};
  for (piece_count_ = 0; piece_count_ < pieces_.size() && band_.columns.end < width;) {
    const std::int64_t column = band_.columns.end;
    place_inputs({axes_, band_.origin + column, 1});
    BoxSize box{width - column, band_.height};
    const Ramp index = evaluator_.evaluate(ramps_, box);
    ++boxes_found_;
    band_.columns.end += box[0];
    band_.height = box[1];
    pieces_[piece_count_++] = {{column, band_.columns.end},
                               static_cast<std::int64_t>(index.corner),
                               box[0] > 1 ? static_cast<std::int64_t>(index.slope[0]) : 1,
                               box[1] > 1 ? static_cast<std::int64_t>(index.slope[1]) : 0};
  }
  // Rows that follow on from each other are one.
  if (Piece& all = pieces_.front();
      all.columns.size() == width && all.row_stride == width * all.stride) {
    all.columns.end *= band_.height;
    band_ = {band_.origin, all.columns.end, 1, all.columns};
  }
}

void Track::place_inputs(const Rows& corner) {
  // A stencil has many inputs, and each of its tracks needs few.
  for (const ir::Instruction& instruction : code_.index.code) {
    if (instruction.op != ir::Op::input) continue;
    const BoundInput& input = inputs_[instruction.immediate];
    const auto& strides = input.strides;
    ramps_[instruction.immediate] = {
        input.first + corner.offset(reinterpret_cast<const std::int64_t*>(strides.data())),
        {strides[axes_.last()], axes_.last() > 0 ? strides[axes_.last() - 1] : 0}};
  }
}

Track::Part Track::first_part(Range range) const {
  const auto [row, column] = std::div(range.begin - band_.origin, band_.width);
  if (column == 0 && range.size() >= band_.width && band_.columns.size() == band_.width)
    return {{row, std::min(band_.height, row + range.size() / band_.width)}, band_.columns};
  return {{row, row + 1}, overlap(band_.columns, {column, column + range.size()})};
}

const Track::Piece& Track::widest_in(const Part& part) const {
  return *std::ranges::max_element(pieces(), {}, [&](const Piece& piece) {
    return overlap(piece.columns, part.columns).size();
  });
}

Track::Source Track::source_of(const Piece& piece, const Part& part) const {
  const Range columns = overlap(piece.columns, part.columns);
  const std::int64_t first = piece.index + (columns.begin - piece.columns.begin) * piece.stride +
                             part.rows.begin * piece.row_stride;
  const std::size_t skipped = first * reader_.item_bytes;
  const std::size_t ahead = rows_ahead_ > 0 && piece.row_stride > 0
                                ? rows_ahead_ * piece.row_stride * reader_.item_bytes
                                : usual_bytes_ahead;
  // Fetching past the end would walk the page tables, and a small buffer is in the cache.
  const bool fetches =
      memory_.size() >= 1 << 19 && memory_.size() - skipped > ahead + usual_bytes_ahead;
  return {memory_.data() + skipped,
          {static_cast<int>(columns.size()), piece.stride, static_cast<int>(part.rows.size()),
           piece.row_stride, fetches ? static_cast<std::int32_t>(ahead) : 0},
          (columns.begin - part.columns.begin) * reader_.staged_bytes};
}

Register Track::without_copy(const Part& part) const {
  const auto [memory, patch, unused] = source_of(widest_in(part), part);
  if (patch.count < part.columns.size() || patch.rows > 1) return {};
  if (patch.stride == 0) {
    reader_.gather(memory, {reader_.block, 0}, staging_.data, reader_.block);
    return {staging_.data, 0};
  }
  if (patch.stride != 1 || !reader_.can_leave(part.size())) return {};
  // Routines write to no input.
  return {.data = const_cast<std::byte*>(memory), .ahead = patch.ahead};
}

void Track::copy(const Part& part, std::byte* lanes) {
  const auto pitch = static_cast<int>(part.columns.size());
  // As with whether each element is in the padding.
  const auto is_level = [](const Piece& piece) { return piece.row_stride == 0; };
  if (part.rows.size() > 1 && std::ranges::all_of(pieces(), is_level)) {
    copy({{part.rows.begin, part.rows.begin + 1}, part.columns}, lanes);
    const std::int64_t bytes = part.size() * reader_.staged_bytes;
    for (std::int64_t done = pitch * reader_.staged_bytes; done < bytes; done *= 2)
      std::memcpy(lanes + done, lanes, std::min(done, bytes - done));
    return;
  }
  const Piece& widest = widest_in(part);
  Source most = source_of(widest, part);
  if (!is_along_memory(widest.stride)) strays_ += part.size();
  // With what lies between its rows, which the other pieces then overwrite. That is one stream,
  // and quicker if the processor is left to fetch it.
  if (Patch& patch = most.patch; patch.row_stride == pitch * patch.stride)
    patch = {.count = (patch.rows - 1) * pitch + patch.count, .stride = patch.stride};
  reader_.gather(most.memory, most.patch, lanes + most.place,
                 most.patch.rows > 1 ? pitch : most.patch.count);
  for (const Piece& piece : pieces()) {
    if (&piece == &widest || overlap(piece.columns, part.columns).size() <= 0) continue;
    const auto [memory, patch, place] = source_of(piece, part);
    reader_.gather_exactly(memory, patch, lanes + place, pitch);
  }
}

}  // namespace headroom::backend::cpu
