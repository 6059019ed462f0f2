// The splits are the leaves of a binary tree, as a split's threads are, so the result never depends
// on timing. A group climbs several levels at a time: it posts the total of each node that it ends,
// and pairs up those of the siblings before it.
//
// It waits only for groups that started earlier, and for a chain of them no longer than the climb.

#include "codegen/relay.hpp"

#include <array>

#include "codegen/spelling.hpp"

namespace headroom::codegen {
namespace {

/// As many as can meet with no barrier.
constexpr int siblings = 32;
/// Each word is posted as two halves. The other bits are ones, so that zero is nothing yet.
constexpr std::array<std::string_view, 2> paddings{"0xffff0000u", "0x0000ffffu"};

std::string board(const Frame& frame) {
  return fmt::format("out{}", frame.kernel.outputs.size() - 1);
}

void post(Writer& out, Dtype type, std::string_view total) {
  for (int place = 0; const std::string& word : to_words(type, total)) {
    for (const std::string_view padding : paddings)
      out.line("compare_swap_u32(node + {}, 0u, {} | {});", place++, word, padding);
  }
}

void wait_for(Writer& out, Dtype type, std::string_view total) {
  out.open("for (bool is_posted = false; !is_posted;)");
  out.line("is_posted = true;");
  Values words = to_words(type, total);
  for (int place = 0; std::string & word : words) {
    for (const int half : {place, place + 1})
      out.line("const u32 half{0} = read_fresh(node + {0}); is_posted &= half{0} != 0;", half);
    word = fmt::format("(half{} & half{})", place, place + 1);
    place += 2;
  }
  out.line("{} = {};", total, from_words(type, words));
  out.close();
}

}  // namespace

std::string take_ticket(Frame& frame) {
  frame.out.line("SHARED u32 ticket;");
  frame.out.line("if (THREAD_ID == 0) ticket = increment_global({});", board(frame));
  frame.out.line("BARRIER;");
  return "ticket";
}

Values relay_total(Frame& frame, const std::string& total, const std::string& mailbox) {
  Writer& out = frame.out;
  const ir::Reduction& reduction = frame.stages.reduction.value();
  const Dtype type = reduction.state_types().front();
  const std::string neutral = Frame::neutral_element(reduction).front();

  Values bounds = frame.variables(std::array{type, type}, {neutral, total});
  out.line("const u32 splits = (u32)p.w[{}];", ir::ParameterLayout::splits);
  out.line("u32 level = (u32)k * {} * splits;", ir::RelayBoard::nodes_for_each_split);
  out.line("bool ends_node = true;");
  out.verbatim("#pragma unroll 1\n");
  out.open("for (u32 own = split, last = splits - 1; last > 0; own /= {0}, last /= {0})", siblings);
  // The thread of rank 0 takes the group's own place.
  out.line("const u32 sibling = own ^ rank;");
  out.line("GLOBAL u32* const node = {} + {} + (level + sibling) * {};", board(frame),
           ir::RelayBoard::first_node, ir::RelayBoard::words_in_node(type));
  out.open("if (rank == 0 && ends_node)");
  post(out, type, bounds.back());
  out.close();
  const Values paired = frame.variables(std::array{type}, {neutral});
  out.open("if (rank < {} && sibling < own)", siblings);
  wait_for(out, type, paired.front());
  out.close();
  frame.butterfly(std::array{type}, {mailbox}, paired, "1", std::to_string(siblings),
                  [&](const Values& theirs) {
                    out.open("if (own & gap)");
                    for (const std::string& bound : bounds) frame.update("pair", {bound}, theirs);
                    out.close();
                    frame.update("pair", paired, theirs);
                  });
  out.line("ends_node = ends_node && own % {} == {};", siblings, siblings - 1);
  out.line("level += last + 1;");
  out.close();

  out.line("if (rank == 0) {0}[0] = {1}, {0}[1] = {2};", mailbox, bounds[0], bounds[1]);
  out.line("BARRIER;");
  frame.assign(bounds, {mailbox + "[0]", mailbox + "[1]"});
  return bounds;
}

}  // namespace headroom::codegen
