// A row is cut into nested runs: splits, rounds, a binary tree over threads, and each thread's own
// few elements. The two ends of a thread's run take on what comes before each run that holds it,
// the innermost first, and its elements go between them. No group waits for another, so every
// device can run it, and the result never depends on timing.

#include <algorithm>

#include "codegen/frame.hpp"
#include "codegen/spelling.hpp"

namespace headroom::codegen {
namespace {

using ir::ParameterLayout;

class Scan {
 public:
  explicit Scan(Frame& frame)
      : frame_(frame),
        out_(frame.out),
        skeleton_(frame.skeleton),
        reduction_(frame.stages.reduction.value()),
        type_(reduction_.state_types().front()),
        rows_{std::ssize(reduction_.identity)},
        neutral_(Frame::neutral_element(reduction_).front()) {}

  void write() {
    set_out();
    const Values carry = frame_.empty_state(reduction_);
    if (skeleton_.reads_states) read_carry(carry);
    if (stores() && skeleton_.is_split) {
      bounds_ = frame_.variables(
          std::vector(3, type_),
          {of_split(rows_.bound(-1)), of_split(rows_.total(0)), of_split(rows_.bound(0))});
    }

    const Values before_round = frame_.empty_state(reduction_);
    // Several slabs are each one round. A loop would keep all their addresses in registers.
    if (slabs() > 1) {
      out_.open("/* the one round */");
      out_.line("const Count start = 0;");
    } else {
      out_.open("for (Count start = first; start < end; start += step * {})", skeleton_.batch);
    }
    scan_batch(before_round, carry);
    out_.close();

    if (stores() && !skeleton_.writes_states) return;
    const std::string total = finished(before_round);
    out_.open("if (k < kept && rank == 0)");
    if (stores()) {
      frame_.update("accumulate", carry, {total});
      for (int i = 0; i < rows_.states; ++i)
        out_.line("{} = {};", ledger(std::to_string(i)), carry[i]);
    } else {
      out_.line("{} = {};", of_split(rows_.total(0)), total);
      out_.line("if (split == 0) {} = {};", of_split(rows_.total(-1)), neutral_);
    }
    out_.close();
  }

 private:
  [[nodiscard]] bool stores() const { return skeleton_.form == ir::Form::scan; }

  /// Otherwise each pack is a run, so that loads coalesce.
  [[nodiscard]] bool batch_is_one_run() const {
    return skeleton_.runs_along_kept || skeleton_.is_staged;
  }
  [[nodiscard]] std::size_t run_count() const { return batch_is_one_run() ? 1 : skeleton_.batch; }

  /// Then a thread loads and stores other elements than those of its own column.
  [[nodiscard]] bool has_slabs() const { return skeleton_.tile_width > 0; }
  [[nodiscard]] int columns() const { return has_slabs() ? skeleton_.tile_width : 1; }
  [[nodiscard]] int slabs() const {
    return has_slabs() ? skeleton_.group_size / (columns() * skeleton_.sharing) : 0;
  }
  /// Of a row in the stage. It is odd, as the batch is, so that no banks conflict.
  [[nodiscard]] int pitch() const { return columns() | 1; }
  /// The row of the stage for the thread's `n`th load: the slabs' rows, one after another. Signed,
  /// for the same reason as `Places`.
  [[nodiscard]] std::string staged_row(std::size_t n) const {
    if (!has_slabs())
      return fmt::format("((i32)(slot * step * {} + rank) + {} * (i32)step)", skeleton_.batch, n);
    return fmt::format("((i32)(THREAD_ID / {}) + {})", columns(),
                       n * skeleton_.group_size / columns());
  }

  void set_out() {
    mailboxes_ = frame_.declare_mailboxes(std::vector(run_count(), type_));
    if (skeleton_.is_staged)
      out_.line("SHARED {} stage[{}];", value_type(type_),
                skeleton_.group_size / columns() * pitch() * skeleton_.batch);
    frame_.place_thread();
    frame_.operands.apply_offsets();
    kept_at_ = frame_.operands.unravel({}, skeleton_.kept_rank, "k < kept ? k : kept - 1");
    ledger_at_ = frame_.operands.output_offset(frame_.kernel.outputs.size() - 1, kept_at_);
  }

  [[nodiscard]] std::string ledger(std::string_view row) const {
    return fmt::format("out{}[{} + (Offset)({}) * (Offset)p.w[{}]]",
                       frame_.kernel.outputs.size() - 1, ledger_at_, row,
                       ParameterLayout::split_stride);
  }
  /// The row that is to this split as `row` is to the first.
  [[nodiscard]] std::string of_split(std::int64_t row) const {
    return ledger(fmt::format("{} + {} * split", row, ir::ScanLedger::pitch));
  }

  /// By the thread that may replace it, since a barrier orders only shared memory.
  void read_carry(const Values& carry) {
    for (int i = 0; i < rows_.states; ++i) {
      out_.line("if (rank == 0) {}[slot] = k < kept ? {} : {};", mailboxes_.front(),
                ledger(std::to_string(i)), carry[i]);
      out_.line("BARRIER;");
      out_.line("{} = {}[slot];", carry[i], mailboxes_.front());
      out_.line("BARRIER;");
    }
  }

  /// A round's packs, and whether each is within the window.
  struct Batch {
    std::vector<Pack> packs;
    Values is_stored;
  };

  [[nodiscard]] Places places_in_run() const {
    return {fmt::format("start + rank * {}", skeleton_.batch), "1"};
  }
  [[nodiscard]] Places places_loaded() const {
    return skeleton_.runs_along_kept ? places_in_run() : Places{"start + rank"};
  }

  Batch load_own_row() {
    const Places places = places_loaded();
    Batch batch{frame_.load_batch(kept_at_, places, skeleton_.batch), {}};
    for (std::size_t n = 0; n < skeleton_.batch; ++n)
      batch.is_stored.push_back("k < kept && " + places.is_inside(n));
    return batch;
  }

  /// In the order in which they lie in memory.
  Batch load_slabs() {
    OperandEmitter& operands = frame_.operands;
    const int height = skeleton_.sharing * skeleton_.batch;
    Batch batch;
    for (std::size_t n = 0; n < skeleton_.batch; ++n) {
      std::string slab = "(Count)nth";
      std::string row =
          fmt::format("(Offset)(start + THREAD_ID / {}) + {}", columns(), n * skeleton_.sharing);
      std::string is_inside = fmt::format("{} < (Offset)(end - start - THREAD_ID / {})",
                                          n * skeleton_.sharing, columns());
      if (slabs() > 1) {
        slab = fmt::format("((Count)nth * {} + {} / {})", slabs(), staged_row(n), height);
        row = fmt::format("start + {} % {}", staged_row(n), height);
        is_inside = fmt::format("{} < end && {} < kept / {}", row, slab, columns());
      }
      // Any other body must be given real elements.
      const auto safe = [&](const std::string& index) {
        return frame_.has_pure_body ? index : fmt::format("{} ? {} : 0", is_inside, index);
      };
      Coordinates at = skeleton_.kept_rank > 1
                           ? operands.unravel({}, skeleton_.kept_rank - 1U, safe(slab))
                           : Coordinates{};
      std::string column = fmt::format("THREAD_ID % {}", columns());
      if (skeleton_.has_flat_slabs) {
        // As one long row, whose loads need no register each for their addresses.
        column = safe(fmt::format("(Offset)(start * {} + THREAD_ID) + {}", columns(),
                                  n * skeleton_.group_size));
        row = "0";
      }
      at = operands.unravel(operands.unravel(at, 1, column), skeleton_.reduced_rank, safe(row));
      batch.packs.push_back({at, operands.load(at, frame_.has_pure_body ? is_inside : "")});
      batch.is_stored.push_back(is_inside);
    }
    return batch;
  }

  void scan_batch(const Values& before_round, const Values& carry) {
    auto [packs, is_stored] = has_slabs() ? load_slabs() : load_own_row();
    frame_.compute(packs);
    Values terms;
    for (const Pack& pack : packs) {
      for (const Values& element : pack.elements) terms.push_back(element.front());
    }
    terms = frame_.variables(std::vector(terms.size(), type_), terms);

    // Integers have one total, in whatever order they come.
    const bool regroups = skeleton_.is_staged && (stores() || is_float(type_) || has_slabs());
    // Makes the compiler start every load before it uses one. For totals alone it also waits until
    // the round before has left the stage.
    if (regroups && slabs() <= 1) out_.line("BARRIER;");
    if (regroups) regroup(terms, true);
    const Places places = regroups ? places_in_run() : places_loaded();
    for (std::size_t i = 0; i < terms.size(); ++i)
      out_.line("{0} = {1} ? {0} : {2};", terms[i], places.is_inside(i / skeleton_.pack), neutral_);
    scan_round(terms, before_round, carry);
    if (!stores()) return;
    if (regroups) regroup(terms, false);

    auto term = terms.begin();
    for (std::size_t n = 0; n < packs.size(); ++n) {
      for (Values& element : packs[n].elements) element = {*term++};
      frame_.operands.store(packs[n].at, packs[n].elements, is_stored[n]);
    }
  }

  /// Between the order in which they are loaded and runs.
  void regroup(const Values& terms, bool into_runs) {
    const auto cell = [&](std::size_t n, bool of_run) {
      const std::string row = of_run ? fmt::format("((i32)(slot / {} * step + rank) * {} + {})",
                                                   columns(), skeleton_.batch, n)
                                     : staged_row(n);
      return fmt::format("stage[{} * {} + (i32)({} % {})]", row, pitch(),
                         of_run ? "slot" : "THREAD_ID", columns());
    };
    for (std::size_t n = 0; n < terms.size(); ++n)
      out_.line("{} = {};", cell(n, !into_runs), terms[n]);
    out_.line("BARRIER;");
    for (std::size_t n = 0; n < terms.size(); ++n)
      out_.line("{} = {};", terms[n], cell(n, into_runs));
  }

  /// Replaces each term by its result, and moves `before_round` past them all.
  void scan_round(const Values& terms, const Values& before_round, const Values& carry) {
    const std::size_t length = terms.size() / run_count();
    Values totals;
    for (std::size_t i = 0; i < terms.size(); ++i) {
      if (i % length > 0) frame_.update("pair", {terms[i]}, {terms[i - 1]});
      if (i % length == length - 1) totals.push_back(terms[i]);
    }
    const std::vector types(totals.size(), type_);
    const Values befores = frame_.variables(types, Values(totals.size(), neutral_));
    const Values afters = frame_.variables(types, totals);
    const Values round_totals = frame_.variables(types, totals);
    frame_.scan_across_threads(mailboxes_, round_totals, "apart", "apart * step", "THREAD_ID",
                               stores() ? std::vector{befores, afters} : std::vector<Values>{});
    for (std::size_t run = 0; run < totals.size(); ++run) {
      if (stores()) {
        const std::string before =
            length > 1 ? result(onto(before_round, befores[run]), carry) : "";
        const std::string after = result(onto(before_round, afters[run]), carry);
        for (const std::string& term : std::span(terms).subspan(run * length, length))
          out_.line("{} = {};", term,
                    length > 1 ? between(before, term, totals[run], after) : after);
      }
      frame_.update("accumulate", before_round, {round_totals[run]});
    }
  }

  std::string between(const std::string& before, const std::string& running,
                      const std::string& total, const std::string& after) {
    return frame_.call("between", reduction_.between, {before, running, total, after}).front();
  }

  /// From a total within this split.
  std::string result(const std::string& total, const Values& carry) {
    if (!skeleton_.is_split) return skeleton_.reads_states ? onto(carry, total) : total;
    return between(bounds_[0], total, bounds_[1], bounds_[2]);
  }

  std::string finished(const Values& state) {
    return frame_.call("finish", reduction_.finish, state).front();
  }

  std::string onto(const Values& state, const std::string& total) {
    return finished(frame_.call("accumulate", reduction_.accumulate, joined(state, {total})));
  }

  Frame& frame_;
  Writer& out_;
  const ir::Skeleton& skeleton_;
  const ir::Reduction& reduction_;
  Dtype type_;
  ir::ScanLedger rows_;
  std::string neutral_;
  Values mailboxes_;
  Coordinates kept_at_;
  std::string ledger_at_;
  /// The result before the split, its total, and the result after it.
  Values bounds_;
};

}  // namespace

void write_scan(Frame& frame) { Scan(frame).write(); }

}  // namespace headroom::codegen
