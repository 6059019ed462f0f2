#pragma once

#include <cstdint>
#include <vector>

#include "runtime/step.hpp"
#include "schedule/fusion.hpp"
#include "schedule/geometry.hpp"
#include "schedule/window.hpp"

namespace headroom::schedule {

/// One operand of one launch.
struct Bound {
  ir::Operand operand;
  /// Within its segment.
  graph::View view;
  runtime::Binding binding;
  Word number = 0;
  Cue cue = {};
};

std::vector<Bound> bind_inputs(const Fused& fused, const Window& window);
std::vector<Bound> bind_outputs(const Fused& fused, const Window& window);

/// Completes the kernel, and writes its parameters as `ir::ParameterLayout` has them.
runtime::Command make_command(ir::Kernel kernel, const backend::Capacity& capacity,
                              const Window& window, const Geometry& geometry,
                              const std::vector<Bound>& in, const std::vector<Bound>& out,
                              std::int64_t split_stride);

}  // namespace headroom::schedule
