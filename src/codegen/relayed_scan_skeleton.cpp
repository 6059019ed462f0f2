// A scan in one pass. A group holds its split in shared memory, posts the split's total on an
// `ir::RelayBoard`, and waits there for those before it. The arithmetic is scan_skeleton.cpp's.
//
// The splits are the leaves of a binary tree, as a split's threads are, so the result never depends
// on timing. A group climbs several levels at a time: it posts the total of each node that it
// closes, and pairs up those of the siblings before it. It waits only for groups that started
// earlier, and for a chain of them no longer than the climb.

#include <array>

#include "codegen/frame.hpp"
#include "codegen/spelling.hpp"

namespace headroom::codegen {
namespace {

/// As many as can meet with no barrier.
constexpr int siblings = 32;
/// Each word is posted as two halves. The other bits are ones, so that zero is nothing yet.
constexpr std::array<std::string_view, 2> paddings{"0xffff0000u", "0x0000ffffu"};

class RelayedScan {
 public:
  explicit RelayedScan(Frame& frame)
      : frame_(frame),
        out_(frame.out),
        skeleton_(frame.skeleton),
        reduction_(frame.stages.reduction.value()),
        type_(reduction_.state_types().front()),
        neutral_(Frame::neutral_element(reduction_).front()),
        board_(fmt::format("out{}", frame.kernel.outputs.size() - 1)) {}

  void write() {
    set_out();
    load_split();
    out_.line("BARRIER;");
    const std::string run_total = walk_run([](const auto& /*cell*/, const auto& /*running*/) {});

    const Ends in_split{variable(neutral_), variable(run_total)};
    const std::string split_total = variable(run_total);
    pair_up(split_total, "rank", "step", in_split);
    const Ends split = relay(split_total);
    const Ends run{between(split, in_split.before, split_total),
                   between(split, in_split.after, split_total)};

    walk_run([&](const std::string& cell, const std::string& running) {
      out_.line("{} = {};", cell, between(run, running, run_total));
    });
    out_.line("BARRIER;");
    store_split();
  }

 private:
  /// The running totals on each side of some elements.
  struct Ends {
    std::string before;
    std::string after;
  };

  std::string variable(const std::string& first) {
    return frame_.variables(std::array{type_}, {first}).front();
  }

  std::string between(const Ends& ends, const std::string& running, const std::string& total) {
    return frame_.call("between", reduction_.between, {ends.before, running, total, ends.after})
        .front();
  }

  /// Where the stage holds a lane of the split's pack number `i + further`.
  [[nodiscard]] std::string cell(std::size_t lane, std::size_t further = 0) const {
    return fmt::format("stage[i * {} + {}]", skeleton_.pack, further * skeleton_.pack + lane);
  }

  /// Unrolled loops would take twice as long to compile, and gain nothing while groups wait.
  void open_loop(std::string_view first, std::string_view end, int stride) {
    out_.verbatim("#pragma unroll 1\n");
    out_.open("for (i32 i = {}; i < {}; i += {})", first, end, stride);
  }

  /// Groups are numbered in the order in which they start.
  void set_out() {
    mailbox_ = frame_.declare_mailboxes(std::array{type_}).front();
    out_.line("SHARED {} stage[{}] __attribute__((aligned(16)));", value_type(type_),
              skeleton_.group_size * skeleton_.relayed_run * skeleton_.pack);
    out_.line("SHARED u32 ticket;");
    out_.line("if (THREAD_ID == 0) ticket = increment_global({});", board_);
    out_.line("BARRIER;");
    frame_.place_thread("ticket");
    frame_.operands.apply_offsets();
    kept_at_ = frame_.operands.unravel({}, skeleton_.kept_rank, "k");
    out_.line("const i32 held = (i32)(end - first), own_first = (i32)rank * {};",
              skeleton_.relayed_run);
    out_.line("const i32 own_end = held < own_first + {0} ? held : own_first + {0};",
              skeleton_.relayed_run);
  }

  void load_split() {
    open_loop("(i32)rank", "held", skeleton_.batch * skeleton_.group_size);
    const Places places{"first + i", "step", 1};
    std::vector<Pack> packs = frame_.load_batch(kept_at_, places, skeleton_.batch);
    frame_.compute(packs);
    for (std::size_t n = 0; n < packs.size(); ++n) {
      out_.open("if ({})", places.is_inside(n));
      for (std::size_t lane = 0; const Values& element : packs[n].elements)
        out_.line("{} = {};", cell(lane++, n * skeleton_.group_size), element.front());
      out_.close();
    }
    out_.close();
  }

  void store_split() {
    open_loop("(i32)rank", "held", skeleton_.group_size);
    std::vector<Values> elements(skeleton_.pack);
    for (std::size_t lane = 0; lane < elements.size(); ++lane) elements[lane] = {cell(lane)};
    frame_.operands.store(frame_.operands.unravel(kept_at_, skeleton_.reduced_rank, "first + i"),
                          elements);
    out_.close();
  }

  /// Visits each cell of the thread's own run with the total so far, and returns the last of those.
  std::string walk_run(const std::function<void(const std::string&, const std::string&)>& visit) {
    std::string running = variable(neutral_);
    open_loop("own_first", "own_end", 1);
    for (std::size_t lane = 0; lane < skeleton_.pack; ++lane) {
      frame_.update("pair", {running}, {cell(lane)});
      visit(cell(lane), running);
    }
    out_.close();
    return running;
  }

  /// Pairs the `total`s of so many threads in a tree. `ends` take on all that lies before `place`.
  void pair_up(const std::string& total, std::string_view place, std::string_view threads,
               const Ends& ends) {
    frame_.scan_across_threads({mailbox_}, {total}, "1", threads, place,
                               {Values{ends.before}, Values{ends.after}});
  }

  /// The split's ends in its row, for every thread of the group.
  Ends relay(const std::string& split_total) {
    const Ends ends{variable(neutral_), variable(split_total)};
    out_.line("const u32 splits = (u32)p.w[{}];", ir::ParameterLayout::splits);
    out_.line("u32 level = (u32)k * {} * splits;", ir::RelayBoard::nodes_for_each_split);
    out_.line("bool closes_node = true;");
    out_.verbatim("#pragma unroll 1\n");
    out_.open("for (u32 place = split, last = splits - 1; last > 0; place /= {0}, last /= {0})",
              siblings);
    // The thread of rank 0 takes the group's own place.
    out_.line("const u32 sibling = place ^ rank;");
    out_.line("GLOBAL u32* const node = {} + {} + (level + sibling) * {};", board_,
              ir::RelayBoard::first_node, ir::RelayBoard::words_in_node(type_));
    out_.open("if (rank == 0 && closes_node)");
    post(ends.after);
    out_.close();
    const std::string theirs = variable(neutral_);
    out_.open("if (rank < {} && sibling < place)", siblings);
    wait_for(theirs);
    out_.close();
    pair_up(theirs, "place", std::to_string(siblings), ends);
    out_.line("closes_node = closes_node && place % {} == {};", siblings, siblings - 1);
    out_.line("level += last + 1;");
    out_.close();

    out_.line("if (rank == 0) {0}[0] = {1}, {0}[1] = {2};", mailbox_, ends.before, ends.after);
    out_.line("BARRIER;");
    return {variable(mailbox_ + "[0]"), variable(mailbox_ + "[1]")};
  }

  void post(std::string_view total) {
    for (int half = 0; const std::string& word : to_words(type_, total)) {
      for (const std::string_view padding : paddings)
        out_.line("compare_swap_u32(node + {}, 0u, {} | {});", half++, word, padding);
    }
  }

  void wait_for(std::string_view total) {
    out_.open("for (bool is_posted = false; !is_posted;)");
    out_.line("is_posted = true;");
    Values words = to_words(type_, total);
    for (int first = 0; std::string & word : words) {
      for (const int half : {first, first + 1})
        out_.line("const u32 half{0} = read_fresh(node + {0}); is_posted &= half{0} != 0;", half);
      word = fmt::format("(half{} & half{})", first, first + 1);
      first += 2;
    }
    out_.line("{} = {};", total, from_words(type_, words));
    out_.close();
  }

  Frame& frame_;
  Writer& out_;
  const ir::Skeleton& skeleton_;
  const ir::Reduction& reduction_;
  Dtype type_;
  std::string neutral_;
  std::string board_;
  std::string mailbox_;
  Coordinates kept_at_;
};

}  // namespace

void write_relayed_scan(Frame& frame) { RelayedScan(frame).write(); }

}  // namespace headroom::codegen
