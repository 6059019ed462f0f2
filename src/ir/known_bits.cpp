#include "ir/known_bits.hpp"

namespace headroom::ir {

KnownBits known_bits(const Function& function, ValueId value, int depth) {
  const auto known = [](Word zeros, Word ones) {
    return KnownBits{static_cast<std::uint8_t>(zeros), static_cast<std::uint8_t>(ones)};
  };
  const Instruction& instruction = function.code[value];
  const Op op = instruction.op;
  if (depth == 0 || instruction.type == bool_ || is_float(instruction.type)) return {};
  if (op == Op::constant) return known(~instruction.immediate, instruction.immediate);
  if (op == Op::cast) return known_bits(function, instruction.operand[0], depth - 1);
  if (op != Op::bit_and && op != Op::bit_or && op != Op::bit_xor) return {};

  const KnownBits a = known_bits(function, instruction.operand[0], depth - 1);
  const KnownBits b = known_bits(function, instruction.operand[1], depth - 1);
  if (op == Op::bit_and) return known(a.zeros | b.zeros, a.ones & b.ones);
  if (op == Op::bit_or) return known(a.zeros & b.zeros, a.ones | b.ones);
  return known((a.zeros & b.zeros) | (a.ones & b.ones), (a.zeros & b.ones) | (a.ones & b.zeros));
}

}  // namespace headroom::ir
