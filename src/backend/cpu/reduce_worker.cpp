#include <bit>
#include <utility>

#include "backend/cpu/crossing.hpp"
#include "backend/cpu/folder.hpp"
#include "backend/cpu/shares.hpp"
#include "backend/cpu/worker.hpp"

namespace headroom::backend::cpu {
namespace {

using ir::ParameterLayout;

/// For reductions whose rows lie along memory.
class ReduceWorker final : public Worker {
 public:
  ReduceWorker(const KernelCode& code, const ReductionCode& reduction)
      : Worker(code),
        accumulator_(reduction, workspace_),
        parts_(reduction.parts),
        locates_(std::ranges::any_of(parts_,
                                     [](const auto& part) { return part.searches.has_value(); })),
        chunk_(Folder::chunk_lanes / code.skeleton.pack),
        elements_(workspace_.tiles(body_.outputs().size())),
        values_(elements_) {
    if (locates_ && code.skeleton.pack > 1) return;
    for (const ReductionCode::Part& part : parts_) {
      folders_.emplace_back(part, accumulator_, workspace_);
      if (!code.stored_folds.empty())
        row_folds_.push_back(
            routines().row_folds(part.pairing, code.body.inputs[*code.body.forwarded]));
    }
  }

 private:
  void prepare() override {
    has_panels_ = plan_panels();
    if (has_panels_) return crossing_.aim_prefetches(inputs_, {});
    if (samples_an_input())
      return forwarded_input()->fetch_ahead(std::int64_t{most_summarised} * tile_lanes);
    fetch_pieces_ahead();
  }

  /// The axes follow one input, so only another can lie across them.
  bool plan_panels() {
    if (inputs_.size() < 2 || folders_.empty() || locates_ || code_.skeleton.pack > 1 ||
        tracker_ != nullptr)
      return false;
    crossing_.plan(all_, inputs_);
    if (is_one_total()) return crossing_.is_needed();
    constexpr std::int64_t fewest_rows_worth_a_panel = 4;
    return crossing_.has_rows_along(kept_.last()) &&
           kept_.last_extent() >= fewest_rows_worth_a_panel;
  }

  /// A row of a few short pieces that lie far apart is as many streams, which go on into the next
  /// rows.
  void fetch_pieces_ahead() {
    const std::int64_t piece = reduced_.last_extent();
    if (reduced_.extents.size() == 1 || piece > tile_lanes ||
        parameter(ParameterLayout::reduced_count) > 64 * piece)
      return;
    for (Input& input : inputs_) {
      const std::int64_t step = input.io.stride(kept_.last());
      if (step > 0 && step < input.io.stride(reduced_.last() - 1))
        input.io.fetch_ahead(step * ceil_div<std::int64_t>(512, piece));
    }
  }

  void run(std::int64_t group) override {
    const Share share = share_of(group);
    for (OperandIo& output : outputs_)
      output.shift(share.split * parameter(ParameterLayout::split_stride));
    if (suits_row_folds(share)) return fold_stored_rows(share);
    const bool has_lane_each =
        code_.skeleton.pack == 1 && gives_each_row_a_lane(share.kept.size(), share.reduced.size());
    const bool has_one_output =
        folders_.empty() ? !has_lane_each : share.reduced.size() > chunk_ && !has_panels_;
    each_tile(kept_, share.kept, has_one_output ? 1 : tile_lanes,
              [&](const Rows& kept, std::int64_t first) {
                const Range rows{first, first + kept.count()};
                if (has_panels_ && is_one_total()) {
                  total_panels(share.split);
                } else if (has_panels_) {
                  fold_rows_in_panels(rows, share.reduced);
                } else if (!folders_.empty()) {
                  fold_rows(rows, share.reduced);
                } else if (has_lane_each) {
                  reduce_each_lane(kept, share.reduced);
                } else {
                  reduce_across_lanes(kept, share.reduced);
                }
                store_results(accumulator_.finisher(), kept);
              });
  }

  /// Whether the input lies in *pieces* along the last axis, and many rows' pieces are evenly
  /// spaced.
  bool suits_row_folds(const Share& share) {
    const OperandIo* input = forwarded_input();
    if (row_folds_.empty() || input == nullptr || parameter(ParameterLayout::splits) > 1)
      return false;
    const std::int64_t piece = reduced_.last_extent();
    return piece >= shortest_stored_piece(*input) && piece <= RowFolds::longest_row &&
           share.kept.size() * piece >= tile_lanes && input->is_in_memory() &&
           input->stride(reduced_.last()) == 1 && input->is_seamless(kept_) &&
           (!locates_ || (position_ && position_->counts_along(reduced_) &&
                          position_->stride(reduced_.last()) == 1));
  }

  /// Shorter ones are quicker several to a tile, unless a search would have to widen them, or a
  /// fold to gather them.
  [[nodiscard]] int shortest_stored_piece(const OperandIo& input) const {
    if (locates_) return input.item_bytes() < 4 ? RowFolds::shortest_row : 4 * block_lanes;
    return reduced_.extents.size() > 1 ? RowFolds::shortest_row : longest_short_row + 1;
  }

  /// The same piece of each of some rows, and then their next.
  void fold_stored_rows(const Share& share) {
    OperandIo& input = *forwarded_input();
    const auto piece = static_cast<int>(reduced_.last_extent());
    const std::int64_t pitch = input.stride(kept_.last());
    // A second part is to find them in the cache.
    const int height = std::min(RowFolds::most_rows, (1 << 16) / piece);
    each_tile(kept_, share.kept, height, [&](const Rows& kept, std::int64_t) {
      accumulator_.reset(kept.count());
      move_inputs(kept);
      const std::int64_t next_rows = input.offset({reduced_, 0, 1}) + kept.count() * pitch;
      each_tile(reduced_, share.reduced, piece, [&](const Rows& top, std::int64_t first) {
        const bool is_last = first + piece == share.reduced.end;
        const std::int64_t next = is_last ? next_rows : input.offset({reduced_, first + piece, 1});
        const StoredRows rows{input.stored({top, 0, 1}).data, piece, kept.count(), pitch,
                              next - input.offset(top)};
        const std::span<const Register> elements = accumulator_.next();
        for (std::size_t i = 0; i < parts_.size(); ++i) {
          std::byte* lanes = elements[parts_[i].value].data;
          parts_[i].searches
              ? row_folds_[i].search(rows, lanes, position_->offset(top),
                                     elements[parts_[i].value + 1].block<std::int64_t>(0))
              : row_folds_[i].fold(rows, lanes);
        }
        accumulator_.add(kept.count());
      });
      store_results(accumulator_.finisher(), kept);
    });
  }

  void reduce_each_lane(const Rows& kept, Range reduced) {
    accumulator_.reset(kept.count());
    each_tile(reduced_, reduced, 1, [&](const Rows& outer, std::int64_t) {
      move_inputs(outer);
      load(kept);
      compute(kept.count(), accumulator_.next());
      accumulator_.add(kept.count());
    });
  }

  /// Short rows take fewer lanes, since all must be combined at the end.
  void reduce_across_lanes(const Rows& kept, Range reduced) {
    const auto eighth =
        static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(reduced.size() / 8)));
    const std::int64_t width =
        std::min(reduced.size(), std::clamp<std::int64_t>(eighth, tile_lanes / 8, tile_lanes));
    move_inputs(kept);
    accumulator_.reset(static_cast<int>(width));
    const std::int64_t row_start = kept.first() * parameter(ParameterLayout::reduced_count);
    each_tile(reduced_, reduced, width, [&](const Rows& rows, std::int64_t first) {
      if (code_.skeleton.pack == 1)
        return accumulate_tile(accumulator_, {rows, 0, 1}, row_start + first);
      load(rows);
      compute(rows.count(), elements_);
      for (auto element = elements_.begin(); element != elements_.end();) {
        element = std::swap_ranges(accumulator_.next().begin(), accumulator_.next().end(), element);
        accumulator_.add(rows.count());
      }
    });
    accumulator_.combine_lanes(1);
  }

  /// Each row is folded into one of the accumulator's lanes, a chunk at a time.
  void fold_rows(Range kept, Range reduced) {
    accumulator_.reset(static_cast<int>(kept.size()));

    if (reduced.size() <= longest_short_row && code_.skeleton.pack == 1 &&
        parameter(ParameterLayout::splits) == 1) {
      fold_short_rows(kept, static_cast<int>(reduced.size()));
      return accumulator_.add_paired();
    }
    for (std::int64_t at = reduced.begin; at < reduced.end; at += chunk_) {
      each_tile(kept_, kept, 1, [&](const Rows& row, std::int64_t index) {
        move_inputs(row);
        row_start_ = index * parameter(ParameterLayout::reduced_count);
        add_chunk({at, std::min(at + chunk_, reduced.end)});
        end_chunk(index - kept.begin);
      });
      accumulator_.add_paired();
    }
  }

  [[nodiscard]] bool is_one_total() const { return kept_.elements_from(0) == 1; }

  /// It can take the panels in any order, so each split has its share of them.
  void total_panels(std::int64_t split) {
    accumulator_.reset(1);
    std::int64_t in_chunk = 0;
    const auto take_chunk = [&] {
      if (std::exchange(in_chunk, 0) == 0) return;
      end_chunk(0);
      accumulator_.add_paired();
    };
    crossing_.each_run(split, parameter(ParameterLayout::splits), [&](Range run) {
      each_tile(all_, run, tile_lanes, [&](const Rows& rows, std::int64_t first) {
        if (in_chunk + rows.count() > chunk_) take_chunk();
        add_tile(rows, first);
        in_chunk += rows.count();
      });
    });
    take_chunk();
  }

  /// As `fold_rows`, where a chunk is as wide as a panel. Short rows are never split, and
  /// their panel is one run.
  void fold_rows_in_panels(Range kept, Range reduced) {
    accumulator_.reset(static_cast<int>(kept.size()));
    const std::int64_t length = parameter(ParameterLayout::reduced_count);
    const std::int64_t height = kept_.last_extent();
    for (std::int64_t at = reduced.begin; at < reduced.end; at += crossing_.most_columns()) {
      for (std::int64_t row = kept.begin; row < kept.end;) {
        const Crossing::Box box{
            .first = row * length + at,
            .rows = std::min({crossing_.most_rows(), kept.end - row, height - row % height}),
            .columns = std::min(crossing_.most_columns(), reduced.end - at)};
        crossing_.each_run_in(box, [&](Range run) {
          if (length <= longest_short_row) return fold_whole_rows(run, kept.begin);
          each_tile(all_, run, tile_lanes,
                    [&](const Rows& rows, std::int64_t first) { add_tile(rows, first); });
          end_chunk(run.begin / length - kept.begin);
        });
        row += box.rows;
      }
      accumulator_.add_paired();
    }
  }

  /// Several to a tile, unless they can all be folded where they lie.
  void fold_short_rows(Range kept, int length) {
    if (const Register memory = narrow_rows(kept, length); memory.data != nullptr) {
      for (std::size_t part = 0; const StoredFolds& folds : code_.stored_folds)
        folds.across_rows(memory, length, static_cast<int>(kept.size()),
                          accumulator_.next()[part++].data);
      return;
    }
    fold_whole_rows({kept.begin * length, kept.end * length}, kept.begin);
  }

  /// `first_row` is that of the accumulator's first lane.
  void fold_whole_rows(Range elements, std::int64_t first_row) {
    const auto length = static_cast<int>(parameter(ParameterLayout::reduced_count));
    each_tile(
        all_, elements, tile_lanes / length * length, [&](const Rows& rows, std::int64_t first) {
          each_part(rows, first, [&](Folder& folder, Register values, const Positions& at) {
            folder.fold_rows(values, at, length, rows.count() / length, first / length - first_row);
          });
        });
  }

  /// Null unless they suit `StoredFolds::across_rows`.
  Register narrow_rows(Range kept, int length) {
    const OperandIo* input = forwarded_input();
    if (code_.stored_folds.empty() || code_.stored_folds.front().across_rows == nullptr ||
        input == nullptr || locates_ || length < StoredFolds::shortest_row)
      return {};
    return input->stored(
        {{all_, kept.begin * length, static_cast<int>(kept.size()) * length}, 0, 1});
  }

  void add_chunk(Range chunk) {
    while (const std::int64_t count = fold_in_place(chunk)) chunk.begin += count;
    add_tiles(chunk);
  }

  /// Takes the start of a chunk in one step, if it can. Returns how many elements.
  std::int64_t fold_in_place(Range chunk) {
    constexpr std::int64_t span = StoredFolds::span;
    if (locates_ && !(position_ && position_->counts_along(reduced_))) return 0;
    const int count =
        fold_as_stored(code_.stored_folds, forwarded_input(), reduced_, chunk, elements_);
    if (count == 0) return 0;
    const int lanes = count / StoredFolds::ways;
    if (locates_) {
      const std::int64_t first =
          chunk.begin +
          folders_.front().first_winner(elements_.front(), lanes) / block_lanes * span;
      add_tiles({first, first + span});
    } else {
      for (std::size_t part = 0; part < folders_.size(); ++part)
        folders_[part].add(elements_[part], {}, lanes);
    }
    return count;
  }

  void add_tiles(Range chunk) {
    const bool keeps_to_rows =
        reduced_.last_extent() >= tile_lanes / 4 && reduced_.extents.size() > 1;
    each_tile_of_rows(reduced_, chunk, keeps_to_rows ? reduced_.last_extent() : 0,
                      [&](const Rows& rows) { add_tile(rows, row_start_ + rows.first()); });
  }

  void add_tile(const Rows& rows, std::int64_t first) {
    each_part(rows, first, [&](Folder& folder, Register values, const Positions& at) {
      folder.add(values, at, rows.count());
    });
  }

  void end_chunk(std::int64_t row) {
    for (Folder& folder : folders_) folder.end_chunk(row);
  }

  /// Evaluates a tile, which starts at element `first` of all the axes. Then calls `visit(folder,
  /// values, positions)` for each part of the reduction, and for each element of a pack.
  template <class Visitor>
  void each_part(const Rows& rows, std::int64_t first, Visitor visit) {
    find_values(rows, first);
    for (std::size_t element = 0; element < values_.size(); element += accumulator_.next().size()) {
      for (std::size_t i = 0; i < folders_.size(); ++i)
        visit(folders_[i], values_[element + parts_[i].value], positions(parts_[i], rows));
    }
  }

  void find_values(const Rows& rows, std::int64_t first) {
    if (values_.size() == 1 && !has_panels_) {
      values_.front() = load_and_evaluate({rows, 0, 1}, first, elements_);
      return;
    }
    has_panels_ ? crossing_.feed(body_, inputs_, rows) : load(rows);
    std::ranges::copy(elements_, body_.outputs().begin());
    body_.evaluate(rows.count(), values_);
  }

  /// Of a tile that has been evaluated.
  [[nodiscard]] Positions positions(const ReductionCode::Part& part, const Rows& rows) const {
    if (!part.searches) return {};
    if (!position_) return {values_[part.value + 1].block<std::int64_t>(0)};
    if (position_->counts_along(reduced_))
      return {nullptr, position_->offset(rows), position_->stride(reduced_.last())};
    return {position_->load(rows).block<std::int64_t>(0)};
  }

  Accumulator accumulator_;
  std::span<const ReductionCode::Part> parts_;
  /// For each of those, or none.
  std::vector<Folder> folders_;
  std::vector<RowFolds> row_folds_;
  Crossing crossing_;
  bool locates_;
  bool has_panels_ = false;
  /// In packs.
  std::int64_t chunk_;
  /// Room for what the body gives, for each element of a pack in turn, and where that is.
  std::vector<Register> elements_;
  std::vector<Register> values_;
  std::int64_t row_start_ = 0;
};

}  // namespace

std::unique_ptr<Worker> make_reduce_worker(const KernelCode& code, const ReductionCode& reduction) {
  return std::make_unique<ReduceWorker>(code, reduction);
}

}  // namespace headroom::backend::cpu
