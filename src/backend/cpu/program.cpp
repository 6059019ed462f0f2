#include "backend/cpu/program.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <functional>

#include "backend/cpu/machine.hpp"
#include "backend/cpu/operand_io.hpp"
#include "base/shape.hpp"
#include "ir/packing.hpp"

namespace headroom::backend::cpu {

using ir::ParameterLayout;
using ir::Source;

/// One thread's share of a launch.
class TiledProgram::Worker {
 public:
  explicit Worker(const TiledProgram& program)
      : program_(program), body_(program.body_, workspace_) {
    const int pack = program.skeleton_.pack;
    if (program.reduction_) accumulator_.emplace(*program.reduction_, workspace_);
    if (program.reduction_ && pack > 1) pack_ = workspace_.tiles(body_.outputs().size());
    targets_.resize(program.outputs_.size() * (accumulator_ ? 1 : pack));
    std::size_t staged = targets_.size();
    std::size_t index = 0;
    for (const ir::Operand& operand : program.inputs_) {
      if (operand.source == Source::number) body_.inputs()[index] = workspace_.uniform();
      if (operand.is_strided()) staged += copies_in_pack(operand, pack);
      index += copies_in_pack(operand, pack);
    }
    staging_ = workspace_.tiles(staged);
    inputs_.reserve(staged - targets_.size());
    outputs_.reserve(targets_.size());
  }

  void take_part(const Dispatch& dispatch, os::ThreadPool::Tasks& groups, LocalMemory& locals) {
    dispatch_ = dispatch;
    body_.restart(locals);
    const ir::Skeleton& skeleton = program_.skeleton_;
    const auto extents = dispatch.parameters.subspan(ParameterLayout::extents, skeleton.rank());
    kept_ = {0, extents.first(skeleton.kept_rank)};
    reduced_ = {skeleton.kept_rank, extents.subspan(skeleton.kept_rank)};
    bind_operands();
    while (const std::optional<std::int64_t> group = groups.next()) run(*group);
  }

 private:
  struct Input {
    std::size_t index;
    OperandIo io;
  };

  /// A group is one split of a run of kept elements.
  void run(std::int64_t group) {
    const std::int64_t kept = parameter(ParameterLayout::kept_count);
    const std::int64_t runs = dispatch_.groups / parameter(ParameterLayout::splits);
    const std::int64_t unit = program_.skeleton_.runs_along_kept ? tile_lanes : 1;
    const std::int64_t run_length = ceil_div(ceil_div(kept, runs), unit) * unit;
    const std::int64_t end = std::min(kept, (group % runs + 1) * run_length);
    for (std::int64_t first = group % runs * run_length; first < end; first += unit) {
      const Rows rows(kept_, first, static_cast<int>(std::min(unit, end - first)));
      accumulator_ ? reduce(*accumulator_, rows, group / runs) : map(rows);
    }
  }

  void bind_operands() {
    inputs_.clear();
    outputs_.clear();
    auto staging = staging_.begin();
    auto buffer = dispatch_.buffers.begin();
    const auto next_buffer = [&] { return static_cast<HostBuffer*>(*buffer++)->pages.data(); };
    const ir::Skeleton& skeleton = program_.skeleton_;
    std::size_t index = 0;
    for (std::size_t i = 0; i < program_.inputs_.size(); ++i) {
      const ir::Operand& operand = program_.inputs_[i];
      const std::uint64_t* words = dispatch_.parameters.data() + program_.layout_.inputs[i];
      std::byte* memory = operand.has_buffer() ? next_buffer() : nullptr;
      for (int copy = 0; copy < copies_in_pack(operand, skeleton.pack); ++copy, ++index) {
        if (operand.source == Source::number) {
          fill(body_.inputs()[index].data, block_lanes, operand.type, *words);
        } else if (operand.source == Source::buffer) {
          body_.inputs()[index] = {memory};
        } else {
          inputs_.push_back({index, {operand, skeleton, copy, words, memory, *staging++}});
        }
      }
    }
    for (int element = 0; element < (accumulator_ ? 1 : skeleton.pack); ++element) {
      for (std::size_t i = 0; i < program_.outputs_.size(); ++i) {
        outputs_.emplace_back(program_.outputs_[i], skeleton, element,
                              &dispatch_.parameters[program_.layout_.outputs[i]],
                              static_cast<HostBuffer*>(buffer[i])->pages.data(), *staging++);
      }
    }
    buffer += std::ssize(program_.outputs_);
    if (buffer == dispatch_.buffers.end()) return;
    body_.report_to(reinterpret_cast<ir::FailureRecord*>(next_buffer()) +
                        parameter(ParameterLayout::failure_record),
                    static_cast<std::uint32_t>(parameter(ParameterLayout::first_check)));
  }

  void map(const Rows& rows) {
    write(rows, [&] { compute(rows, targets_); });
  }

  void reduce(Accumulator& accumulator, const Rows& kept, std::int64_t split) {
    const std::int64_t length = parameter(ParameterLayout::split_length);
    const std::int64_t begin = split * length;
    const std::int64_t end = std::min(begin + length, parameter(ParameterLayout::reduced_count));
    if (program_.skeleton_.runs_along_kept) {
      // Each lane is an output.
      accumulator.reset(kept.count());
      for (std::int64_t at = begin; at < end; ++at) {
        move_inputs(Rows(reduced_, at, 1));
        compute(kept, accumulator.next());
        accumulator.add(kept.count());
      }
    } else {
      // The lanes share one output. Short rows take fewer, since all must be combined at the end.
      const std::int64_t width = std::min(end - begin, lanes_for(end - begin));
      move_inputs(kept);
      accumulator.reset(static_cast<int>(width));
      for (std::int64_t at = begin; at < end; at += width) {
        const Rows rows(reduced_, at, static_cast<int>(std::min(width, end - at)));
        fold(accumulator, rows);
      }
      accumulator.combine_lanes();
    }
    for (OperandIo& output : outputs_)
      output.shift(split * parameter(ParameterLayout::split_stride));
    write(kept, [&] { accumulator.finish(kept.count(), targets_); });
  }

  void fold(Accumulator& accumulator, const Rows& rows) {
    compute(rows, pack_.empty() ? accumulator.next() : pack_);
    if (pack_.empty()) accumulator.add_to_any_lanes(rows.count());
    for (auto element = pack_.begin(); element != pack_.end();) {
      element = std::swap_ranges(accumulator.next().begin(), accumulator.next().end(), element);
      accumulator.add_to_any_lanes(rows.count());
    }
  }

  static std::int64_t lanes_for(std::int64_t row_length) {
    const auto eighth = std::bit_floor(static_cast<std::uint64_t>(row_length / 8));
    return std::clamp<std::int64_t>(static_cast<std::int64_t>(eighth), tile_lanes / 8, tile_lanes);
  }

  void move_inputs(const Rows& outer) {
    for (Input& input : inputs_) input.io.shift(outer);
  }

  void compute(const Rows& rows, std::span<const Register> results) {
    for (Input& input : inputs_) body_.inputs()[input.index] = input.io.load(rows);
    std::ranges::copy(results, body_.outputs().begin());
    body_.run(rows.count());
  }

  /// Stores what `produce` leaves in `targets_`.
  template <class Produce>
  void write(const Rows& rows, Produce produce) {
    for (std::size_t i = 0; i < outputs_.size(); ++i) targets_[i] = outputs_[i].target(rows);
    produce();
    for (std::size_t i = 0; i < outputs_.size(); ++i) outputs_[i].store(rows, targets_[i]);
  }

  [[nodiscard]] std::int64_t parameter(std::size_t place) const {
    return static_cast<std::int64_t>(dispatch_.parameters[place]);
  }

  const TiledProgram& program_;
  Dispatch dispatch_;
  Workspace workspace_;
  Machine body_;
  std::optional<Accumulator> accumulator_;
  AxisRange kept_;
  AxisRange reduced_;
  std::vector<Register> staging_;
  std::vector<Input> inputs_;
  std::vector<OperandIo> outputs_;
  std::vector<Register> targets_;
  /// What the body gives for each element of a pack, on its way to the accumulator.
  std::vector<Register> pack_;
};

TiledProgram::TiledProgram(const ir::Kernel& kernel)
    : skeleton_(kernel.skeleton),
      inputs_(kernel.inputs),
      outputs_(kernel.outputs),
      layout_(kernel) {
  const ir::Stages stages = flatten(kernel);
  std::vector<bool> uniform;
  for (const ir::Operand& input : inputs_) {
    uniform.insert(uniform.end(), copies_in_pack(input, skeleton_.pack),
                   input.source == Source::number);
  }
  body_ = assemble(skeleton_.pack > 1 ? packed(stages.body, kernel) : stages.body, uniform);
  if (stages.reduction) reduction_.emplace(*stages.reduction);
}

void TiledProgram::run(const Dispatch& dispatch, os::ThreadPool& pool) const {
  pool.run(dispatch.groups, [&](os::ThreadPool::Tasks& groups) {
    LocalMemory locals;
    Worker(*this).take_part(dispatch, groups, locals);
  });
}

Crew::Crew(const TiledProgram& program) : program_(program) {}

Crew::~Crew() = default;

void Crew::hire(std::int64_t threads) {
  while (std::ssize(workers_) < threads)
    workers_.push_back(std::make_unique<TiledProgram::Worker>(program_));
}

void Crew::run(const Dispatch& dispatch, os::ThreadPool& pool, std::span<LocalMemory> locals) {
  std::atomic<std::size_t> at_work = 0;
  const auto work = [&](os::ThreadPool::Tasks& groups) {
    // There are workers for as many threads as can have a group each.
    if (const std::size_t place = at_work++; place < workers_.size())
      workers_[place]->take_part(dispatch, groups, locals[place]);
  };
  pool.run(dispatch.groups, std::cref(work));
}

}  // namespace headroom::backend::cpu
