#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "ir/function.hpp"

namespace headroom::ir {

/// What an element holds, where it stands for any number of inputs.
enum class Summary : std::uint8_t {
  /// An origin, the offset from there to their mean, their count, and the sum of their squared
  /// deviations. The first two are divided by `moments_shrinkage`, so that no difference overflows.
  moments,
  /// The greatest of them, and the sum of their exponentials in units of its own.
  exponentials,
};
inline constexpr int moments_shrinkage = 4;

/// How elements fold into a result. An element and a state may each be several values.
/// Skeletons apply these in whatever order suits the device, so none may depend on order.
struct Reduction {
  std::string_view name;
  /// The state before any element, and an element that changes no state.
  std::vector<Word> identity;
  std::vector<Word> neutral;
  /// (element, element) -> element. A cheap step that may be applied first, as a balanced tree
  /// over up to 32,768 elements, so that `accumulate` can afford to be careful.
  std::optional<Function> pair;
  Function accumulate;  ///< (state, element) -> state
  Function combine;     ///< (state, state) -> state
  Function finish;      ///< state -> result
  /// A scan's result within a run of elements, from (the result before the run, the element's total
  /// within it, the run's total, the result after the run).
  Function between = {};

  /// Quicker than `pair` where an element is a value and a *claim* that depends on it, such as its
  /// position: the best of many values is found first, and then each claim is weighed against it.
  struct Search {
    std::string_view extreme;  ///< "min" or "max"
    Function better;           ///< (value, value) -> value
    Function weigh;            ///< (best value, element) -> claim
    Function settle;           ///< (claim, claim) -> claim
  };
  std::optional<Search> search = {};
  /// (input) -> element, which is such a summary. Null if the inputs are the element.
  FunctionRef element = nullptr;
  Summary summary{};

  [[nodiscard]] const std::vector<Dtype>& state_types() const { return finish.inputs; }
  [[nodiscard]] std::size_t element_count() const {
    return accumulate.inputs.size() - identity.size();
  }
};

/// (a few elements, each one value) -> result. It only pairs them, since so short a tree loses
/// little.
Function folding(const Reduction& reduction, std::size_t count);

/// Has a sum of the narrow integers that `body` gives pair them in 32 bits. Those have room for
/// 65,536, which is more than `pair` is ever applied to.
void pair_narrow_terms(Function& body, Reduction& reduction);

}  // namespace headroom::ir
