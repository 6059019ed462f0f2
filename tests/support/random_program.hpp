#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include <headroom/headroom.hpp>

#include "support/oracle.hpp"

namespace headroom::test {

/// One call of the library, on the results of earlier steps.
struct Step {
  std::string text;
  std::function<Array(const std::vector<Array>& earlier)> call;
  oracle::Tensor expected;
  bool evaluated = false;  ///< Whether the program calls `eval` on it at once.

  [[nodiscard]] bool is_input() const { return text.starts_with("array("); }
};

/// An expression graph, with the oracle's value for each node.
struct Program {
  std::vector<Step> steps;
  std::vector<std::size_t> results;  ///< The steps whose arrays are kept; the rest are temporaries.

  /// Returns the results, which may still be lazy.
  [[nodiscard]] std::vector<Array> build(bool step_by_step = false) const;
  /// Evaluates them too. With `step_by_step`, nothing is left to fuse.
  [[nodiscard]] std::vector<Array> run(bool step_by_step = false) const;
  [[nodiscard]] std::string listing() const;
};

struct Recipe {
  int operations = 12;
  std::int64_t max_size = 2500;  ///< Of any one array.
  /// Leaves reductions out and brings in `exp`, `sin` and the like, so that the oracle's values
  /// are only a guide.
  bool inexact = false;
};

/// The same seed and recipe give the same program on every platform.
Program random_program(std::uint64_t seed, const Recipe& recipe);

}  // namespace headroom::test
