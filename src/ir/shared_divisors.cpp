#include "ir/shared_divisors.hpp"

#include <algorithm>

namespace headroom::ir {

void mark_shared_divisors(Function& function, const std::vector<bool>& shared_inputs) {
  std::vector<bool> shared;
  const auto is_shared = [&](ValueId value) -> bool { return shared[value]; };
  for (Instruction& instruction : function.code) {
    const auto [dividend, divisor, unused] = instruction.first_three();
    if (instruction.op == Op::divide && instruction.type == float32 &&
        instruction.immediate != quick && is_shared(divisor) && !is_shared(dividend))
      instruction.immediate = by_shared_divisor;
    shared.push_back(instruction.op == Op::input
                         ? shared_inputs[instruction.immediate]
                         : is_pure(instruction.op) &&
                               std::ranges::all_of(instruction.operands(), is_shared));
  }
}

}  // namespace headroom::ir
