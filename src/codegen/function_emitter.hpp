#pragma once

#include <string_view>

#include "codegen/dialect.hpp"
#include "codegen/writer.hpp"
#include "ir/function.hpp"

namespace headroom::codegen {

/// Writes `void name(inputs..., pointers to outputs...)`.
void emit_function(Writer& out, const Dialect& dialect, std::string_view name,
                   const ir::Function& function);

}  // namespace headroom::codegen
