#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <headroom/detail/kernel_call.hpp>

#include "trace/tracer.hpp"

namespace headroom {

/// Records one of the library's own kernels, with a thread for each element of the broadcast
/// arrays. Host numbers are written into its code, but for those given to `number`.
class ElementKernel {
 public:
  explicit ElementKernel(std::string_view operation)
      : operation_(operation),
        call_(operation, false, detail::KernelCall::Draws::across_elements) {}

  /// The work that makes the array fuses into the kernel.
  Var element_of(const Array& array) { return call_.element_of(array); }
  Buffer read(const Array& array) { return call_.read_only(array, "it is an operand"); }
  Buffer write(Array& array) { return call_.writable(array); }
  Rng& stream(Generator& generator) { return call_.stream(generator); }

  /// An integer that may change without a new kernel.
  Var number(std::int64_t value, Dtype dtype = int64) {
    return tracer_.make(tracer_.parameter(value, dtype));
  }

  /// Fails the kernel unless `holds`. In `message`, {0} is `value`.
  void require(const Var& holds, std::string_view message, const Var& value) {
    tracer_.require(tracer_.read(holds), std::string(operation_).append(": ").append(message),
                    tracer_.read(value));
  }

  /// Ends it as a lazy array.
  Array map(const Var& result) {
    literals_.reset();
    return call_.finish_map(std::array{result}).front();
  }

  /// Ends it, and runs it for what it writes.
  void scatter() {
    literals_.reset();
    call_.finish_scatter();
  }

  /// Ends it, and runs it as an `ir::Form::count`.
  void count(const Var& bin, Array& counts) {
    literals_.reset();
    call_.finish_count(bin, counts);
  }
  /// Likewise as an `ir::Form::sift`, with the arguments of an `ir::Sieve`.
  void sift(const Var& value, const Array& words, const Array& ends, Array& result,
            std::int64_t first, const Array& positions) {
    read(words);
    read(ends);
    write(result);
    number(first);
    element_of(positions);
    literals_.reset();
    call_.finish_sift(value);
  }

 private:
  std::string_view operation_;
  detail::KernelCall call_;
  trace::Tracer& tracer_ = trace::Tracer::current();
  std::optional<trace::Tracer::Literals> literals_{std::in_place};
};

}  // namespace headroom
