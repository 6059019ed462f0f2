#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "ir/function.hpp"
#include "ir/reduction.hpp"

namespace headroom::ir {

/// Where a kernel's input comes from.
enum class Source : std::uint8_t {
  memory,    ///< The element at offset + strides . coordinates, in a buffer of its own.
  position,  ///< That sum itself, as an int64.
  number,    ///< One word of the parameter block.
  buffer,    ///< A whole buffer, which the body indexes itself.
};

/// How an operand moves through a pack.
enum class Packing : std::uint8_t {
  strided,
  aligned,   ///< By 1, from a multiple of the pack's size.
  repeated,  ///< Not at all.
};

struct Operand {
  Source source = Source::memory;
  Dtype type{};
  Packing packing = Packing::strided;

  [[nodiscard]] bool has_buffer() const {
    return source == Source::memory || source == Source::buffer;
  }
  [[nodiscard]] bool is_strided() const {
    return source == Source::memory || source == Source::position;
  }
};

/// One of the kernel's inputs, or one result of an earlier call.
struct Link {
  static constexpr std::uint16_t input = 0xffff;
  std::uint16_t call = input;
  std::uint16_t index = 0;

  friend bool operator==(Link, Link) = default;
};

struct Call {
  FunctionRef function;
  std::vector<Link> arguments;

  friend bool operator==(const Call&, const Call&) = default;
};

/// How threads walk a box of coordinates: the kept axes first, then the reduced ones.
/// The skeleton owns every load and store, so bodies hold no addresses.
struct Skeleton {
  std::uint8_t kept_rank = 1;
  /// 0 for a map.
  std::uint8_t reduced_rank = 0;
  /// Whether neighbouring threads take neighbours on the last kept axis, or on the last reduced.
  bool runs_along_kept = true;
  /// Elements that a thread takes together on that axis, whose length is a multiple of it.
  std::uint8_t pack = 1;
  /// Packs that a thread loads before it computes.
  std::uint8_t batch = 1;
  /// Whether a count or an offset within the box may pass 2^31.
  bool wide_indices = false;
  /// A reduction done in pieces passes states, not elements and results, between its kernels.
  bool reads_states = false;
  bool writes_states = false;
  std::uint16_t group_size = 1;

  [[nodiscard]] std::size_t rank() const { return std::size_t{kept_rank} + reduced_rank; }
  [[nodiscard]] std::size_t running_axis() const {
    return (runs_along_kept ? kept_rank : rank()) - 1;
  }
};

/// All that a compiled kernel depends on. It names its functions rather than copying them, so
/// that it is cheap to build and to look up. Sizes, strides and numbers are not here but in the
/// parameter block. Its buffers are the inputs', then the outputs', then, if it can fail, the
/// device's failure records.
struct Kernel {
  Skeleton skeleton;
  std::vector<Operand> inputs;
  std::vector<Call> calls;
  /// What a map stores, or the elements of each reduction in turn.
  std::vector<Link> results;
  /// These last as long as the program.
  std::vector<const Reduction*> reductions;
  std::vector<Operand> outputs;

  [[nodiscard]] bool can_fail() const;
};

Digest digest_of(const Kernel& kernel);

/// Those of its calls that have checks, in the order in which the checks are numbered.
std::vector<FunctionRef> fallible_functions(const Kernel& kernel);

/// Where a kernel reports the first check to fail. All zero until one does.
struct FailureRecord {
  /// One more than its place among the checks of all the calls, in order.
  std::uint32_t check = 0;
  std::uint32_t unused = 0;
  Word value = 0;
  Word limit = 0;
};

/// A kernel's code, with its calls inlined and its reductions run side by side as one.
struct Stages {
  Function body;
  std::optional<Reduction> reduction;
};
Stages flatten(const Kernel& kernel);

/// Where things are in a kernel's block of 64-bit parameters. Counts are in packs on the running
/// axis, and strides always in elements.
struct ParameterLayout {
  explicit ParameterLayout(const Kernel& kernel);

  static constexpr std::size_t kept_count = 0;
  static constexpr std::size_t reduced_count = 1;
  /// The reduced range is cut into this many splits, each with outputs of its own.
  static constexpr std::size_t splits = 2;
  static constexpr std::size_t split_length = 3;
  /// From one split's outputs to the next's.
  static constexpr std::size_t split_stride = 4;
  /// Log 2 of the threads in a group that share each output.
  static constexpr std::size_t sharing_bits = 5;
  /// Which of the failure records is this launch's.
  static constexpr std::size_t failure_record = 6;
  /// Added to the number of a check that fails, so that several kernels can share a record.
  static constexpr std::size_t first_check = 7;
  /// The length of each axis.
  static constexpr std::size_t extents = 8;

  /// For each operand: its number, or its offset and a stride for each axis. A whole buffer has
  /// none.
  std::vector<std::size_t> inputs;
  std::vector<std::size_t> outputs;
  std::size_t size = 0;
};

}  // namespace headroom::ir
