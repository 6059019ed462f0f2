#pragma once

#include <array>
#include <span>
#include <vector>

#include "ir/function.hpp"

// Runs code on the host, one value at a time.
namespace headroom::ir {

/// A pure instruction other than an input. `operand_type` is that of its first operand.
Word evaluate(const Instruction& instruction, Dtype operand_type,
              const std::array<Word, 3>& operands);

/// A function that touches no memory.
std::vector<Word> evaluate(const Function& function, std::span<const Word> inputs);

/// A transcendental instruction, by the C library.
double evaluate_transcendental(Op op, double a, double b);

}  // namespace headroom::ir
