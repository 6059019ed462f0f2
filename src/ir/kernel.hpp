#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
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
  fold,      ///< What the next of a row map's reductions gives for the element's row.
};

/// How an operand moves through a pack.
enum class Packing : std::uint8_t {
  strided,
  aligned,    ///< By 1, from a multiple of the pack's size.
  unaligned,  ///< By 1, from anywhere. Its narrow elements are cut out of whole words.
  repeated,   ///< Not at all.
  crosswise,  ///< In a transposing map: it lies down the columns.
  /// The same for narrow elements that are neighbours there, and are loaded in whole words.
  crosswise_words,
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
  [[nodiscard]] bool is_crosswise() const { return packing >= Packing::crosswise; }
  /// The elements in each *cell* of a transposing map's tile.
  [[nodiscard]] int grain() const {
    return packing == Packing::crosswise_words ? 4 / static_cast<int>(itemsize(type)) : 1;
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

/// What a kernel does with the values that its body gives.
enum class Form : std::uint8_t {
  map,
  /// A map over tiles of a plane of the last few axes, in which crosswise inputs are turned round.
  /// With none, it still serves a stencil, or to store narrow rows in whole words.
  transposing_map,
  /// A map whose threads hold whole rows, which are the reduced axes, and reduce them on the way.
  /// Those may be columns of memory. See `RowBoard`.
  row_map,
  reduce,
  /// Stores the running total along the reduced axes. See `ScanLedger`.
  scan,
  /// The same arithmetic, for the total of each split alone.
  scan_totals,
  /// The body's first value is a bucket. Each group counts a span of a row, in a table laid out as
  /// [row][bucket][span].
  tally,
  /// Stores the body's other values in the order of their buckets, stably. Its last input is the
  /// running total of that tally.
  partition,
  /// Sorts each row of its one input, which is uint32 or uint64. A group takes whole rows.
  row_sort,
  /// The body's value is a uint32 bin. Adds each bin's elements to an int64 in the last input that
  /// has a buffer. A group counts in its own memory first, and so seldom meets another.
  count,
  /// Stores the body's values side by side, but only those that a mask chooses. See `Sieve`. Only
  /// the CPU has it, since a GPU's threads lose little by finding each element's place.
  sift,
};

constexpr bool is_map(Form form) { return form <= Form::row_map; }
/// These walk one kept axis, which holds rows end to end.
constexpr bool is_sort(Form form) { return form >= Form::tally && form <= Form::row_sort; }

inline constexpr int bucket_count = 256;
/// The bin of an element that is not to be counted. The others are below it.
inline constexpr std::uint32_t no_bin = 4095;

/// How threads walk a box of coordinates: the kept axes first, then the reduced ones.
/// The skeleton owns every load and store, so bodies hold no addresses. Its bytes are hashed, so
/// the fields are sized to leave no padding.
struct Skeleton {
  Form form = Form::map;
  std::uint8_t kept_rank = 1;
  /// 0 for a map.
  std::uint8_t reduced_rank = 0;
  /// Whether neighbouring threads take neighbours on the last kept axis, or on the last reduced.
  bool runs_along_kept = true;
  /// Elements that a thread takes together on that axis.
  std::uint16_t pack = 1;
  /// How far a reduction's last pack there steps back over the one before, to end with the axis.
  std::uint8_t overlap = 0;
  /// Where a transposing map's narrow rows start anywhere in a word: the elements in one, which a
  /// thread stores together. A row may have only some of them, so `pack` is then 1.
  std::uint8_t stored_together = 1;
  /// Whether a scan regroups its elements in shared memory, to give each thread a run of them.
  bool is_staged = false;
  /// 0 if a reduction's threads loop along their row. Otherwise each takes one batch of this many
  /// rows, and only a batch's last pack may be past the end.
  std::uint8_t rows_per_thread = 0;
  /// Packs that a thread loads before it computes.
  std::uint16_t batch = 1;
  /// Whether a count or an offset within the box may pass 2^31.
  bool wide_indices = false;
  /// Whether every position fits 32 bits, which spares a random stream some of its arithmetic.
  bool has_small_positions = false;
  /// A reduction done in pieces passes states, not elements and results, between its kernels.
  /// A scan passes its carry.
  bool reads_states = false;
  bool writes_states = false;
  /// Whether the reduced range has several splits.
  bool is_split = false;
  /// If a scan's splits pass their totals on within the launch, the packs that each thread scans.
  std::uint8_t relayed_run = 0;
  /// How many groups the compiler must leave registers for in one compute unit, or 0 for any.
  std::uint16_t resident_groups = 0;
  std::uint16_t group_size = 1;
  /// The packs or stored words across a transposing map's tile, the columns in each slab of a scan
  /// that is staged down them, or those in the CPU's tile of a row map that holds columns. The keys
  /// that a group of a row sort holds.
  std::uint16_t tile_width = 0;
  /// The rows in that tile. On a GPU each side is a power of two, or less than the group.
  std::uint16_t tile_height = 0;
  /// The axes that the rows of the map's plane count over, and the last ones, for its columns.
  std::uint8_t row_rank = 0;
  std::uint8_t column_rank = 0;
  /// How many of its last kept axes a reduction on the CPU takes as one row of columns.
  std::uint8_t joined_rank = 1;
  /// Whether a scan walks each slab as one run, in the order of memory. On the CPU its columns are
  /// then the last axis.
  bool has_flat_slabs = false;
  /// Whether a transposing map's tables lie down its columns.
  bool has_crosswise_tables = false;
  /// Whether a row map's rows are columns of memory.
  bool holds_columns = false;
  /// The threads that share a row, or 0 if the parameter block says how many.
  std::uint16_t sharing = 0;
  /// If not 0, the packs in each turn of a map's loop. The last group then steps back to have a
  /// whole share, and so stores some results a second time.
  std::uint16_t turn = 0;

  [[nodiscard]] std::size_t rank() const { return std::size_t{kept_rank} + reduced_rank; }
  [[nodiscard]] std::size_t running_axis() const {
    return (runs_along_kept ? kept_rank : rank()) - 1;
  }
};

/// The rows of a scan's last output, which it has if it is split or passes a carry. They are
/// `split_stride` apart, and have an element for each kept coordinate. The carry's come first.
///
/// On a GPU a split scan that is not relayed takes three launches: one finds each split's total, a
/// scan of those gives the bounds, and the last stores each split's running totals between its
/// bounds. The CPU's splits take turns with the carry, and need no other rows.
struct ScanLedger {
  /// The values in the reduction's state.
  std::int64_t states = 0;

  /// From one split's rows to the next's.
  static constexpr std::int64_t pitch = 2;
  /// Split -1 is empty, so its bound is that of the carry alone.
  [[nodiscard]] std::int64_t total(std::int64_t split) const {
    return states + pitch * (split + 1);
  }
  /// The running total at the split's end.
  [[nodiscard]] std::int64_t bound(std::int64_t split) const { return total(split) + 1; }
};

/// What a relayed scan has instead: uint32s that start as zeros. The first counts the groups that
/// have started. Then each row has the nodes of a tree over its splits, one level after another.
struct RelayBoard {
  /// The counter has a line of the cache to itself.
  static constexpr std::int64_t first_node = 32;
  static constexpr std::int64_t nodes_for_each_split = 2;

  static std::int64_t words_in_node(Dtype total) { return itemsize(total) == 8 ? 4 : 2; }
  static std::int64_t words(std::int64_t rows, std::int64_t splits, Dtype total) {
    return first_node + rows * splits * nodes_for_each_split * words_in_node(total);
  }
};

/// The last output of a row map that is split, where a row's groups post their totals for each
/// other: uint32s that start as zeros, laid out as [row][reduction][word][split].
struct RowBoard {
  /// The most that a reduction's element may have, each of any type.
  static constexpr std::size_t values = 2;
  static constexpr std::int64_t words = 2 * values;
};

/// Where a sift finds what it needs, among the kernel's inputs. Its last call takes them last, and
/// in this order.
struct Sieve {
  static constexpr int word_bits = 32;

  /// Whole uint32s: the mask, and the running count of its bits at the end of each word.
  std::size_t words;
  std::size_t ends;
  /// A whole buffer.
  std::size_t result;
  /// The place there for the first element that is chosen, as a number.
  std::size_t first;
  /// Each element's flat index.
  std::size_t position;
};

/// All that a compiled kernel depends on. It names its functions rather than copying them, so
/// that it is cheap to build and to look up. Sizes, strides and numbers are not here but in the
/// parameter block. Its buffers are the inputs', then the outputs', then, if it can fail, the
/// device's failure records.
struct Kernel {
  Skeleton skeleton;
  std::vector<Operand> inputs;
  std::vector<Call> calls;
  /// The elements of each reduction in turn, and then whatever a map stores.
  std::vector<Link> results;
  /// These last as long as the program.
  std::vector<const Reduction*> reductions;
  std::vector<Operand> outputs;
  /// Whether a row map's outputs are results of its reductions, and have one element for each row.
  bool is_row_reduction = false;

  [[nodiscard]] Form form() const { return skeleton.form; }
  [[nodiscard]] bool can_fail() const;
  /// Whether its body may be run on any values at all.
  [[nodiscard]] bool is_pure() const;
  /// Whether a reduction's steps are long, and so each copy of them is slow to compile.
  [[nodiscard]] bool has_large_state() const;
};

Digest digest_of(const Kernel& kernel);

Sieve sieve_of(const Kernel& kernel);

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

/// A function of the kernel's inputs. The checks of calls that are left out keep their numbers.
Function inline_calls(const Kernel& kernel, std::span<const Link> outputs,
                      const std::vector<bool>& included);

/// A kernel's code, with its calls inlined.
struct Stages {
  Function body;
  /// Its reductions, run side by side as one.
  std::optional<Reduction> reduction;
  /// A row map's run one after another instead. Each of these gives the elements of one.
  std::vector<Function> row_elements;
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
  /// A sort has this there instead.
  static constexpr std::size_t row_length = split_stride;
  /// Log 2 of the threads in a group that share each output.
  static constexpr std::size_t sharing_bits = 5;
  /// Which of the failure records is this launch's.
  static constexpr std::size_t failure_record = 6;
  /// Added to the number of a check that fails, so that several kernels can share a record.
  static constexpr std::size_t first_check = 7;
  /// The length of each axis.
  static constexpr std::size_t extents = 8;
  /// The `reciprocal_of` each of those.
  std::size_t reciprocals = 0;

  /// For each operand: its number, or its offset and a stride for each axis. A whole buffer has
  /// none.
  std::vector<std::size_t> inputs;
  std::vector<std::size_t> outputs;
  std::size_t size = 0;
};

/// A multiplier `m` in the low half and a shift `s` in the high half, such that `n / length` is
/// `multiply_high(2 * n, m) >> s` for every `n` below 2^31. Granlund and Montgomery, 1994.
Word reciprocal_of(std::int64_t length);

}  // namespace headroom::ir
