#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <headroom/buffer.hpp>
#include <headroom/generator.hpp>

namespace headroom {

/// An array that a kernel receives whole. See `whole`.
struct Whole {
  Array array;
};

namespace detail {

/// One call of `map`, `launch` or `sample`: records the kernel for as long as it lives.
class KernelCall {
 public:
  /// Which of the two stream mappings its generators use.
  enum class Draws : std::uint8_t { successive, across_elements };

  /// `has_float64` says whether any array argument does.
  KernelCall(std::string_view operation, bool has_float64, Draws draws = Draws::successive);
  KernelCall(const KernelCall&) = delete;
  KernelCall& operator=(const KernelCall&) = delete;
  /// If the call did not finish, its generators get their uses back.
  ~KernelCall();

  // What the kernel receives for each kind of argument.
  Var thread_index();
  Var element_of(const Array& array);
  Var number(Scalar value);
  Rng& stream(Generator& generator);
  Buffer read_only(const Array& array, std::string_view because);
  Buffer writable(Array& array);

  /// Lazy arrays, in `shape` or else that of the broadcast arguments.
  std::vector<Array> finish_map(std::span<const Var> results,
                                const std::optional<Shape>& shape = {});
  void finish_launch(std::int64_t threads);
  /// A launch with a thread for each element of the broadcast arguments. They fuse into it, and
  /// may be streamed.
  void finish_scatter();
  /// The same for a kernel that only adds 1 to the element of `counts` that `bin` names.
  void finish_count(const Var& bin, Array& counts);
  /// The same for one that only stores the values which a mask chooses. It must have just taken
  /// the arguments that this needs.
  void finish_sift(const Var& value);

  /// The conversion shared by `map` and `launch`.
  template <bool IsLaunch, class Given>
  decltype(auto) bind(Given&& given) {
    using T = std::remove_cvref_t<Given>;
    if constexpr (std::same_as<T, Array> && !IsLaunch) {
      return element_of(given);
    } else if constexpr (std::same_as<Given, Array&>) {
      return writable(given);
    } else if constexpr (std::same_as<T, Array>) {
      return read_only(given,
                       "it is const or a temporary, so the change would be lost; pass a non-const "
                       "Array variable");
    } else if constexpr (std::same_as<T, Whole>) {
      return read_only(given.array,
                       "hr::whole makes it read-only; pass the array itself to hr::launch");
    } else if constexpr (Number<T> || std::same_as<T, Scalar>) {
      return number(given);
    } else if constexpr (std::same_as<T, Generator>) {
      return stream(given);
    } else {
      static_assert(
          requires(Rng& rng) { given.sample(rng); },
          "a kernel's arguments are arrays, hr::whole(array), numbers, generators and "
          "distributions; capture anything else in the lambda");
      return std::as_const(given);
    }
  }

 private:
  class State;
  std::unique_ptr<State> state_;
};

inline bool is_float64(const Array& array) { return array.dtype() == float64; }
inline bool is_float64(const Whole& whole) { return is_float64(whole.array); }
bool is_float64(const auto& /*other*/) { return false; }

}  // namespace detail
}  // namespace headroom
