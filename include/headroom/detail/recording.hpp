#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

#include <headroom/generator.hpp>
#include <headroom/scalar.hpp>

namespace headroom::detail {

template <class T>
concept Recordable = std::same_as<std::remove_cvref_t<T>, Array> ||
                     Number<std::remove_cvref_t<T>> || std::same_as<T, Generator&>;

/// An argument as a recording's type names it, as a replay takes it, and as the lambda gets it.
template <class T>
using Declared = std::conditional_t<std::same_as<T, Generator&>, T, std::remove_cvref_t<T>>;
template <class T>
using Passed = std::conditional_t<std::same_as<T, Array>, const Array&,
                                  std::conditional_t<Number<T>, Scalar, T>>;
template <class T>
using StandIn = std::conditional_t<std::same_as<T, Generator&>, Generator, Array>&;

struct GivenNumber {
  Scalar value;
  /// Whether its C++ type is wider than float.
  bool is_double = false;
};
using Given = std::variant<const Array*, Generator*, GivenNumber>;
inline Given given(const Array& array) { return &array; }
inline Given given(Generator& generator) { return &generator; }
inline Given given(Scalar number) { return GivenNumber{number}; }
template <Number T>
Given given(T number) {
  return GivenNumber{number, std::floating_point<T> && !std::same_as<T, float>};
}

template <class T>
inline constexpr bool is_arrays = std::same_as<T, Array>;
template <class... Each>
inline constexpr bool is_arrays<std::tuple<Each...>> = (std::same_as<Each, Array> && ...);
template <std::size_t N>
inline constexpr bool is_arrays<std::array<Array, N>> = true;
template <>
inline constexpr bool is_arrays<std::pair<Array, Array>> = true;

inline std::array<Array*, 1> arrays_in(Array& array) { return {&array}; }
auto arrays_in(auto& tuple) {
  return std::apply([](auto&... each) { return std::array<Array*, sizeof...(each)>{&each...}; },
                    tuple);
}

/// `Recorded`, without its types.
class Recording {
 public:
  void replay(std::initializer_list<Given> arguments, std::span<Array* const> results) const;
  void set_encoders(int count);
  [[nodiscard]] int encoders() const;
  [[nodiscard]] std::uint64_t peak_bytes() const;

 private:
  friend class Rehearsal;
  class State;

  [[nodiscard]] State& state() const;

  std::shared_ptr<State> state_;
};

/// Records what this thread does, until `finish`.
class Rehearsal {
 public:
  explicit Rehearsal(std::initializer_list<Given> arguments);
  Rehearsal(const Rehearsal&) = delete;
  Rehearsal& operator=(const Rehearsal&) = delete;
  ~Rehearsal();

  template <class T>
  StandIn<T> stand_in(std::size_t position) {
    if constexpr (std::same_as<T, Generator&>) {
      return generator(position);
    } else {
      return array(position);
    }
  }

  Recording finish(std::span<Array* const> results);

  class State;

 private:
  Array& array(std::size_t position);
  Generator& generator(std::size_t position);

  std::unique_ptr<State> state_;
};

}  // namespace headroom::detail
