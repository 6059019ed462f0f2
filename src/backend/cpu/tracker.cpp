#include "backend/cpu/tracker.hpp"

#include <algorithm>

#include "backend/cpu/lightening.hpp"
#include "ir/simplify.hpp"

namespace headroom::backend::cpu {
namespace {

using ir::Op;
using ir::ValueId;

/// In fewer elements, the search for boxes would not be repaid.
constexpr std::int64_t smallest_plane = 4096;

ir::Function only_giving(ir::Function function, ValueId value) {
  function.outputs = {value};
  return simplify(function);
}

struct Parts {
  /// With no code yet.
  TrackedBody tables;
  ir::Function rest;
};

std::optional<Parts> take_apart(const ir::Function& body, std::span<const ir::Operand> inputs,
                                const std::vector<bool>& is_position,
                                const std::vector<bool>& is_number) {
  const auto only_reads = [](Op op) { return is_pure(op) || op == Op::load; };
  if (!body.has(Op::load) || !std::ranges::all_of(body.code, only_reads, &ir::Instruction::op))
    return std::nullopt;
  const std::vector<bool> is_ramp = find_ramps(body, is_position, is_number);

  TrackedBody result;
  ir::Function rest = body;
  const auto take_as_input = [&](ValueId value) {
    rest.code[value] = {
        .op = Op::input, .type = body.type_of(value), .immediate = rest.inputs.size()};
    rest.inputs.push_back(body.type_of(value));
  };
  const auto track = [&](ValueId value, ValueId index, std::optional<std::size_t> buffer) {
    result.tracks.push_back({only_giving(body, index), buffer, body.type_of(value)});
    take_as_input(value);
  };
  for (ValueId at = 0; at < body.code.size(); ++at) {
    const auto [buffer, index, unused] = body.code[at].first_three();
    if (body.code[at].op == Op::load && is_ramp[index])
      track(at, index, body.code[buffer].immediate);
  }
  // Such as whether an element is in the padding.
  for (ValueId at = 0; !result.tracks.empty() && at < body.code.size(); ++at) {
    const ValueId condition = body.code[at].operand[0];
    if (body.code[at].op == Op::select && !is_ramp[at] && is_ramp[condition] &&
        rest.code[condition].op != Op::input)
      track(condition, condition, std::nullopt);
  }
  const std::vector<std::optional<std::size_t>> positions = find_row_indices(body, inputs);
  for (ValueId at = 0; at < body.code.size(); ++at) {
    const auto [buffer, index, unused] = body.code[at].first_three();
    if (rest.code[at].op != Op::load) continue;
    if (const std::optional<std::size_t> position = positions[index]) {
      const ir::Function start = only_giving(body, index);
      result.lookups.push_back({assemble(start, is_number), inputs_read(start),
                                body.code[buffer].immediate, *position, body.type_of(at)});
      take_as_input(at);
    }
  }
  if (rest.inputs.size() == inputs.size()) return std::nullopt;
  rest = simplify(rest);
  result.reads = inputs_read(rest);
  return Parts{std::move(result), std::move(rest)};
}

}  // namespace

std::optional<TrackedBody> tracked(const ir::Function& body, std::span<const ir::Operand> inputs,
                                   const std::vector<bool>& is_position,
                                   const std::vector<bool>& is_number) {
  std::optional<Parts> parts = take_apart(body, inputs, is_position, is_number);
  if (!parts) return std::nullopt;
  parts->tables.code = assemble(parts->rest, is_number);
  return std::move(parts->tables);
}

std::optional<TrackedBody> densely_tracked(const ir::Function& body,
                                           std::span<const ir::Operand> inputs,
                                           std::span<const ir::Operand> outputs,
                                           const std::vector<bool>& is_position,
                                           const std::vector<bool>& is_number) {
  if (outputs.empty() || itemsize(outputs.front().type) >= 4) return std::nullopt;
  std::optional<Parts> parts = take_apart(body, inputs, is_position, is_number);
  if (!parts) return std::nullopt;
  auto& [tables, rest] = *parts;

  // To the rest, a table's values are in memory, and what only indexes one is as good as a number.
  std::vector<ir::Operand> operands;
  for (const ir::Operand& input : inputs)
    operands.push_back(tables.reads[operands.size()] ? input : ir::Operand{ir::Source::number});
  for (TrackCode& track : tables.tracks) {
    if (!track.buffer) track.type = outputs.front().type;
    operands.push_back({ir::Source::memory, track.type});
  }
  for (const RowLookupCode& lookup : tables.lookups)
    operands.push_back({ir::Source::memory, lookup.type});
  const std::optional<ir::Function> dense = densified(rest, operands, outputs);
  if (!dense) return std::nullopt;
  tables.code = assemble(*dense, is_number);
  tables.density = Density::dense;
  return std::move(tables);
}

Tracker::Tracker(const TrackedBody& body, Workspace& workspace)
    : body_(body),
      machine_(body.code, workspace),
      bound_(body.code.inputs.size() - body.tracks.size() - body.lookups.size()) {
  for (const TrackCode& track : body.tracks)
    tracks_.emplace_back(track, body.density, workspace.tile());
  for (const RowLookupCode& lookup : body.lookups)
    lookups_.emplace_back(lookup, body.density, workspace);
}

bool Tracker::bind(const Dispatch& dispatch, const ir::Skeleton& skeleton,
                   std::span<const ir::Operand> inputs, const ir::ParameterLayout& layout) {
  const auto copy_in_order = [&](std::size_t place, std::array<Word, most_axes>& to) {
    const std::span words = dispatch.parameters.subspan(place, skeleton.rank());
    std::ranges::copy(words, to.begin());
    const std::span moved = std::span(to).first(words.size()).subspan(skeleton.running_axis());
    std::ranges::rotate(moved, moved.begin() + 1);
  };
  copy_in_order(ir::ParameterLayout::extents, extents_);
  const AxisRange axes{0, std::span(extents_).first(skeleton.rank())};
  const std::int64_t plane = axes.elements_from(std::max<std::size_t>(axes.last(), 1) - 1);
  if (plane < smallest_plane && lookups_.empty()) return false;

  auto buffer = dispatch.buffers.begin();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    BoundInput& input = bound_[i];
    input.operand = inputs[i];
    if (inputs[i].has_buffer()) input.memory = (*buffer++)->host_pages();
    if (inputs[i].source == ir::Source::number || inputs[i].is_strided())
      input.first = dispatch.parameters[layout.inputs[i]];
    if (inputs[i].is_strided()) copy_in_order(layout.inputs[i] + 1, input.strides);
  }
  for (Track& track : tracks_) track.bind(axes, bound_);
  for (RowLookup& lookup : lookups_) lookup.bind(axes, bound_);
  elements_loaded_ = 0;
  return true;
}

bool Tracker::pays() const {
  // A box takes about as long to find as this many elements' indices, and edges come first.
  constexpr std::int64_t elements = 128;
  constexpr std::int64_t for_edges = 32;
  const bool is_dense = body_.density == Density::dense;
  if (is_dense && !std::ranges::all_of(lookups_, &RowLookup::has_rows_along_memory)) return false;
  return std::ranges::all_of(tracks_, [&](const Track& track) {
    return track.boxes_found() <= for_edges + elements_loaded_ / elements &&
           (!is_dense || track.strays() <= tile_lanes + elements_loaded_ / 8);
  });
}

void Tracker::fetch_rows_ahead(std::int64_t rows) {
  for (Track& track : tracks_) track.fetch_rows_ahead(rows);
}

void Tracker::load_tables(Range elements) {
  auto next = machine_.inputs().begin() + std::ssize(bound_);
  for (Track& track : tracks_) *next++ = track.load(elements);
  for (RowLookup& lookup : lookups_) *next++ = lookup.load(elements);
  elements_loaded_ += elements.size();
}

}  // namespace headroom::backend::cpu
