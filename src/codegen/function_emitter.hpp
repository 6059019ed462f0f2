#pragma once

#include <string_view>

#include "codegen/dialect.hpp"
#include "codegen/writer.hpp"
#include "ir/function.hpp"

namespace headroom::codegen {

/// Writes `void name(inputs..., pointers to outputs...)`. One that has checks takes a pointer to
/// its failure record and the number of its first check before them.
void emit_function(Writer& out, const Dialect& dialect, std::string_view name,
                   const ir::Function& function);

}  // namespace headroom::codegen
