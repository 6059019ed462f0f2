#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "backend/backend.hpp"
#include "backend/cpu/machine.hpp"
#include "backend/cpu/row_lookup.hpp"
#include "backend/cpu/track.hpp"
#include "ir/kernel.hpp"

namespace headroom::backend::cpu {

/// A body, whose last inputs are its tracks and then its lookups.
struct TrackedBody {
  Bytecode code;
  Density density = Density::widened;
  /// For each of the kernel's inputs, whether the code still needs it.
  std::vector<bool> reads;
  std::vector<TrackCode> tracks;
  std::vector<RowLookupCode> lookups;
};

/// None unless the body only loads and computes, and some load can be one of those. The inputs are
/// marked as for `find_ramps`.
std::optional<TrackedBody> tracked(const ir::Function& body, std::span<const ir::Operand> inputs,
                                   const std::vector<bool>& is_position,
                                   const std::vector<bool>& is_number);
/// The same for a map, if all that is left of its body can be `densified`.
std::optional<TrackedBody> densely_tracked(const ir::Function& body,
                                           std::span<const ir::Operand> inputs,
                                           std::span<const ir::Operand> outputs,
                                           const std::vector<bool>& is_position,
                                           const std::vector<bool>& is_number);

/// Runs such a body in place of the plain one, on one thread. It counts elements with the running
/// axis last, wherever the kernel has that.
class Tracker {
 public:
  Tracker(const TrackedBody& body, Workspace& workspace);

  /// Returns false if it has only tracks, and the last two axes are too small for them.
  bool bind(const Dispatch& dispatch, const ir::Skeleton& skeleton,
            std::span<const ir::Operand> inputs, const ir::ParameterLayout& layout);
  /// Each takes the kernel's inputs first, and must be readied as the plain body is.
  template <class Visitor>
  void each_machine(Visitor visit) {
    visit(machine_);
    for (RowLookup& lookup : lookups_) visit(lookup.machine());
  }

  /// For work that goes down the rows, and takes only a part of each.
  void fetch_rows_ahead(std::int64_t rows);

  /// Readies the machine for a tile of these elements. `lanes_of(io)` loads an input's.
  template <class Loader>
  Machine& load(Range elements, std::span<const Input> inputs, Loader lanes_of) {
    for (const auto& [index, io] : inputs) {
      if (body_.reads[index]) machine_.inputs()[index] = lanes_of(io);
    }
    load_tables(elements);
    return machine_;
  }
  /// False once its boxes have turned out so small that the plain body is quicker, or if it is
  /// dense and its tables' rows do not lie along memory.
  [[nodiscard]] bool pays() const;

 private:
  void load_tables(Range elements);

  const TrackedBody& body_;
  Machine machine_;
  std::vector<Track> tracks_;
  std::vector<RowLookup> lookups_;
  std::array<Word, most_axes> extents_{};
  std::vector<BoundInput> bound_;
  std::int64_t elements_loaded_ = 0;
};

}  // namespace headroom::backend::cpu
