#include "ir/shared_divisors.hpp"

#include "ir/uniformity.hpp"

namespace headroom::ir {

void mark_shared_divisors(Function& function, const std::vector<bool>& shared_inputs) {
  const std::vector<Variation> variation = find_variation(function, shared_inputs);
  const auto is_shared = [&](ValueId value) { return variation[value] == Variation::invariant; };
  for (Instruction& instruction : function.code) {
    const auto [dividend, divisor, unused] = instruction.first_three();
    if (instruction.op == Op::divide && instruction.type == float32 &&
        instruction.immediate != quick && is_shared(divisor) && !is_shared(dividend))
      instruction.immediate = by_shared_divisor;
  }
}

}  // namespace headroom::ir
