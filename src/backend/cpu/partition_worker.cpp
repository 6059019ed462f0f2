#include "backend/cpu/partitioner.hpp"
#include "backend/cpu/worker.hpp"

namespace headroom::backend::cpu {
namespace {

using ir::ParameterLayout;

class PartitionWorker final : public Worker {
 public:
  explicit PartitionWorker(const KernelCode& code)
      : Worker(code), values_(workspace_.tiles(body_.outputs().size())) {}

 private:
  void run(std::int64_t group) override {
    // The outputs are the last buffers, and a partition's offsets come just before them.
    const std::size_t first_output = dispatch_.buffers.size() - outputs_.size();
    const auto buffer = [&](std::size_t i) { return dispatch_.buffers[i]->host_pages().data(); };
    const bool moves = code_.skeleton.form == ir::Form::partition;
    const std::int64_t spans = parameter(ParameterLayout::splits);
    const std::int64_t row = group / spans;
    Partitioner partitioner(row, group % spans, spans);
    if (moves) partitioner.start_from(buffer(first_output - 1), code_.inputs.back().type);
    const std::int64_t length = parameter(ParameterLayout::split_length);
    const std::int64_t row_length = parameter(ParameterLayout::row_length);
    const std::int64_t first = row * row_length + group % spans * length;
    const std::int64_t end = std::min(first + length, (row + 1) * row_length);
    each_tile(kept_, {first, end}, tile_lanes, [&](const Rows& rows, std::int64_t) {
      load(rows);
      compute(rows.count(), values_);
      partitioner.place(values_.front(), rows.count());
      for (std::size_t i = 0; moves && i < outputs_.size(); ++i)
        partitioner.move(values_[i + 1], rows.count(), code_.outputs[i].type,
                         buffer(first_output + i));
    });
    if (!moves) partitioner.write_tally(reinterpret_cast<std::uint32_t*>(buffer(first_output)));
  }

  /// The bucket, then what is to be moved.
  std::vector<Register> values_;
};

}  // namespace

std::unique_ptr<Worker> make_partition_worker(const KernelCode& code) {
  return std::make_unique<PartitionWorker>(code);
}

}  // namespace headroom::backend::cpu
