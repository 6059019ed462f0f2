// Batcher's bitonic sort of the rows in a tile of shared memory, each padded to 2^levels keys.
// Level n leaves runs of 2^n in order, up and down by turns, which the next level merges.

#include <bit>

#include "codegen/frame.hpp"
#include "codegen/spelling.hpp"

namespace headroom::codegen {
namespace {

/// A thread works on a *hand*: the keys whose places differ only in a few neighbouring bits. So it
/// takes that many steps of the network in its registers. To order a hand downwards it only numbers
/// the keys from the other end.
class RowSort {
 public:
  explicit RowSort(Frame& frame)
      : frame_(frame),
        out_(frame.out),
        key_(value_type(frame.kernel.outputs.front().type)),
        tile_(frame.skeleton.tile_width),
        hand_(frame.skeleton.batch),
        hand_bits_(std::countr_zero(frame.skeleton.batch)) {}

  void write() {
    frame_.place_group();
    out_.line("SHARED {} tile[{}];", key_, tile_);
    out_.line("const u32 row_length = (u32)p.w[{}], count = (u32)(end - first);",
              ir::ParameterLayout::row_length);
    out_.line("u32 levels = 0;");
    out_.line("while (1u << levels < row_length) ++levels;");
    open_each_place();
    out_.line("tile[{}] = is_there ? in0[first + at] : ~({})0;", cell("place"), key_);
    out_.close();
    sort_hands();
    out_.verbatim("#pragma unroll 1\n");
    out_.open("for (u32 level = {}; level <= levels; ++level)", hand_bits_ + 1);
    merge_runs();
    out_.close();
    out_.line("BARRIER;");
    open_each_place();
    out_.line("if (is_there) out0[first + at] = tile[{}];", cell("place"));
    out_.close();
  }

 private:
  /// Where a place is in the tile. Whichever bits the hands take, a warp's threads then meet in no
  /// bank. It distributes over `^`.
  [[nodiscard]] std::string cell(std::string_view place) const {
    return fmt::format("({0} ^ ({0} >> {1} & 31))", place, hand_bits_);
  }

  void open_each_place() {
    out_.verbatim("#pragma unroll 4\n");
    out_.open("for (u32 n = 0; n < {}; ++n)", tile_ / frame_.skeleton.group_size);
    out_.line(
        "const u32 place = n * (u32)step + THREAD_ID, column = place & ((1u << levels) - 1);");
    out_.line("const u32 at = (place >> levels) * row_length + column;");
    out_.line("const bool is_there = column < row_length && at < count;");
  }

  void open_each_hand() {
    out_.line("BARRIER;");
    out_.verbatim("#pragma unroll 1\n");
    out_.open("for (u32 n = 0; n < {}; ++n)", tile_ / hand_ / frame_.skeleton.group_size);
    out_.line("const u32 hand = n * (u32)step + THREAD_ID;");
  }

  /// The hand that differs from bit `shift` on, in the order that `level` is to leave it in.
  void load_hand() {
    out_.line("const u32 low = hand & ((1u << shift) - 1), lowest = (hand - low) << {} | low;",
              hand_bits_);
    out_.line("const u32 is_falling = level < levels ? lowest >> level & 1 : 0;");
    out_.line("const u32 origin = lowest | is_falling * {} << shift, cell0 = {};", hand_ - 1,
              cell("origin"));
    for (int n = 1; n < hand_; ++n) {
      const int bit = n & -n;
      out_.line("const u32 cell{} = cell{} ^ {};", n, n - bit,
                cell(fmt::format("({}u << shift)", bit)));
    }
    for (int n = 0; n < hand_; ++n) out_.line("{0} key{1} = tile[cell{1}];", key_, n);
    out_.line("{} lesser;", key_);
  }

  void store_hand() {
    for (int n = 0; n < hand_; ++n) out_.line("tile[cell{0}] = key{0};", n);
  }

  void order(int low, int high) {
    out_.line("lesser = key{0} < key{1} ? key{0} : key{1};", low, high);
    out_.line("key{1} = key{0} < key{1} ? key{1} : key{0};", low, high);
    out_.line("key{} = lesser;", low);
  }

  /// The levels within a hand, by odd-even merges, which take fewer comparisons than bitonic ones.
  void sort_hands() {
    open_each_hand();
    out_.line("const u32 shift = 0, level = {};", hand_bits_);
    load_hand();
    for (int run = 1; run < hand_; run *= 2) {
      out_.open("if (row_length > {})", run);
      for (int gap = run; gap > 0; gap /= 2) {
        for (int low = 0; low + gap < hand_; ++low) {
          const bool is_in_one_merge = (low ^ (low + gap)) < 2 * run;
          if (is_in_one_merge && (low & gap) == gap % run) order(low, low + gap);
        }
      }
      out_.close();
    }
    store_hand();
    out_.close();
  }

  /// A step for each bit below the level, from the highest.
  void merge_runs() {
    out_.verbatim("#pragma unroll 1\n");
    out_.open("for (i32 bits_left = (i32)level; bits_left > 0; bits_left -= {})", hand_bits_);
    out_.line("const u32 shift = bits_left > {0} ? (u32)bits_left - {0} : 0;", hand_bits_);
    open_each_hand();
    load_hand();
    for (int bit = hand_bits_ - 1; bit >= 0; --bit) {
      out_.open("if (bits_left > {})", bit);
      for (int low = 0; low < hand_; ++low) {
        if ((low >> bit & 1) == 0) order(low, low | 1 << bit);
      }
      out_.close();
    }
    store_hand();
    out_.close();
    out_.close();
  }

  Frame& frame_;
  Writer& out_;
  std::string_view key_;
  int tile_;
  int hand_;
  int hand_bits_;
};

}  // namespace

void write_row_sort(Frame& frame) { RowSort(frame).write(); }

}  // namespace headroom::codegen
