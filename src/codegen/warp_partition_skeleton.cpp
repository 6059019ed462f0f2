// A partition for a device that has warps. Their votes rank elements by a whole bucket at once, and
// nothing waits in registers, so the loops stay rolled and compile in half the time.

#include <algorithm>
#include <array>

#include "codegen/partition.hpp"
#include "codegen/spelling.hpp"

namespace headroom::codegen {
namespace {

using ir::bucket_count;
static_assert(bucket_count == 256, "a bucket is the low byte of a ticket");

/// The elements that a thread loads before it uses one.
constexpr int loads_at_once = 3;

/// What holds an element of any column.
Dtype staged_type(const ir::Kernel& kernel) {
  return std::ranges::count(kernel.outputs, uint64, &ir::Operand::type) > 0 ? uint64 : uint32;
}

/// Each warp takes a run of the tile, and gives each element a *ticket*: its rank among those of
/// its bucket in the run, above the bucket. Each thread also looks after the bucket of its number.
class WarpPartition {
 public:
  explicit WarpPartition(Frame& frame)
      : frame_(frame), out_(frame.out), tile_(bucket_count * frame.skeleton.batch) {}

  void write() {
    set_out();
    open_loop(fmt::format("Count start = first; start < end; start += {}", tile_));
    out_.line("const i32 count = end - start < {0} ? (i32)(end - start) : {0};", tile_);
    load_column(0);
    issue_tickets();
    scan_counts();
    find_order();
    for (std::size_t column = 0; column < frame_.kernel.outputs.size(); ++column) {
      if (column > 0) load_column(column);
      store_column(column);
    }
    out_.close();
  }

 private:
  void set_out() {
    out_.line("SHARED {} stage[{}];", value_type(staged_type(frame_.kernel)), tile_);
    out_.line("SHARED u32 tickets[{}];", tile_);
    out_.line("SHARED u16 order[{0}], counts[{1} / WARP][{1}];", tile_, bucket_count);
    out_.line("SHARED Count origins[{}];", bucket_count);
    mailbox_ = frame_.declare_mailboxes(std::array{uint32});
    out_.line("const u32 lane = THREAD_ID % WARP, warp = THREAD_ID / WARP;");
    out_.line("const i32 run = {} * WARP, own_first = (i32)warp * run + (i32)lane;",
              frame_.skeleton.batch);
    out_.line("const Count at = tallied + THREAD_ID * spans;");
    out_.line("Count next = at > 0 ? (Count)in{}[at - 1] : 0;", frame_.kernel.inputs.size() - 1);
  }

  void open_loop(std::string_view head) {
    out_.verbatim("#pragma unroll 1\n");
    out_.open("for ({})", head);
  }

  /// Over the thread's places `i` in the tile. It counts from 0, or the compiler could not tell
  /// that a warp's threads keep together.
  void open_run(int stride) {
    open_loop(fmt::format("i32 done = 0; done < run; done += {} * WARP", stride));
    out_.line("const i32 i = own_first + done;");
  }

  /// Puts a column on the stage as it lies. With the first come the buckets. Elements past the end
  /// have the last of those, and so stay last.
  void load_column(std::size_t column) {
    open_run(loads_at_once);
    const auto place = [](std::size_t n) { return fmt::format("i + {} * WARP", n); };
    std::vector<Pack> packs(loads_at_once);
    for (std::size_t n = 0; n < packs.size(); ++n) {
      packs[n].at = frame_.operands.unravel({}, 1, "(Offset)start + " + place(n));
      packs[n].elements = frame_.operands.load(packs[n].at, place(n) + " < count");
    }
    frame_.compute(packs);
    for (std::size_t n = 0; n < packs.size(); ++n) {
      const Values& element = packs[n].elements.front();
      out_.line("stage[{}] = {};", place(n), element[column + 1]);
      if (column > 0) continue;
      out_.line("tickets[{0}] = {0} < count ? {1} : {2};", place(n), element.front(),
                bucket_count - 1);
    }
    out_.close();
  }

  /// One at a time: among several, NVIDIA's assembler can run out of predicates, and give up.
  void issue_tickets() {
    out_.line("for (u32 n = 0; n < {}; n += WARP) counts[warp][n + lane] = 0;", bucket_count);
    open_run(1);
    out_.line("const u32 bucket = tickets[i], alike = lanes_with_byte(bucket);");
    out_.line("WARP_BARRIER;");
    out_.line("const u32 rank = counts[warp][bucket] + popcount(alike & ((1u << lane) - 1));");
    out_.line("WARP_BARRIER;");
    out_.line("if (alike >> lane == 1) counts[warp][bucket] = (u16)(rank + 1);");
    out_.line("tickets[i] = rank << 8 | bucket;");
    out_.close();
    out_.line("BARRIER;");
  }

  /// Replaces each count by the sum of those before it, in the order of buckets and then warps. A
  /// bucket's origin is the address that the tile's first element would have, were it in it.
  void scan_counts() {
    const std::string each_warp = fmt::format("for (u32 n = 0; n < {} / WARP; ++n)", bucket_count);
    out_.line("u32 in_bucket = 0;");
    out_.line("{} in_bucket += counts[n][THREAD_ID];", each_warp);
    out_.line("u32 total = in_bucket, earlier = 0;");
    sum_earlier_threads(frame_, mailbox_);
    out_.line("origins[THREAD_ID] = next - earlier;");
    out_.line("next += in_bucket;");
    out_.open("{}", each_warp);
    out_.line("const u32 in_run = counts[n][THREAD_ID];");
    out_.line("counts[n][THREAD_ID] = (u16)earlier;");
    out_.line("earlier += in_run;");
    out_.close();
    out_.line("BARRIER;");
  }

  void find_order() {
    open_run(1);
    out_.line("order[counts[warp][tickets[i] & 255] + (tickets[i] >> 8)] = (u16)i;");
    out_.close();
  }

  /// In that order, so that each bucket's part is stored in one piece.
  void store_column(std::size_t column) {
    out_.line("BARRIER;");
    open_loop("i32 i = (i32)THREAD_ID; i < count; i += (i32)step");
    out_.line("out{}[origins[tickets[order[i]] & 255] + i] = {};", column,
              to_stored(frame_.kernel.outputs[column].type, "stage[order[i]]"));
    out_.close();
    out_.line("BARRIER;");
  }

  Frame& frame_;
  Writer& out_;
  int tile_;
  Values mailbox_;
};

}  // namespace

bool suits_warp_partition(const ir::Kernel& kernel) {
  // Of the 48 KiB that NVIDIA's cards give a group, the counts, origins and mail take up to 7.
  constexpr std::size_t room_for_tile = 41 << 10;
  const ir::Skeleton& skeleton = kernel.skeleton;
  constexpr std::size_t ticket_and_order_bytes = 6;
  const std::size_t element_bytes = itemsize(staged_type(kernel)) + ticket_and_order_bytes;
  return skeleton.group_size == bucket_count && skeleton.batch % loads_at_once == 0 &&
         element_bytes * bucket_count * skeleton.batch <= room_for_tile;
}

void write_warp_partition(Frame& frame) { WarpPartition(frame).write(); }

}  // namespace headroom::codegen
