#include "backend/cpu/worker.hpp"

#include <utility>

#include "backend/cpu/shares.hpp"
#include "base/shape.hpp"
#include "ir/packing.hpp"

namespace headroom::backend::cpu {
namespace {

using ir::ParameterLayout;
using ir::Source;

/// The values that a lane gives for each output.
std::size_t stored_copies(const KernelCode& code) {
  if (code.strided_store) return code.strided_store->width;
  return code.reduction ? 1 : code.skeleton.pack;
}

}  // namespace

Worker::Worker(const KernelCode& code)
    : code_(code),
      body_(code.body, workspace_),
      stored_copies_(stored_copies(code)),
      targets_(code.outputs.size() * stored_copies_) {
  std::size_t staged = targets_.size();
  std::size_t index = 0;
  for (const ir::Operand& operand : code.inputs) {
    if (operand.source == Source::number) body_.inputs()[index] = workspace_.uniform();
    if (operand.is_strided()) staged += copies_in_pack(operand, code.skeleton.pack);
    index += copies_in_pack(operand, code.skeleton.pack);
  }
  if (code.interleaves()) interleaved_.resize(stored_copies_);
  // The output takes the last.
  staging_ = workspace_.tiles(staged - interleaved_.size());
  for (Lanes& lanes : interleaved_) staging_.push_back(lanes.as_register());
  inputs_.reserve(code.inputs.size());
  outputs_.reserve(code.outputs.size());
  if (code.tracked_body) own_tracker_.emplace(*code.tracked_body, workspace_);
}

void Worker::take_part(const Dispatch& dispatch, os::ThreadPool::Tasks& groups,
                       LocalMemory& locals) {
  dispatch_ = dispatch;
  locals_ = &locals;
  const ir::Skeleton& skeleton = code_.skeleton;
  const auto extents = dispatch.parameters.subspan(ParameterLayout::extents, skeleton.rank());
  kept_ = {0, extents.first(skeleton.kept_rank)};
  reduced_ = {skeleton.kept_rank, extents.subspan(skeleton.kept_rank)};
  all_ = {0, extents};
  bind_operands();
  restart(body_);
  tracker_ = bind(own_tracker_);
  if (code_.reduction && !skeleton.writes_states) {
    for (OperandIo& output : outputs_) spare_the_cache(output);
  }
  prepare();

  run_groups(groups);
  if (std::ranges::any_of(outputs_, &OperandIo::bypasses_cache)) routines().flush_writes();
}

void Worker::run_groups(os::ThreadPool::Tasks& groups) {
  groups.each([&](std::int64_t group) { run(group); });
}

void Worker::bind_operands() {
  auto buffer = dispatch_.buffers.begin();
  const auto next_buffer = [&] { return (*buffer++)->host_pages(); };
  std::span<const Register> unused = staging_;
  const auto take_staging = [&](std::size_t count) {
    return std::exchange(unused, unused.subspan(count)).first(count);
  };
  const std::uint64_t* parameters = dispatch_.parameters.data();
  const std::uint64_t* extents = parameters + ParameterLayout::extents;

  const std::optional<StridedStore>& store = code_.strided_store;
  inputs_.clear();
  for (std::size_t i = 0, index = 0; i < code_.inputs.size(); ++i) {
    const ir::Operand& operand = code_.inputs[i];
    const std::uint64_t* words = parameters + code_.layout.inputs[i];
    const std::span memory = operand.has_buffer() ? next_buffer() : std::span<std::byte>{};
    const int copies = copies_in_pack(operand, code_.skeleton.pack);
    if (operand.source == Source::number) {
      fill(body_.inputs()[index].data, block_lanes, operand.type, *words);
    } else if (operand.source == Source::buffer) {
      body_.inputs()[index] = {memory.data()};
    } else if (operand.is_strided()) {
      const std::span staging = take_staging(copies);
      std::ranges::copy(staging, &body_.inputs()[index]);
      OperandIo io(operand, code_.skeleton, extents, words, memory.data(), staging);
      if (!memory.empty()) limit_overrun(io, memory);
      if (i == code_.position) position_ = io;
      if (!code_.is_unread[i]) inputs_.push_back({index, io});
    }
    index += copies;
  }

  outputs_.clear();
  for (std::size_t i = 0; i < code_.outputs.size(); ++i) {
    const std::span staging = take_staging(stored_copies_);
    for (std::size_t element = 0; element < staging.size(); ++element)
      targets_[element * code_.outputs.size() + i] = staging[element];
    std::byte* memory = store ? body_.inputs()[store->buffer].data : next_buffer().data();
    outputs_.emplace_back(code_.outputs[i], code_.skeleton, extents,
                          parameters + code_.layout.outputs[i], memory, staging);
    if (code_.interleaves()) outputs_.back().interleave();
  }

  if (buffer == dispatch_.buffers.end()) return;
  failure_ = reinterpret_cast<ir::FailureRecord*>(next_buffer().data()) +
             parameter(ParameterLayout::failure_record);
}

Tracker* Worker::bind(std::optional<Tracker>& tracker) {
  if (!tracker || !tracker->bind(dispatch_, code_.skeleton, code_.inputs, code_.layout))
    return nullptr;
  tracker->each_machine([&](Machine& machine) {
    std::ranges::copy(body_.inputs(), machine.inputs().begin());
    restart(machine);
  });
  return &*tracker;
}

/// Folds and scans overrun whatever they use in place, so they stage a buffer that they also write.
void Worker::limit_overrun(OperandIo& input, std::span<const std::byte> memory) const {
  if (code_.skeleton.reduced_rank == 0) return;
  const auto written =
      dispatch_.buffers.subspan(std::ranges::count_if(code_.inputs, &ir::Operand::has_buffer));
  const bool is_written = std::ranges::any_of(
      written, [&](const Buffer* buffer) { return buffer->host_pages().data() == memory.data(); });
  input.allow_overrun(memory.data() + (is_written ? 0 : memory.size()));
}

void Worker::spare_the_cache(OperandIo& output) const {
  // What has just been read is in the cache anyway.
  const auto is_same = [&](const Input& input) { return input.io.shares_buffer(output); };
  if (std::ranges::none_of(inputs_, is_same)) output.spare_the_cache();
}

void Worker::restart(Machine& machine) const {
  machine.restart(*locals_);
  machine.report_to(failure_, static_cast<std::uint32_t>(parameter(ParameterLayout::first_check)));
}

Worker::Share Worker::share_of(std::int64_t group) const {
  const std::int64_t kept = parameter(ParameterLayout::kept_count);
  const std::int64_t runs = dispatch_.groups / parameter(ParameterLayout::splits);
  const std::int64_t unit =
      kept_granule(code_.skeleton, row_of_columns(), parameter(ParameterLayout::reduced_count));
  const std::int64_t run_length = ceil_div(ceil_div(kept, runs), unit) * unit;
  const std::int64_t first = group % runs * run_length;
  const std::int64_t split = group / runs;
  const std::int64_t length = parameter(ParameterLayout::split_length);
  return {
      {first, std::min(kept, first + run_length)},
      {split * length, std::min((split + 1) * length, parameter(ParameterLayout::reduced_count))},
      split};
}

bool Worker::samples_an_input() {
  return code_.reduction && code_.reduction->summariser != nullptr && forwarded_input() != nullptr;
}

void Worker::fetch_rows_ahead(int columns, int depth, Range reduced) {
  // A few rows are as many streams, which go on into the next tile of columns.
  if (reduced.size() <= 8) return;
  const int stacks = samples_an_input() ? most_summarised : 2;
  const int rows = std::max(stacks, 2 * tile_lanes / (columns * depth)) * depth;
  for (Input& input : inputs_) input.io.fetch_ahead(rows * input.io.stride(reduced_.last()));
  for (OperandIo& output : outputs_) output.fetch_ahead(rows * output.stride(reduced_.last()));
}

void Worker::move_inputs(const Rows& outer) {
  for (Input& input : inputs_) input.io.shift(outer);
  if (position_) position_->shift(outer);
}

void Worker::load(const Stack& stack, Machine& machine) {
  for (const Input& input : inputs_) machine.inputs()[input.index] = input.io.load(stack);
}

void Worker::load(const Rows& rows) {
  for (const Input& input : inputs_) body_.inputs()[input.index] = input.io.load(rows);
}

void Worker::compute(int count, std::span<const Register> results) {
  std::ranges::copy(results, body_.outputs().begin());
  body_.run(count);
}

Register Worker::evaluate(int count, std::span<const Register> results) {
  std::ranges::copy(results, body_.outputs().begin());
  return body_.evaluate(count);
}

Register Worker::load_and_evaluate(const Stack& tile, std::optional<std::int64_t> first,
                                   std::span<const Register> results) {
  if (tracker_ == nullptr || !first || !tracker_->pays()) {
    load(tile);
    return evaluate(tile.count(), results);
  }
  Machine& body = tracker_->load({*first, *first + tile.count()}, inputs_,
                                 [&](const OperandIo& io) { return io.load(tile); });
  std::ranges::copy(results, body.outputs().begin());
  // Even if it only copies, since a fold may overrun its lanes and a table has no room for that.
  body.run(tile.count());
  return results.front();
}

void Worker::accumulate_tile(Accumulator& accumulator, const Stack& tile,
                             std::optional<std::int64_t> first) {
  const std::span results = accumulator.next();
  if (OperandIo* input = forwarded_input(); input != nullptr && results.size() == 1)
    input->stage_in(results);
  const Register values = load_and_evaluate(tile, first, results);
  if (values.data == results.front().data) return accumulator.add(tile.count());
  accumulator.add_lasting(values, tile.count());
}

OperandIo* Worker::forwarded_input(const Bytecode& by) {
  const auto found = std::ranges::find_if(
      inputs_, [&](const Input& input) { return input.index == by.forwarded; });
  return found == inputs_.end() ? nullptr : &found->io;
}

int Worker::fold_as_stored(std::span<const StoredFolds> folds, const OperandIo* input,
                           AxisRange axes, Range chunk, std::span<const Register> lanes) {
  if (folds.empty() || input == nullptr || chunk.size() < 2 * tile_lanes) return 0;
  const auto count = static_cast<int>(std::min<std::int64_t>(
      StoredFolds::ways * tile_lanes, chunk.size() - chunk.size() % StoredFolds::span));
  const Register memory = input->stored({{axes, chunk.begin, count}, 0, 1});
  if (memory.data == nullptr) return 0;
  for (std::size_t part = 0; part < folds.size(); ++part)
    folds[part].along(memory, count / StoredFolds::ways, lanes[part].data);
  return count;
}

std::span<const Register> Worker::targets(const Rows& rows) {
  for (std::size_t i = 0; i < outputs_.size(); ++i) targets_[i] = outputs_[i].target(rows);
  return targets_;
}

void Worker::store_results(Machine& machine, const Rows& rows) {
  if (machine.outputs().size() == 1) return outputs_.front().store_from(machine, {rows, 0, 1});
  std::ranges::copy(targets(rows), machine.outputs().begin());
  machine.run(rows.count());
  store(rows);
}

void Worker::store(const Rows& rows) const {
  for (const OperandIo& output : outputs_) output.store(rows);
}

}  // namespace headroom::backend::cpu
