#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "backend/backend.hpp"
#include "backend/cpu/machine.hpp"
#include "backend/cpu/track.hpp"
#include "ir/kernel.hpp"

namespace headroom::backend::cpu {

/// A body, whose last inputs are its tracks.
struct TrackedBody {
  Bytecode code;
  /// For each of the kernel's inputs, whether the code still needs it.
  std::vector<bool> reads;
  std::vector<TrackCode> tracks;
};

/// None unless the body only loads and computes, and some load has such an index. The inputs are
/// marked as for `find_ramps`.
std::optional<TrackedBody> tracked(const ir::Function& body, const std::vector<bool>& is_position,
                                   const std::vector<bool>& is_number);

/// Runs such a body in place of the plain one, on one thread.
class Tracker {
 public:
  Tracker(const TrackedBody& body, Workspace& workspace);

  /// Whether the last two of a kernel's axes are large enough to repay the search for their boxes.
  static bool suits(AxisRange axes);

  void bind(const Dispatch& dispatch, AxisRange axes, std::span<const ir::Operand> inputs,
            const ir::ParameterLayout& layout);
  /// Readies the machine for a tile, which starts at element `first` of all the axes.
  Machine& load(std::span<const Input> inputs, const Rows& rows, std::int64_t first);
  Machine& machine() { return machine_; }
  /// False once its boxes have turned out so small that the plain body is quicker.
  [[nodiscard]] bool pays() const;

 private:
  const TrackedBody& body_;
  Machine machine_;
  std::vector<Track> tracks_;
  std::vector<BoundInput> bound_;
  std::int64_t elements_loaded_ = 0;
};

}  // namespace headroom::backend::cpu
