#include "backend/cpu/tracker.hpp"

#include <algorithm>

#include "ir/simplify.hpp"

namespace headroom::backend::cpu {
namespace {

using ir::Op;
using ir::ValueId;

ir::Function only_giving(ir::Function function, ValueId value) {
  function.outputs = {value};
  return simplify(function);
}

}  // namespace

std::optional<TrackedBody> tracked(const ir::Function& body, const std::vector<bool>& is_position,
                                   const std::vector<bool>& is_number) {
  const auto only_reads = [](Op op) { return is_pure(op) || op == Op::load; };
  if (!body.has(Op::load) || !std::ranges::all_of(body.code, only_reads, &ir::Instruction::op))
    return std::nullopt;
  const std::vector<bool> is_ramp = find_ramps(body, is_position, is_number);

  TrackedBody result;
  ir::Function rest = body;
  const auto track = [&](ValueId value, ValueId index, std::optional<std::size_t> buffer) {
    const Dtype type = body.type_of(value);
    result.tracks.push_back({only_giving(body, index), buffer, type});
    rest.code[value] = {.op = Op::input, .type = type, .immediate = rest.inputs.size()};
    rest.inputs.push_back(type);
  };
  for (ValueId at = 0; at < body.code.size(); ++at) {
    const auto [buffer, index, unused] = body.code[at].first_three();
    if (body.code[at].op == Op::load && is_ramp[index])
      track(at, index, body.code[buffer].immediate);
  }
  if (result.tracks.empty()) return std::nullopt;
  // Such as whether an element is in the padding.
  for (ValueId at = 0; at < body.code.size(); ++at) {
    const ValueId condition = body.code[at].operand[0];
    if (body.code[at].op == Op::select && !is_ramp[at] && is_ramp[condition] &&
        rest.code[condition].op != Op::input)
      track(condition, condition, std::nullopt);
  }
  rest = simplify(rest);
  result.code = assemble(rest, is_number);
  result.reads = inputs_read(rest);
  return result;
}

Tracker::Tracker(const TrackedBody& body, Workspace& workspace)
    : body_(body),
      machine_(body.code, workspace),
      bound_(body.code.inputs.size() - body.tracks.size()) {
  for (const TrackCode& track : body.tracks) tracks_.emplace_back(track, workspace.tile());
}

bool Tracker::suits(AxisRange axes) {
  return axes.elements_from(std::max<std::size_t>(axes.last(), 1) - 1) >= 4096;
}

void Tracker::bind(const Dispatch& dispatch, AxisRange axes, std::span<const ir::Operand> inputs,
                   const ir::ParameterLayout& layout) {
  auto buffer = dispatch.buffers.begin();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const std::span words = dispatch.parameters.subspan(layout.inputs[i]);
    if (inputs[i].source == ir::Source::number) bound_[i].words = words.first(1);
    if (inputs[i].source == ir::Source::position)
      bound_[i].words = words.first(1 + axes.extents.size());
    if (inputs[i].has_buffer()) bound_[i].memory = (*buffer++)->host_pages();
  }
  for (Track& track : tracks_) track.bind(axes, bound_);
  elements_loaded_ = 0;
}

bool Tracker::pays() const {
  // A box takes about as long to find as this many elements' indices, and edges come first.
  constexpr std::int64_t elements = 128;
  constexpr std::int64_t for_edges = 32;
  return std::ranges::all_of(tracks_, [&](const Track& track) {
    return track.boxes_found() <= for_edges + elements_loaded_ / elements;
  });
}

Machine& Tracker::load(std::span<const Input> inputs, const Rows& rows, std::int64_t first) {
  for (const auto& [index, io] : inputs) {
    if (body_.reads[index]) machine_.inputs()[index] = io.load(rows);
  }
  std::ranges::transform(tracks_, machine_.inputs().last(tracks_.size()).begin(),
                         [&](Track& track) { return track.load({first, first + rows.count()}); });
  elements_loaded_ += rows.count();
  return machine_;
}

}  // namespace headroom::backend::cpu
