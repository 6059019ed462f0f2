#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <tuple>
#include <utility>

#include <headroom/control.hpp>
#include <headroom/detail/kernel_call.hpp>

// Kernels are lambdas. Each call runs the lambda once, on the host, to record what an element does.
// Arguments arrive by position:
//
//   an array        a `Var` holding its element (`map`), or a `Buffer` (`launch`)
//   whole(array)    a read-only `Buffer`
//   a host number   a `Var`
//   a Generator     an `Rng&`
//   a distribution  itself
//
// Host numbers, passed or captured, and sizes can change without recompiling.
namespace headroom {

inline Whole whole(Array array) { return {std::move(array)}; }

namespace detail {

template <class Body, class... Bound>
auto call_body(Body& body, Bound&... bound) {
  static_assert(std::invocable<Body&, Bound&...>,
                "the lambda's parameters do not match the arguments. In hr::launch it takes the "
                "thread's index as a Var, then a Buffer for each array; in hr::map a Var for each "
                "array. Take hr::whole(array) as a Buffer, a number as a Var, a Generator as Rng&");
  return body(bound...);
}

template <bool IsLaunch, class Body, class... Given>
auto record_body(KernelCall& call, Body& body, Given&&... given) {
  // Braces bind the arguments in order.
  std::tuple<decltype(call.bind<IsLaunch>(std::forward<Given>(given)))...> bound{
      call.bind<IsLaunch>(std::forward<Given>(given))...};
  return std::apply([&](auto&... each) { return call_body(body, each...); }, bound);
}

}  // namespace detail

/// Applies `body` to each element of the broadcast arrays. It returns a `Var`, which gives an
/// array, or a tuple of them, which gives a tuple of arrays. Lazy, and fuses like any expression.
template <class Body, class... Arguments>
auto map(Body&& body, Arguments&&... arguments) {
  detail::KernelCall call("map", (detail::is_float64(arguments) || ...));
  using Result =
      decltype(detail::record_body<false>(call, body, std::forward<Arguments>(arguments)...));
  static_assert(
      std::convertible_to<Result, Var> || requires { typename std::tuple_size<Result>::type; },
      "map's lambda must return a Var or a tuple of them. An Array cannot be used inside "
      "a kernel without being passed; for a kernel that only stores, use hr::launch");
  const Result result =
      detail::record_body<false>(call, body, std::forward<Arguments>(arguments)...);
  if constexpr (std::convertible_to<Result, Var>) {
    return call.finish_map(std::array{Var(result)}).front();
  } else {
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      const auto arrays = call.finish_map(std::array{Var(std::get<I>(result))...});
      return std::make_tuple(arrays[I]...);
    }(std::make_index_sequence<std::tuple_size_v<Result>>());
  }
}

/// Runs `threads` threads, in no particular order. `body` takes the thread's int64 index first.
/// Updates the arrays that it stores to; their copies, and expressions built on them earlier, keep
/// the old values. Does not wait for a GPU.
template <class Body, class... Arguments>
void launch(Indices::Item threads, Body&& body, Arguments&&... arguments) {
  detail::KernelCall call("launch", (detail::is_float64(arguments) || ...));
  const auto with_index = [&](auto&... bound) {
    Var index = call.thread_index();
    detail::call_body(body, index, bound...);
  };
  detail::record_body<true>(call, with_index, std::forward<Arguments>(arguments)...);
  call.finish_launch(threads.value);
}

}  // namespace headroom
