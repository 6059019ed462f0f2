#pragma once

#include <cstdint>
#include <span>

#include "backend/cpu/crossing.hpp"
#include "backend/cpu/operand_io.hpp"
#include "backend/cpu/tracker.hpp"

// The layouts for which a map is quicker if it leaves narrow elements narrow, several to a lane.
namespace headroom::backend::cpu {

/// The elements that such a tile must keep within: a row, or them all. 0 if they are best widened.
std::int64_t dense_span(const AxisRange& axes, std::span<const Input> inputs,
                        std::span<const OperandIo> outputs, const Crossing& crossing);

bool suits_dense_tracks(const TrackedBody& body, const AxisRange& axes,
                        std::span<const Input> inputs, std::span<const OperandIo> outputs);

}  // namespace headroom::backend::cpu
