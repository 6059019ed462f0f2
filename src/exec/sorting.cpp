#include "exec/sorting.hpp"

#include "exec/lowered.hpp"
#include "exec/recorder.hpp"
#include "exec/run.hpp"
#include "schedule/geometry.hpp"

namespace headroom::exec {
namespace {

using ir::Source;
using runtime::StorageRef;

ir::Link add_input(Job& job, ir::Operand operand, const StorageRef& array, Word number = 0) {
  const auto slot = static_cast<std::uint16_t>(job.arrays.size());
  job.fused.kernel.inputs.push_back(operand);
  job.fused.arguments.push_back({slot, {0, {1}}, number, job.fused.space.shape.front()});
  job.arrays.push_back(array);
  return {ir::Link::input, slot};
}

StorageRef add_output(Job& job, Dtype type, std::uint64_t bytes) {
  job.fused.kernel.outputs.push_back({Source::memory, type});
  job.fused.outputs.push_back({.view = {}, .segment_elements = job.fused.space.shape.front()});
  return job.arrays.emplace_back(std::make_shared<runtime::Storage>(job.device, bytes));
}

/// A job whose first input is the keys.
Job start(ir::Form form, std::string_view operation, const Column& keys, std::int64_t row_length) {
  Job job{keys.storage->device(), operation, "a pass of a sort", {}, {}};
  job.fused.space.shape = keys.storage->bytes() / itemsize(keys.type);
  job.fused.kernel.skeleton.form = form;
  job.fused.row_length = row_length;
  add_input(job, {Source::memory, keys.type}, keys.storage);
  return job;
}

constexpr ir::Link own_key{ir::Link::input, 0};

/// One whose first result is their bucket.
Job start(ir::Form form, const Buckets& buckets, const Column& keys) {
  Job job = start(form, buckets.operation, keys, buckets.row_length);
  job.fused.most_spans = buckets.most_spans;
  ir::Call call{buckets.function, {own_key}};
  for (const Word number : buckets.numbers) {
    const Dtype type = buckets.function->inputs[call.arguments.size()];
    call.arguments.push_back(add_input(job, {Source::number, type}, nullptr, number));
  }
  job.fused.kernel.calls.push_back(std::move(call));
  job.fused.kernel.results.push_back({0, 0});
  return job;
}

void run(const Job& job) {
  if (Recorder* recorder = Recorder::current()) return recorder->add(job);
  run_whole(job, Lowered(job).step());
}

}  // namespace

Column sorted_rows(std::string_view operation, const Column& keys, std::int64_t row_length) {
  Job job = start(ir::Form::row_sort, operation, keys, row_length);
  job.fused.kernel.results.push_back(own_key);
  Column sorted{add_output(job, keys.type, keys.storage->bytes()), keys.type};
  run(job);
  return sorted;
}

StorageRef tally(const Buckets& buckets, const Column& keys) {
  Job job = start(ir::Form::tally, buckets, keys);
  const std::int64_t spans = schedule::sort_geometry(job.fused, job.device.capacity()).groups;
  StorageRef counts = add_output(job, uint32, ir::bucket_count * spans * itemsize(uint32));
  run(job);
  return counts;
}

std::vector<Column> partition(const Buckets& buckets, std::span<const Column> columns,
                              const Column& ends) {
  Job job = start(ir::Form::partition, buckets, columns.front());
  std::vector<ir::Link>& results = job.fused.kernel.results;
  results.push_back(own_key);
  for (const Column& column : columns.subspan(1))
    results.push_back(add_input(job, {Source::memory, column.type}, column.storage));
  add_input(job, {Source::buffer, ends.type}, ends.storage);

  std::vector<Column> ordered;
  for (const Column& column : columns)
    ordered.push_back({add_output(job, column.type, column.storage->bytes()), column.type});
  run(job);
  return ordered;
}

}  // namespace headroom::exec
