#pragma once

#include <string>

#include "codegen/dialect.hpp"
#include "codegen/writer.hpp"
#include "ir/function.hpp"

namespace headroom::codegen {

/// Defines the functions behind those of `function`'s instructions that are not built in.
void emit_helpers(Writer& out, const Dialect& dialect, const ir::Function& function);

/// Whether it is marked `ir::quick`.
bool is_quick(const ir::Instruction& instruction);
/// Whether it is marked `ir::by_shared_divisor`.
bool has_shared_divisor(const ir::Instruction& instruction);
/// Whether it is written as `single_erf`.
bool is_single_erf(const ir::Instruction& instruction);
/// Whether it is written as `divide_halves`.
bool divides_halves(const ir::Function& function, const ir::Instruction& instruction);

/// Of the function that takes (address, value) and returns the value from before.
std::string atomic_name(const Dialect& dialect, ir::Op op, Dtype type);

}  // namespace headroom::codegen
