#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <headroom/headroom.hpp>

#include "support/philox.hpp"

namespace headroom::test {

/// One line of a random kernel, over unsigned variables that are numbered as they are made.
struct Statement {
  enum class Kind : std::uint8_t {
    // target = a + b, and so on.
    add,
    multiply,
    mix,
    copy,
    count,    ///< target += number
    look_up,  ///< target = table.get(a % 40, number)
    // The variable lasts until the end of its block.
    declare_copy,
    declare_number,
    // Draws.
    bits,
    integer,  ///< From a range so wide that every other draw is rejected.
    normal,   ///< Added to a sum that steers nothing, since it is not exact.
    // The thread's own buffer.
    store,
    load,
    // The condition is `a % number == 0`, or the opposite.
    break_if,
    when,
    loop,        ///< A few passes, but many if the condition holds.
    loop_while,  ///< Until a draw is a multiple of 4.
  };

  Kind kind{};
  std::size_t target = 0;
  std::size_t a = 0;
  std::size_t b = 0;
  std::uint8_t number = 0;
  bool is_negated = false;
  Dtype dtype{};
  std::vector<Statement> body;
  std::vector<Statement> otherwise;
};

/// Nested branches, loops and draws, which give a uint64 for each element: a hash of the variables
/// in its high half, and the sum of the normal draws in its low half.
class RandomKernel {
 public:
  /// The same seed gives the same kernel on every platform.
  RandomKernel(std::uint64_t seed, int statements);

  static std::vector<std::uint32_t> table();

  /// Without a buffer, a formula stands in for the table.
  Var record(const Var& input, const Buffer* table, Rng& rng) const;
  /// The same in plain scalar code.
  std::uint64_t compute(std::uint32_t input, oracle::Stream& stream) const;
  static bool agree(std::uint64_t a, std::uint64_t b);

  [[nodiscard]] std::string listing() const;

 private:
  std::vector<Statement> body_;
};

}  // namespace headroom::test
