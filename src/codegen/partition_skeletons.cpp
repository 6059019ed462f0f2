// One pass of a radix sort. Each group takes one span of a row, a tile at a time.

#include "codegen/partition.hpp"
#include "codegen/spelling.hpp"

namespace headroom::codegen {
namespace {

using ir::bucket_count;
using ir::ParameterLayout;

/// Gives the group its span, from `first` to `end`. Its count of each bucket is at `tallied` +
/// `bucket * spans`.
void place_group(Frame& frame) {
  Writer& out = frame.out;
  frame.operands.apply_offsets();
  out.line("const Count spans = {}, span = {}, row_length = {}, step = {};",
           count_parameter(ParameterLayout::splits), count_parameter(ParameterLayout::split_length),
           count_parameter(ParameterLayout::row_length), frame.skeleton.group_size);
  out.line("const Count row = (u32)GROUP_ID / (u32)spans, split = GROUP_ID - row * spans;");
  out.line("const Count first = row * row_length + split * span;");
  out.line("const Count end = split + 1 < spans ? first + span : (row + 1) * row_length;");
  out.line("const Count tallied = row * spans * {} + split;", bucket_count);
}

/// Loops that run only a few times are kept rolled, here and below, to compile sooner.
void open_each_bucket(Frame& frame) {
  frame.out.verbatim("#pragma unroll 1\n");
  frame.out.open("for (u32 bucket = THREAD_ID; bucket < {}; bucket += step)", bucket_count);
}

/// Orders a tile by bucket in shared memory, so that each bucket's part is stored in one piece.
/// What is ordered is a ticket: the bucket, above the element's place in the tile.
class Partition {
 public:
  explicit Partition(Frame& frame)
      : frame_(frame),
        out_(frame.out),
        group_(frame.skeleton.group_size),
        batch_(frame.skeleton.batch),
        tile_(group_ * batch_) {}

  void write() {
    out_.line("SHARED u32 tickets[{}], counts[{}], bounds[{}];", tile_,
              group_ * words + group_ * words / 32, bucket_count);
    out_.line("SHARED Count origins[{}];", bucket_count);
    mailbox_ = frame_.declare_mailboxes(std::array{uint32});
    open_each_bucket(frame_);
    out_.line("const Count at = tallied + bucket * spans;");
    out_.line("origins[bucket] = at > 0 ? (Count)in{}[at - 1] : 0;",
              frame_.kernel.inputs.size() - 1);
    out_.close();

    out_.open("for (Count start = first; start < end; start += {})", tile_);
    out_.line("const u32 count = end - start < {0} ? (u32)(end - start) : {0};", tile_);
    out_.line("const i32 remaining = (i32)count - (i32)THREAD_ID;");
    out_.line("u32 own[{}];", batch_);
    issue_tickets();
    out_.verbatim("#pragma unroll 1\n");
    out_.open("for (u32 shift = 16; shift < 24; shift += 4)");
    order_by_four_bits();
    out_.close();
    find_bounds();
    store();
    out_.close();
  }

 private:
  /// A thread's 16 counts take this many: count n is the low half of word n, n + 8 the high half.
  static constexpr int words = 8;

  /// Whether the thread's nth place in the tile has an element.
  static constexpr std::string_view is_there = "(i32)(n * step) < remaining";

  void open_unrolled(int count) {
    out_.verbatim("#pragma unroll\n");
    out_.open("for (u32 n = 0; n < {}; ++n)", count);
  }

  /// One of a thread's words. The padding spares `scan_counts` any bank conflicts.
  static std::string counts(std::string_view word) {
    return fmt::format("counts[{0} * step + {0} * step / 32 + THREAD_ID + THREAD_ID / 32]", word);
  }

  /// The bucket at the thread's nth place, and then each column's value.
  Values nth_element() {
    Pack pack{frame_.operands.unravel({}, 1, "(Offset)(start + THREAD_ID) + (Offset)(n * step)"),
              {}};
    pack.elements = frame_.operands.load(pack.at, is_there);
    frame_.compute({&pack, 1});
    return pack.elements.front();
  }

  /// Those past the end have the last bucket, and so stay last.
  void issue_tickets() {
    open_unrolled(batch_);
    const std::string bucket = nth_element().front();
    out_.line("const u32 place = n * step + THREAD_ID;");
    out_.line("tickets[place] = ({} ? {} : {}) << 16 | place;", is_there, bucket, bucket_count - 1);
    out_.close();
    out_.line("BARRIER;");
  }

  /// A stable counting sort. A thread takes fewer than 16 tickets, so four bits hold each count.
  void order_by_four_bits() {
    out_.line("u64 seen = 0;");
    open_unrolled(batch_);
    out_.line("own[n] = tickets[THREAD_ID * {} + n];", batch_);
    out_.line("const u32 field = (own[n] >> shift & 15) * 4;");
    out_.line("own[n] |= (u32)(seen >> field) << 28;");
    out_.line("seen += (u64)1 << field;");
    out_.close();
    open_unrolled(words);
    out_.line("{} = ((u32)seen >> 4 * n & 15) | ((u32)(seen >> 32) >> 4 * n & 15) << 16;",
              counts("n"));
    out_.close();
    out_.line("BARRIER;");
    scan_counts();
    open_unrolled(batch_);
    out_.line("const u32 digit = own[n] >> shift;");
    out_.line("const u32 before = {} >> (digit & 8) * 2 & 0xffff;", counts("(digit & 7)"));
    out_.line("tickets[before + (own[n] >> 28)] = own[n] & 0xffffff;");
    out_.close();
    out_.line("BARRIER;");
  }

  /// Replaces each count by the sum of those before it, in the order of digits and then threads.
  void scan_counts() {
    const std::string cell =
        fmt::format("counts[THREAD_ID * {0} + THREAD_ID * {0} / 32 + n]", words);
    out_.line("u32 within[{}], total = 0, earlier = 0;", words);
    open_unrolled(words);
    out_.line("within[n] = total;");
    out_.line("total += {};", cell);
    out_.close();
    sum_earlier_threads(frame_, mailbox_);
    open_unrolled(words);
    out_.line("{} = within[n] + earlier + (total << 16);", cell);
    out_.close();
    out_.line("BARRIER;");
  }

  /// A bucket's origin becomes the address that the tile's first ticket would have, were it in it.
  void find_bounds() {
    open_each_bucket(frame_);
    out_.line("u32 low = 0;");
    out_.verbatim("#pragma unroll 1\n");
    out_.open("for (u32 leap = {}; leap > 0; leap >>= 1)", group_ * 8);
    out_.line("if (low + leap <= count && tickets[low + leap - 1] >> 16 < bucket) low += leap;");
    out_.close();
    out_.line("bounds[bucket] = low;");
    out_.line("origins[bucket] -= low;");
    out_.close();
    out_.line("BARRIER;");
  }

  /// Each thread takes its tickets, and their room then holds each column in turn. The first needs
  /// no barrier, since a thread overwrites only the places that it has read.
  void store() {
    open_unrolled(batch_);
    out_.line("own[n] = tickets[n * step + THREAD_ID];");
    out_.close();
    for (std::size_t i = 0; i < frame_.kernel.outputs.size(); ++i) store_column(i);
    open_each_bucket(frame_);
    out_.line("origins[bucket] += bucket + 1 < {} ? bounds[bucket + 1] : count;", bucket_count);
    out_.close();
  }

  void store_column(std::size_t column) {
    const Dtype type = frame_.kernel.outputs[column].type;
    std::string value = "tickets[own[n] & 0xffff]";
    if (itemsize(type) == 8) {
      stage(column, 32);
      out_.line("u32 high{}[{}];", column, batch_);
      open_unrolled(batch_);
      out_.line("high{}[n] = {};", column, value);
      out_.close();
      out_.line("BARRIER;");
      value = fmt::format("((u64)high{}[n] << 32 | {})", column, value);
    }
    stage(column, 0);
    open_unrolled(batch_);
    out_.line("if ({}) out{}[origins[own[n] >> 16] + n * step + THREAD_ID] = {};", is_there, column,
              to_stored(type, value));
    out_.close();
    out_.line("BARRIER;");
  }

  /// Loads a word of each value. In the tickets' order, each would come from another line.
  void stage(std::size_t column, int shift) {
    open_unrolled(batch_);
    const std::string value = nth_element()[column + 1];
    out_.line("tickets[n * step + THREAD_ID] = (u32)({} >> {});", value, shift);
    out_.close();
    out_.line("BARRIER;");
  }

  Frame& frame_;
  Writer& out_;
  int group_;
  int batch_;
  int tile_;
  Values mailbox_;
};

}  // namespace

void sum_earlier_threads(Frame& frame, const Values& mailbox) {
  frame.butterfly(std::array{uint32}, mailbox, {"total"}, "1", "step", [&](const Values& theirs) {
    frame.out.line("earlier += THREAD_ID & gap ? {} : 0;", theirs.front());
    frame.out.line("total += {};", theirs.front());
  });
}

void write_tally(Frame& frame) {
  Writer& out = frame.out;
  place_group(frame);
  frame.count_kept(bucket_count);
  open_each_bucket(frame);
  out.line("out0[tallied + bucket * spans] = counts[bucket];");
  out.close();
}

void write_partition(Frame& frame) {
  place_group(frame);
  if (!suits_warp_partition(frame.kernel)) return Partition(frame).write();
  frame.out.verbatim("#ifdef WARP\n");
  write_warp_partition(frame);
  frame.out.verbatim("#else\n");
  Partition(frame).write();
  frame.out.verbatim("#endif\n");
}

}  // namespace headroom::codegen
