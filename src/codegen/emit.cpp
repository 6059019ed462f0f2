#include "codegen/emit.hpp"

#include <algorithm>
#include <functional>

#include <fmt/ranges.h>

#include "codegen/function_emitter.hpp"
#include "codegen/helpers.hpp"
#include "codegen/operand_emitter.hpp"
#include "codegen/spelling.hpp"
#include "ir/kernel.hpp"

namespace headroom::codegen {
namespace {

using ir::ParameterLayout;
using Coordinates = OperandEmitter::Coordinates;

Values joined(Values first, const Values& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

bool uses_float64(const ir::Function& function) {
  return std::ranges::count(function.inputs, float64) > 0 ||
         std::ranges::count(function.code, float64, &ir::Instruction::type) > 0;
}

/// Writes the two skeletons, map and reduce, around a kernel's stages.
class KernelEmitter {
 public:
  KernelEmitter(const ir::Kernel& kernel, const Dialect& dialect)
      : skeleton_(kernel.skeleton),
        dialect_(dialect),
        stages_(flatten(kernel)),
        operands_(out_, kernel) {}

  std::string emit() && {
    out_.verbatim(dialect_.prelude);
    if (uses_float64(stages_.body)) out_.verbatim(dialect_.float64_prelude);
    operands_.declare_types(dialect_);
    emit_helpers(out_, dialect_, stages_.body);
    emit_function(out_, dialect_, "body", stages_.body);
    if (const auto& reduction = stages_.reduction) {
      if (reduction->pair) emit_function(out_, dialect_, "pair", *reduction->pair);
      emit_function(out_, dialect_, "accumulate", reduction->accumulate);
      emit_function(out_, dialect_, "combine", reduction->combine);
      emit_function(out_, dialect_, "finish", reduction->finish);
    }
    out_.open("KERNEL({}) void {}({})", skeleton_.group_size, entry_point, operands_.signature());
    out_.line("const Count kept = {};", count_parameter(ParameterLayout::kept_count));
    stages_.reduction ? reduce(*stages_.reduction) : map();
    out_.close();
    return std::move(out_).text();
  }

 private:
  /// One pack of a batch: where it is, and what the body gave for each of its elements.
  struct Pack {
    Coordinates at;
    std::vector<Values> elements;
  };
  using Consumer = std::function<void(const std::vector<Pack>&)>;

  /// Each group takes the next `group_size * batch` packs.
  void map() {
    operands_.apply_offsets();
    const int per_group = skeleton_.group_size * skeleton_.batch;
    out_.line("const Count first = (Count)GROUP_ID * {}, step = {};", per_group,
              skeleton_.group_size);
    out_.line("const Count end = kept - first < {0} ? kept : first + {0};", per_group);
    out_.line("Count i = first + THREAD_ID;");
    walk({}, skeleton_.kept_rank, [&](const std::vector<Pack>& packs) {
      for (const Pack& pack : packs) operands_.store(pack.at, pack.elements);
    });
  }

  /// `step` threads share each output: each folds its part of one split, then they combine.
  void reduce(const ir::Reduction& reduction) {
    const std::vector<Dtype>& types = reduction.state_types();
    for (std::size_t i = 0; i < types.size(); ++i) {
      out_.line("SHARED {} shared{}[{}];", value_type(types[i]), i, skeleton_.group_size);
    }
    place_thread();
    operands_.apply_offsets();
    const Coordinates kept_at = operands_.unravel({}, skeleton_.kept_rank, "k");
    std::vector<Values> states(skeleton_.runs_along_kept ? skeleton_.pack : 1);
    for (Values& state : states) {
      for (std::size_t i = 0; i < types.size(); ++i) {
        state.push_back(operands_.fresh("state"));
        out_.line("{} {} = {};", value_type(types[i]), state[i],
                  literal(types[i], reduction.identity[i]));
      }
    }
    out_.open("if (k < kept)");
    walk(kept_at, skeleton_.reduced_rank,
         [&](const std::vector<Pack>& packs) { accumulate(reduction, packs, states); });
    out_.close();
    for (const Values& state : states) combine_in_group(state);
    out_.open("if (k < kept && rank == 0)");
    for (Values& state : states) state = call("finish", reduction.finish, state);
    operands_.store(kept_at, states);
    out_.close();
  }

  /// Gives the thread its output `k`, its `rank` among those that share it, and its range.
  /// Neighbouring threads differ on the running axis, so that their loads coalesce.
  void place_thread() {
    out_.line("const u32 bits = (u32)p.w[{}], step = 1u << bits, width = {}u >> bits;",
              ParameterLayout::sharing_bits, skeleton_.group_size);
    if (skeleton_.runs_along_kept) {
      out_.line("const u32 slot = THREAD_ID % width, rank = THREAD_ID / width, apart = width;");
    } else {
      out_.line("const u32 slot = THREAD_ID >> bits, rank = THREAD_ID & (step - 1), apart = 1;");
    }
    out_.line("const u32 groups = (u32)((kept + width - 1) / width), split = GROUP_ID / groups;");
    out_.line("const Count k = (Count)(GROUP_ID - split * groups) * width + slot;");
    out_.line("const Count reduced = {}, span = {}, first = split * span;",
              count_parameter(ParameterLayout::reduced_count),
              count_parameter(ParameterLayout::split_length));
    out_.line("const Count end = reduced - first < span ? reduced : first + span;");
    out_.line("Count i = first + rank;");
  }

  /// Runs the body from `i` to `end` by `step`: whole batches while they last, then single packs.
  void walk(const Coordinates& outer, std::size_t axes, const Consumer& consume) {
    if (skeleton_.batch > 1) walk_by(skeleton_.batch, outer, axes, consume);
    walk_by(1, outer, axes, consume);
  }

  void walk_by(int batch, const Coordinates& outer, std::size_t axes, const Consumer& consume) {
    out_.verbatim("#pragma unroll 1\n");
    out_.open("for (; i + {} * step < end; i += {} * step)", batch - 1, batch);
    // Every load comes first, so that all are in flight together.
    std::vector<Pack> packs(batch);
    for (int n = 0; n < batch; ++n) {
      packs[n].at = operands_.unravel(outer, axes, fmt::format("i + {} * step", n));
      packs[n].elements = operands_.load(packs[n].at);
    }
    for (Pack& pack : packs) {
      for (Values& element : pack.elements) element = call("body", stages_.body, element);
    }
    consume(packs);
    out_.close();
  }

  void accumulate(const ir::Reduction& reduction, const std::vector<Pack>& packs,
                  const std::vector<Values>& states) {
    std::vector<std::vector<Values>> shares(states.size());
    for (const Pack& pack : packs) {
      for (std::size_t lane = 0; lane < pack.elements.size(); ++lane) {
        shares[lane % states.size()].push_back(pack.elements[lane]);
      }
    }
    for (std::size_t lane = 0; lane < states.size(); ++lane) {
      std::vector<Values>& elements = shares[lane];
      for (std::size_t half = elements.size() / 2; reduction.pair && half > 0; half /= 2) {
        for (std::size_t i = 0; i < half; ++i) {
          elements[i] = call("pair", *reduction.pair, joined(elements[2 * i], elements[2 * i + 1]));
        }
        elements.resize(half);
      }
      for (const Values& element : elements) update("accumulate", states[lane], element);
    }
  }

  /// A tree through shared memory, which leaves the total with the thread of rank 0.
  void combine_in_group(const Values& state) {
    Values partner;
    out_.open("for (u32 gap = step >> 1; gap > 0; gap >>= 1)");
    for (std::size_t i = 0; i < state.size(); ++i) {
      out_.line("shared{}[THREAD_ID] = {};", i, state[i]);
      partner.push_back(fmt::format("shared{}[THREAD_ID + gap * apart]", i));
    }
    out_.line("BARRIER;");
    out_.open("if (rank < gap)");
    update("combine", state, partner);
    out_.close();
    out_.line("BARRIER;");
    out_.close();
  }

  Values call(std::string_view name, const ir::Function& function, Values arguments) {
    Values results;
    if (!function.checks.empty())
      arguments.insert(arguments.begin(),
                       fmt::format("failure, (u32)p.w[{}]", ParameterLayout::first_check));
    for (std::size_t i = 0; i < function.outputs.size(); ++i) {
      results.push_back(operands_.fresh("r"));
      out_.line("{} {};", value_type(function.output_type(i)), results[i]);
      arguments.push_back("&" + results[i]);
    }
    out_.line("{}({});", name, fmt::join(arguments, ", "));
    return results;
  }

  void update(std::string_view name, const Values& state, const Values& with) {
    out_.line("{}({}, &{});", name, fmt::join(joined(state, with), ", "), fmt::join(state, ", &"));
  }

  const ir::Skeleton& skeleton_;
  const Dialect& dialect_;
  ir::Stages stages_;
  Writer out_;
  OperandEmitter operands_;
};

}  // namespace

std::string emit(const ir::Kernel& kernel, const Dialect& dialect) {
  return KernelEmitter(kernel, dialect).emit();
}

}  // namespace headroom::codegen
