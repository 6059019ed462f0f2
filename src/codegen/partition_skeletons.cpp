// One pass of a radix sort. Each group takes one span of the elements, a tile at a time.

#include "codegen/frame.hpp"
#include "codegen/spelling.hpp"

namespace headroom::codegen {
namespace {

using ir::bucket_count;
using ir::ParameterLayout;

void place_group(Frame& frame) {
  frame.place_group();
  frame.out.line("const Count groups = {};", count_parameter(ParameterLayout::splits));
}

void open_each_bucket(Frame& frame) {
  frame.out.open("for (u32 bucket = THREAD_ID; bucket < {}; bucket += step)", bucket_count);
}

/// Orders a tile by bucket in shared memory, so that each bucket's part is stored in one piece.
/// What moves is a ticket: the bucket, above the element's place in the tile.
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
    place_group(frame_);
    open_each_bucket(frame_);
    out_.line("const Count at = bucket * groups + GROUP_ID;");
    out_.line("origins[bucket] = at > 0 ? (Count)in{}[at - 1] : 0;",
              frame_.kernel.inputs.size() - 1);
    out_.close();

    out_.open("for (Count start = first; start < end; start += {})", tile_);
    out_.line("const u32 count = end - start < {0} ? (u32)(end - start) : {0};", tile_);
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

  void open_unrolled(int count) {
    out_.verbatim("#pragma unroll\n");
    out_.open("for (u32 n = 0; n < {}; ++n)", count);
  }

  /// Padded, so that a thread's consecutive words are in other banks than its neighbour's.
  static std::string counts(std::string_view place) {
    return fmt::format("counts[{0} + ({0}) / 32]", place);
  }

  Values element_at(std::string_view place) {
    Pack pack{frame_.operands.unravel({}, 1, fmt::format("start + ({})", place)), {}};
    pack.elements = frame_.operands.load(pack.at);
    frame_.compute({&pack, 1});
    return pack.elements.front();
  }

  /// Those past the end have the last bucket, and so stay last.
  void issue_tickets() {
    out_.line("u32 own[{}];", batch_);
    open_unrolled(batch_);
    out_.line("const u32 place = n * step + THREAD_ID;");
    const std::string bucket = element_at("place < count ? place : 0").front();
    out_.line("own[n] = (place < count ? {} : {}) << 16 | place;", bucket, bucket_count - 1);
    out_.close();
    open_unrolled(batch_);
    out_.line("tickets[n * step + THREAD_ID] = own[n];");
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
              counts("n * step + THREAD_ID"));
    out_.close();
    out_.line("BARRIER;");
    scan_counts();
    open_unrolled(batch_);
    out_.line("const u32 digit = own[n] >> shift;");
    out_.line("const u32 before = {} >> (digit & 8) * 2 & 0xffff;",
              counts("(digit & 7) * step + THREAD_ID"));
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
    frame_.butterfly(std::array{uint32}, mailbox_, {"total"}, "1", "step",
                     [&](const Values& theirs) {
                       out_.line("earlier += THREAD_ID & gap ? {} : 0;", theirs.front());
                       out_.line("total += {};", theirs.front());
                     });
    open_unrolled(words);
    out_.line("{} = within[n] + earlier + (total << 16);", cell);
    out_.close();
    out_.line("BARRIER;");
  }

  /// A bucket's origin becomes the address that the tile's first ticket would have, were it in it.
  void find_bounds() {
    open_each_bucket(frame_);
    out_.line("u32 low = 0;");
    out_.verbatim("#pragma unroll\n");
    out_.open("for (u32 leap = {}; leap > 0; leap >>= 1)", group_ * 8);
    out_.line("if (low + leap <= count && tickets[low + leap - 1] >> 16 < bucket) low += leap;");
    out_.close();
    out_.line("bounds[bucket] = low;");
    out_.line("origins[bucket] -= low;");
    out_.close();
    out_.line("BARRIER;");
  }

  /// The elements are read again, from the cache.
  void store() {
    open_unrolled(batch_);
    out_.line("const u32 place = n * step + THREAD_ID, ticket = tickets[place];");
    const Values values = element_at("place < count ? ticket & 0xffff : 0");
    out_.line("const Count to = origins[ticket >> 16] + place;");
    for (std::size_t i = 0; i < frame_.kernel.outputs.size(); ++i) {
      out_.line("if (place < count) out{}[to] = {};", i,
                to_stored(frame_.kernel.outputs[i].type, values[i + 1]));
    }
    out_.close();
    out_.line("BARRIER;");
    open_each_bucket(frame_);
    out_.line("origins[bucket] += bucket + 1 < {} ? bounds[bucket + 1] : count;", bucket_count);
    out_.close();
  }

  Frame& frame_;
  Writer& out_;
  int group_;
  int batch_;
  int tile_;
  Values mailbox_;
};

}  // namespace

void write_tally(Frame& frame) {
  Writer& out = frame.out;
  place_group(frame);
  frame.count_kept(bucket_count);
  open_each_bucket(frame);
  out.line("out0[bucket * groups + GROUP_ID] = counts[bucket];");
  out.close();
}

void write_partition(Frame& frame) { Partition(frame).write(); }

}  // namespace headroom::codegen
