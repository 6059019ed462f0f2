#pragma once

#include <cstdint>
#include <functional>

// Tells one observer how long evaluations are getting on.
namespace headroom::exec {

struct Progress {
  /// Elements, over all of an evaluation's passes. The total shrinks by those that took no time.
  double done = 0;
  double total = 0;
  /// Read into the device or written out of it.
  std::uint64_t bytes = 0;
};

/// Watches this thread's evaluations while it lives. Its function may be called on other threads,
/// but on one at a time, and last of all with `done` equal to `total`.
class ProgressObserver {
 public:
  explicit ProgressObserver(std::function<void(const Progress&)> observe);
  ProgressObserver(const ProgressObserver&) = delete;
  ProgressObserver& operator=(const ProgressObserver&) = delete;
  ~ProgressObserver();

 private:
  friend class Meter;

  std::function<void(const Progress&)> observe_;
  ProgressObserver* outer_;
};

/// Spans one evaluation. Those that it sets off in turn go unobserved.
class Meter {
 public:
  explicit Meter(double elements);
  Meter(const Meter&) = delete;
  Meter& operator=(const Meter&) = delete;
  ~Meter();

 private:
  friend class Pass;

  void report() const;

  ProgressObserver* observer_;
  Meter* outer_;
  Progress progress_;
};

/// Spans one stage of the evaluation that this thread is running.
class Pass {
 public:
  explicit Pass(std::int64_t elements);
  Pass(const Pass&) = delete;
  Pass& operator=(const Pass&) = delete;
  ~Pass();

  /// `part` in `whole` of the pass is done, by moving `bytes`.
  void advance(std::uint64_t part, std::uint64_t whole, std::uint64_t bytes);

 private:
  Meter* meter_;
  double elements_;
  double left_;
};

}  // namespace headroom::exec
