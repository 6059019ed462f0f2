#include "backend/cpu/program.hpp"

#include <atomic>
#include <functional>

namespace headroom::backend::cpu {
namespace {

std::unique_ptr<Worker> make_worker(const KernelCode& code) {
  if (!code.row_stages.empty())
    return code.skeleton.holds_columns ? make_column_map_worker(code) : make_row_worker(code);
  if (code.reduction && code.skeleton.runs_along_kept)
    return make_column_worker(code, *code.reduction);
  if (code.reduction) return make_reduce_worker(code, *code.reduction);
  if (code.scan) return make_scan_worker(code, *code.scan);
  if (code.sieve) return make_sift_worker(code, *code.sieve);
  if (code.skeleton.form == ir::Form::count) return make_count_worker(code);
  if (code.skeleton.form == ir::Form::row_sort) return make_row_sort_worker(code);
  return code.skeleton.form == ir::Form::map ? make_map_worker(code) : make_partition_worker(code);
}

}  // namespace

void TiledProgram::run(const Dispatch& dispatch, os::ThreadPool& pool) const {
  pool.run(dispatch.groups, [&](os::ThreadPool::Tasks& groups) {
    LocalMemory locals;
    make_worker(code_)->take_part(dispatch, groups, locals);
  });
}

void Crew::hire(std::int64_t threads) {
  while (std::ssize(workers_) < threads) workers_.push_back(make_worker(program_.code_));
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
