#include "array/scan_in_slabs.hpp"

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include <headroom/math.hpp>
#include <headroom/operators.hpp>
#include <headroom/views.hpp>

#include "array/access.hpp"
#include "array/patchwork.hpp"
#include "base/dtype.hpp"
#include "exec/eviction.hpp"
#include "exec/spill.hpp"

namespace headroom {
namespace {

/// The totals before a slab. A float sum keeps what it has lost to rounding.
struct Carry {
  Array total;
  std::optional<Array> lost;
};

/// Slabs are best read in order. After a jump back, a row is scanned again from its start.
class SlabScanner {
 public:
  SlabScanner(trace::Fold fold, Array x, std::size_t axis, std::vector<Box> slabs,
              std::size_t carries_kept, std::function<Array(const Array&)> scan)
      : multiplies_(fold == trace::Fold::prod),
        x_(std::move(x)),
        axis_(axis),
        slabs_(std::move(slabs)),
        carries_kept_(carries_kept),
        scan_(std::move(scan)) {}

  Array totals_of(std::size_t wanted) {
    std::size_t slab = wanted;
    std::optional<Carry> carry;
    while (slabs_[slab].start[axis_] > 0 && !(carry = recall(slab))) --slab;
    for (;; ++slab) {
      const Array own = scan_(slabs_[slab].of(x_));
      eval(own);
      Array totals = carry ? continued(*carry, own) : own;
      if (slabs_[slab].stop[axis_] < x_.shape()[axis_]) {
        make_room_for(slab + 1);
        carry = carry_after(carry, last_of(own));
        remember(slab + 1, *carry);
      }
      if (slab == wanted) return totals;
    }
  }

 private:
  [[nodiscard]] Array continued(const Carry& carry, const Array& own) const {
    if (multiplies_) return carry.total * own;
    return carry.total + (carry.lost ? *carry.lost + own : own);
  }

  /// Its total is the slab's last, to the bit, so sums never step back between slabs.
  [[nodiscard]] Carry carry_after(const std::optional<Carry>& before, const Array& last) const {
    Carry after{before ? continued(*before, last) : copy_of(last), {}};
    eval(after.total);
    if (!before || multiplies_ || !is_float(last.dtype())) return after;
    const Array term = before->lost ? *before->lost + last : last;
    const Array taken = after.total - before->total;
    const Array lost = (before->total - (after.total - taken)) + (term - taken);
    // Only -0 changes no sum.
    eval(after.lost.emplace(where(isfinite(lost) && lost != 0, lost, -0.0)));
    return after;
  }

  [[nodiscard]] Array last_of(const Array& totals) const {
    Box last(totals.shape());
    last.start[axis_] = last.stop[axis_] - 1;
    return last.of(totals);
  }

  std::optional<Carry> recall(std::size_t slab) {
    const std::lock_guard lock(mutex_);
    const auto found = carries_.find(slab);
    return found != carries_.end() ? std::optional(found->second) : std::nullopt;
  }

  /// Before its carry is made, so that the oldest one's room is free by then.
  void make_room_for(std::size_t slab) {
    const std::lock_guard lock(mutex_);
    std::erase_if(carries_, [&](const auto& kept) {
      return kept.first > slab + 1 || kept.first + carries_kept_ <= slab;
    });
  }

  void remember(std::size_t slab, const Carry& carry) {
    const std::lock_guard lock(mutex_);
    carries_.insert_or_assign(slab, carry);
  }

  bool multiplies_;
  Array x_;
  std::size_t axis_;
  std::vector<Box> slabs_;
  std::size_t carries_kept_;
  std::function<Array(const Array&)> scan_;
  std::mutex mutex_;
  std::map<std::size_t, Carry> carries_;
};

}  // namespace

std::optional<Array> scan_in_slabs(std::string_view operation, trace::Fold fold, const Array& x,
                                   std::size_t axis, std::function<Array(const Array&)> scan) {
  runtime::Device& device = node_of(x)->device();
  const std::uint64_t bytes = node_of(x)->bytes();
  claim_room_for_scans(x);
  if (current_recording() != 0 || exec::could_fit(device, bytes + bytes / 8) ||
      bytes <= exec::spill_room(device))
    return std::nullopt;
  const std::int64_t most = slab_elements(device, itemsize(x.dtype()));
  const std::int64_t step = element_count(std::span(x.shape().begin() + axis + 1, x.shape().end()));
  if (step > most) return std::nullopt;
  // Enough for a reader that looks a little way back. But a carry takes up to two steps.
  const std::size_t carries_kept = 3 * step <= most ? 3 : 2;

  std::vector<Box> slabs = boxes_along(x.shape(), 0, x.size(), most);
  std::vector<std::int64_t> starts = starts_of(slabs);
  const auto scanner =
      std::make_shared<SlabScanner>(fold, x, axis, std::move(slabs), carries_kept, std::move(scan));
  return reshape(chain(operation, x.dtype(), std::move(starts), std::array{x},
                       [scanner](std::size_t slab) { return scanner->totals_of(slab); }),
                 x.shape());
}

}  // namespace headroom
