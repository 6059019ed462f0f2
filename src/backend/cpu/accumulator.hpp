#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "backend/cpu/folds.hpp"
#include "backend/cpu/machine.hpp"
#include "backend/cpu/routines.hpp"
#include "backend/cpu/sample.hpp"
#include "backend/cpu/searches.hpp"
#include "ir/kernel.hpp"
#include "ir/reduction.hpp"

namespace headroom::backend::cpu {

struct ReductionCode {
  /// One of the reductions that run side by side, and its routines.
  struct Part {
    /// The place of its value among those of an element. A search's position comes next.
    std::size_t value;
    /// That of its total among those of a state.
    std::size_t total;
    Dtype type;
    Pairing pairing;
    Folds folds;
    std::optional<Searches> searches;
  };

  /// `joined` is what the reduction is made of, if that is several.
  ReductionCode(const ir::Reduction& reduction, ir::Form form,
                std::span<const ir::Reduction* const> joined = {}, Summariser summarise = nullptr);

  std::vector<Word> identity;
  std::optional<Bytecode> pair;
  /// None unless there are routines for the pairing of each.
  std::vector<Part> parts;
  /// If there is one part, and its element is also a position, which goes with the first value to
  /// win.
  std::optional<Searches> searches;
  /// A state of one element has lost nothing, so it needs no careful step if it has that type.
  bool skips_first_step = false;
  /// If it has one, the body gives the reduction's input, and not its element.
  Summariser summariser;
  Bytecode accumulate;
  Bytecode combine;
  Bytecode finish;
  /// For a row map: element -> result, for a reduction of that element alone.
  std::optional<Bytecode> finish_lone;
};

/// For each part. None unless the body only passes an input on, to parts that have such routines.
std::vector<StoredFolds> stored_folds_for(const ReductionCode& reduction, const Bytecode& body);

/// Folds tiles of elements into a tile of states, lane by lane.
class Accumulator {
 public:
  Accumulator(const ReductionCode& code, Workspace& workspace);

  /// Starts again, with `count` lanes in use.
  void reset(int count);

  /// Where the body's next tile is to be computed, or swapped in.
  [[nodiscard]] std::span<Register> next() { return samples_.empty() ? next_ : room_; }
  /// Takes that tile.
  void add(int count);
  /// Takes a tile of single values from memory, which must stay as it is until the next `finish`.
  void add_lasting(Register elements, int count);
  /// Takes the next tile, whose elements have been paired enough already.
  void add_paired() { take(next_); }

  /// Combines all the lanes into the first `count`: each with those a multiple of that further on.
  void combine_lanes(int count);
  /// Readies the machine that gives the results.
  Machine& finisher();
  void finish(int count, std::span<const Register> results);
  /// A row map's short cut for `reset`, `add_paired` and `finish`.
  void finish_lone(int count, std::span<const Register> results);

 private:
  using Tile = std::vector<Register>;

  void add_elements(int count);
  void add_to_sample(Register inputs, int count);
  /// Takes the tiles that wait there, if any do.
  void summarise(Sample& sample);
  /// An empty state is filled only once something reads it.
  void fill_if_empty();
  /// Pairs elements with those that wait at the first level, and so on up.
  void carry(std::span<const Register> elements);
  void flush();
  /// Accumulates a whole tile, and may leave other registers in its place.
  void take(Tile& elements);
  /// Updates the state's first `count` lanes, and only those.
  void update(Machine& machine, std::span<const Register> with, int count);

  const ReductionCode& code_;
  std::optional<Machine> pair_;
  Machine accumulate_;
  Machine combine_;
  Machine finish_;
  std::optional<Machine> finish_lone_;
  /// If the code has a summariser: one for whole tiles and one for ragged ones, which often come in
  /// turns. The body's next tile then has a room of its own.
  std::vector<Sample> samples_;
  Tile room_;
  Tile state_;
  Tile updated_;
  Tile upper_half_;
  Tile next_;
  /// Within the state, for each part.
  Tile totals_;
  /// A binary counter: where bit `n` of `waiting_` is set, level `n` holds 2^n tiles, paired.
  std::vector<Tile> levels_;
  /// Where the first level's tile is: in that level's registers, or in memory.
  Tile single_;
  unsigned waiting_ = 0;
  bool is_empty_ = true;
  int width_ = 0;
};

}  // namespace headroom::backend::cpu
