#pragma once

#include <concepts>
#include <cstdint>
#include <tuple>
#include <type_traits>
#include <utility>

#include <headroom/detail/recording.hpp>

namespace headroom {

template <class Signature>
class Recorded;

/// Work that `record` has planned once, to be replayed. Copies are handles to the same recording,
/// and any number of threads may use it. The last one to go waits for the work in flight.
template <class Result, class... Arguments>
class Recorded<Result(Arguments...)> {
 public:
  /// Holds nothing until assigned; any other use throws.
  Recorded() = default;
  explicit Recorded(detail::Recording recording) : recording_(std::move(recording)) {}

  /// Gives what the recorded function would, and does not wait for a GPU. The arrays must have the
  /// shapes, types and device that they were recorded with.
  Result operator()(detail::Passed<Arguments>... arguments) const {
    Result result;
    recording_.replay({detail::given(arguments)...}, detail::arrays_in(result));
    return result;
  }

  /// How many threads encode a replay, the caller included. It never changes a result, and may be
  /// set at any time. Waits for the work in flight.
  void set_encoders(int count) { recording_.set_encoders(count); }
  [[nodiscard]] int encoders() const { return recording_.encoders(); }

  /// The device memory that a replay needs, with its inputs, outputs and captured arrays.
  [[nodiscard]] std::uint64_t peak_bytes() const { return recording_.peak_bytes(); }

 private:
  detail::Recording recording_;
};

/// Calls `body` once, with stand-ins, to plan what it does. Nothing runs on the device, and the
/// generators are left as they were.
///
/// Arrays arrive as arrays, host numbers as 0-d arrays and generators as `Generator&`. It returns
/// an array or a tuple of them. It cannot read values, and the arrays that it captures are frozen.
template <class Body, detail::Recordable... Given>
auto record(Body&& body, Given&&... given) {
  static_assert(std::invocable<Body&, detail::StandIn<Given>...>,
                "the lambda's parameters do not match the arguments. Take an array, and a number "
                "too, as hr::Array, and a generator as hr::Generator&");
  using Result = std::decay_t<std::invoke_result_t<Body&, detail::StandIn<Given>...>>;
  static_assert(detail::is_arrays<Result>, "the lambda must return an Array or a tuple of them");

  detail::Rehearsal rehearsal({detail::given(given)...});
  Result result = [&]<std::size_t... I>(std::index_sequence<I...>) {
    return body(rehearsal.stand_in<Given>(I)...);
  }(std::index_sequence_for<Given...>());
  return Recorded<Result(detail::Declared<Given>...)>(rehearsal.finish(detail::arrays_in(result)));
}

}  // namespace headroom
