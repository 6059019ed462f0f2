// One batch holds a row, or one split of a long row, so it is read once. The compiler shares the
// work that the stages repeat. Where rows are columns of memory, a pack lies across several.
//
// The groups of a long row post their totals on a board. One that finds a total missing for too
// long computes it too, by the same arithmetic. So none depends on another to run, and the result
// never depends on timing.

#include <algorithm>
#include <array>

#include "codegen/frame.hpp"
#include "codegen/spelling.hpp"

namespace headroom::codegen {
namespace {

/// How often a thread looks for a total: about a millisecond's worth.
constexpr int patience = 2000;
/// Posted words are changed by this rare one, so that zero can mean that nothing is there.
constexpr std::string_view disguise = "0x7fa5c3e1u";

Places own_places(const ir::Skeleton& skeleton) {
  return {"first + rank", "step", skeleton.batch - 1U};
}

/// One of a row map's reductions.
class RowFold {
 public:
  RowFold(Frame& frame, std::size_t number)
      : frame_(frame),
        out_(frame.out),
        number_(number),
        reduction_(*frame.kernel.reductions[number]),
        types_(std::span(reduction_.state_types()).first(reduction_.element_count())),
        mailboxes_(frame.declare_mailboxes(types_)) {}

  /// Gives every thread of a row the same result.
  std::string result(const Coordinates& row, std::span<const Pack> packs) {
    const std::vector<Values> totals = pack_totals(packs, own_places(frame_.skeleton));
    const Values total = frame_.skeleton.is_split ? across_splits(row, split_total(totals))
                                                  : across_threads(paired(totals));
    const Values state = frame_.empty_state(reduction_);
    frame_.update(named("accumulate"), state, total);
    return frame_.call(named("finish"), reduction_.finish, state).front();
  }

 private:
  [[nodiscard]] std::string named(std::string_view step) const {
    return fmt::format("{}{}", step, number_);
  }
  [[nodiscard]] Values neutral() const { return Frame::neutral_element(reduction_); }

  Values paired(std::span<const Values> elements) {
    return frame_.paired(named("pair"), reduction_.pair.value(), elements);
  }

  std::vector<Values> pack_totals(std::span<const Pack> packs, const Places& places) {
    std::vector<Values> totals;
    for (Pack pack : packs) {
      for (Values& element : pack.elements)
        element = frame_.call(named("element"), frame_.stages.row_elements[number_], element);
      totals.push_back(chosen(places.is_inside(totals.size()), paired(pack.elements), neutral()));
    }
    return totals;
  }

  /// Of each `count` threads that are `apart`, or the next power of two.
  Values across_threads(const Values& own, std::string_view count = "step") {
    Values total = frame_.variables(types_, own);
    const std::string limit = fmt::format("apart * {}", count);
    frame_.butterfly(types_, mailboxes_, total, "apart", limit, [&](const Values& theirs) {
      // Both pair them in one order, which for two zeros or two NaNs decides the result.
      const std::array both{frame_.variables(types_, chosen("THREAD_ID & gap", theirs, total)),
                            frame_.variables(types_, chosen("THREAD_ID & gap", total, theirs))};
      frame_.assign(total, paired(both));
    });
    return total;
  }

  /// The packs that a split's total takes on at a time: few, so that a loop can do the same.
  [[nodiscard]] std::size_t packs_in_turn() const {
    return std::max<std::size_t>(1, 16 / itemsize(types_.front()) / frame_.skeleton.pack);
  }

  Values split_total(std::vector<Values> totals) {
    while (totals.size() % packs_in_turn() != 0) totals.push_back(neutral());
    Values total = neutral();
    for (std::size_t done = 0; done < totals.size(); done += packs_in_turn())
      total = paired(std::array{total, paired(std::span(totals).subspan(done, packs_in_turn()))});
    return across_threads(total);
  }

  Values total_of_missing_split(const Coordinates& row) {
    const Places places{"first + done * step + rank"};
    const Values total = frame_.variables(types_, neutral());
    out_.verbatim("#pragma unroll 1\n");
    out_.open("for (u32 done = 0; done < {}; done += {})", frame_.skeleton.batch, packs_in_turn());
    frame_.bound_split("missing");
    const std::vector<Pack> packs = frame_.load_batch(row, places, packs_in_turn());
    frame_.assign(total, paired(std::array{total, paired(pack_totals(packs, places))}));
    out_.close();
    return across_threads(total);
  }

  /// Each thread fetches the total of the split that it is a `seat` for, and then they pair those.
  Values across_splits(const Coordinates& row, const Values& own) {
    const Values total = frame_.variables(types_, chosen("seat == split", own, neutral()));
    out_.open("/* the other splits */");
    out_.open("if (rank == split)");
    post(own);
    out_.close();
    out_.line("bool has_total = seat == split || seat >= splits;");
    look_for(total);
    // A short cut that PoCL would take half a minute to compile.
    out_.verbatim("#ifdef WARP\n");
    out_.line("if (!has_total) increment_shared(&unserved[{}]);", number_);
    out_.line("BARRIER;");
    out_.line("if (unserved[{}] > 0)", number_);
    out_.verbatim("#endif\n");
    out_.open("for (;;)");
    out_.line("u32 missing = has_total ? splits : seat;");
    frame_.butterfly(std::array{uint32}, {"missing_mail"}, {"missing"}, "1", "step",
                     [&](const Values& theirs) {
                       out_.line("if ({0} < missing) missing = {0};", theirs.front());
                     });
    out_.line("if (missing == splits) break;");
    frame_.assign(total, chosen("seat == missing", total_of_missing_split(row), total));
    out_.line("if (seat == missing) has_total = true;");
    out_.close();
    out_.close();
    return across_threads(total, "splits");
  }

  [[nodiscard]] std::string on_board(std::size_t word) const {
    return fmt::format("out{} + (k * {} + {}) * splits + seat", frame_.kernel.outputs.size() - 1,
                       frame_.kernel.reductions.size() * ir::RowBoard::words,
                       number_ * ir::RowBoard::words + word);
  }

  void post(const Values& total) {
    for (std::size_t i = 0, place = 0; i < total.size(); ++i) {
      for (const std::string& word : to_words(types_[i], total[i]))
        out_.line("compare_swap_u32({}, 0u, {} ^ {});", on_board(place++), word, disguise);
    }
  }

  void look_for(const Values& total) {
    out_.verbatim("#pragma unroll 1\n");
    out_.open("for (u32 looks = 0; !has_total && looks < {}; ++looks)", patience);
    out_.line("has_total = true;");
    for (std::size_t i = 0, place = 0; i < total.size(); ++i) {
      Values words = to_words(types_[i], total[i]);
      for (std::string& word : words) {
        out_.line("const u32 posted{} = read_fresh({});", place, on_board(place));
        out_.line("if (posted{} == 0) has_total = false;", place);
        word = fmt::format("(posted{} ^ {})", place++, disguise);
      }
      out_.line("{} = {};", total[i], from_words(types_[i], words));
    }
    out_.close();
  }

  Frame& frame_;
  Writer& out_;
  std::size_t number_;
  const ir::Reduction& reduction_;
  std::span<const Dtype> types_;
  Values mailboxes_;
};

/// The splits have a seat in every warp that can hold them all, which saves the warps a meeting.
void take_seats(Frame& frame, std::size_t folds) {
  Writer& out = frame.out;
  out.line("SHARED u32 missing_mail[{}];", frame.skeleton.group_size);
  out.verbatim("#ifdef WARP\n");
  out.line("SHARED u32 unserved[{}];", folds);
  out.line("if (rank < {}) unserved[rank] = 0;", folds);
  out.line("BARRIER;");
  out.verbatim("#endif\n");
  out.line("u32 seats = splits - 1;");
  for (int shift = 1; 1 << shift < frame.skeleton.group_size; shift *= 2)
    out.line("seats |= seats >> {};", shift);
  out.line("const u32 seat = rank & seats;");
}

/// Moves the outputs to the thread's first pack, and counts the packs from there. The compiler
/// would otherwise work out the address of each store afresh.
void store_from_first_pack(Frame& frame, std::span<Pack> packs) {
  const std::size_t stored = frame.kernel.outputs.size() - (frame.skeleton.is_split ? 1 : 0);
  for (std::size_t i = 0; i < stored; ++i)
    frame.out.line("ADVANCE(out{}, {});", i, frame.operands.output_offset(i, packs.front().at));
  for (std::size_t n = 0; n < packs.size(); ++n) {
    packs[n].at = joined(Values(frame.skeleton.kept_rank, "0"), {fmt::format("({} * step)", n)});
  }
}

/// One of the rows that the packs lie across.
std::vector<Pack> only_lane(std::vector<Pack> packs, std::size_t lane) {
  for (Pack& pack : packs) pack.elements = {pack.elements[lane]};
  return packs;
}

}  // namespace

void write_row_map(Frame& frame) {
  const ir::Kernel& kernel = frame.kernel;
  Writer& out = frame.out;
  std::vector<RowFold> folds;
  const std::size_t rows_in_pack = frame.skeleton.holds_columns ? frame.skeleton.pack : 1;
  std::vector<Values> results;
  for (std::size_t i = 0; i < kernel.inputs.size(); ++i) {
    if (kernel.inputs[i].source != ir::Source::fold) continue;
    folds.emplace_back(frame, folds.size());
    results.push_back(frame.operands.fold_variables(i));
    for (std::size_t lane = 0; lane < rows_in_pack; ++lane)
      out.line("{} {} = 0;", value_type(kernel.inputs[i].type), results.back()[lane]);
  }
  frame.place_thread();
  if (frame.skeleton.is_split) take_seats(frame, folds.size());
  frame.operands.apply_offsets();
  const Coordinates row =
      frame.operands.unravel({}, frame.skeleton.kept_rank, "k < kept ? k : kept - 1");
  const Places places = own_places(frame.skeleton);
  std::vector<Pack> packs = frame.load_batch(row, places, frame.skeleton.batch);

  for (std::size_t i = 0; i < folds.size(); ++i) {
    for (std::size_t lane = 0; lane < rows_in_pack; ++lane) {
      const std::string result =
          folds[i].result(row, rows_in_pack > 1 ? only_lane(packs, lane) : packs);
      out.line("{} = {};", results[i][lane], result);
    }
  }
  if (kernel.is_row_reduction) {
    frame.compute({packs.data(), 1});
    packs.front().elements.resize(rows_in_pack);
    frame.operands.store(joined(row, Values(frame.skeleton.reduced_rank, "0")),
                         packs.front().elements, "k < kept && rank == 0 && split == 0");
    return;
  }
  out.open("if (k < kept)");
  if (frame.skeleton.reduced_rank == 1) store_from_first_pack(frame, packs);
  for (std::size_t n = 0; n < packs.size(); ++n) {
    out.open("if ({})", places.is_inside(n));
    frame.compute({&packs[n], 1});
    frame.operands.store(packs[n].at, packs[n].elements);
    out.close();
  }
  out.close();
}

}  // namespace headroom::codegen
