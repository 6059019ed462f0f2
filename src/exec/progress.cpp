#include "exec/progress.hpp"

#include <algorithm>
#include <exception>
#include <utility>

namespace headroom::exec {
namespace {

// Each is taken by what works under it, so that nested work finds nothing.
thread_local ProgressObserver* free_observer = nullptr;
thread_local Meter* free_meter = nullptr;

}  // namespace

ProgressObserver::ProgressObserver(std::function<void(const Progress&)> observe)
    : observe_(std::move(observe)), outer_(std::exchange(free_observer, this)) {}

ProgressObserver::~ProgressObserver() { free_observer = outer_; }

Meter::Meter(double elements)
    : observer_(std::exchange(free_observer, nullptr)),
      outer_(std::exchange(free_meter, observer_ ? this : nullptr)),
      progress_{.total = elements} {}

Meter::~Meter() {
  free_observer = observer_;
  free_meter = outer_;
  if (progress_.done == 0) return;
  progress_.total = progress_.done;
  report();
}

void Meter::report() const { observer_->observe_(progress_); }

Pass::Pass(std::int64_t elements)
    : meter_(std::exchange(free_meter, nullptr)),
      elements_(static_cast<double>(elements)),
      left_(elements_) {}

Pass::~Pass() {
  free_meter = meter_;
  // One that failed may be run again in another way.
  if (meter_ && std::uncaught_exceptions() == 0) meter_->progress_.total -= left_;
}

void Pass::advance(std::uint64_t part, std::uint64_t whole, std::uint64_t bytes) {
  if (!meter_) return;
  const double elements = elements_ * static_cast<double>(part) / static_cast<double>(whole);
  Progress& progress = meter_->progress_;
  left_ -= elements;
  progress.done += elements;
  progress.total = std::max(progress.total, progress.done);
  progress.bytes += bytes;
  meter_->report();
}

}  // namespace headroom::exec
