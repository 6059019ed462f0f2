#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <span>

#include "backend/cpu/worker.hpp"

namespace headroom::backend::cpu {
namespace {

class CountWorker final : public Worker {
 public:
  explicit CountWorker(const KernelCode& code)
      : Worker(code), bins_(workspace_.tiles(body_.outputs().size())) {}

 private:
  void run(std::int64_t group) override {
    each_tile(kept_, share_of(group).kept, tile_lanes, [&](const Rows& rows, std::int64_t) {
      load(rows);
      compute(rows.count(), bins_);
      for (const Register& bins : bins_) count(bins.block<std::uint32_t>(0), rows.count());
    });
    add_to_totals();
  }

  void count(const std::uint32_t* bins, int lanes) {
    // A lane that has failed a check holds anything.
    static_assert(std::has_single_bit(ir::no_bin + 1));
    const auto count_lane = [&](int lane, int copy) { ++counts_[bins[lane] & ir::no_bin][copy]; };
#pragma GCC unroll 4
    for (int lane = 0; lane + 1 < lanes; lane += 2) {
      count_lane(lane, 0);
      count_lane(lane + 1, 1);
    }
    if (lanes % 2 != 0) count_lane(lanes - 1, 0);
  }

  void add_to_totals() {
    const auto last = std::ranges::count_if(code_.inputs, &ir::Operand::has_buffer) - 1;
    const std::span pages = dispatch_.buffers[last]->host_pages();
    auto* totals = reinterpret_cast<std::int64_t*>(pages.data());
    // Lanes that failed a check may have been counted in bins that the result does not have.
    const std::size_t bins = std::min<std::size_t>(ir::no_bin, pages.size() / sizeof *totals);
    for (std::size_t bin = 0; bin < bins; ++bin) {
      if (const std::uint32_t count = counts_[bin][0] + counts_[bin][1]; count > 0)
        std::atomic_ref(totals[bin]).fetch_add(count, std::memory_order_relaxed);
    }
    counts_ = {};
  }

  /// For each element of a pack.
  std::vector<Register> bins_;
  /// Two for each bin, so that an increment seldom waits for the one before.
  std::array<std::array<std::uint32_t, 2>, ir::no_bin + 1> counts_{};
};

}  // namespace

std::unique_ptr<Worker> make_count_worker(const KernelCode& code) {
  return std::make_unique<CountWorker>(code);
}

}  // namespace headroom::backend::cpu
