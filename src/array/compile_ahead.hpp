#pragma once

#include <functional>
#include <initializer_list>
#include <string_view>

#include <headroom/array.hpp>

namespace headroom {

/// For a routine of several steps, each of which would wait for a compiler in its turn. If it has
/// not lately had such operands, `steps` is recorded instead of run, and its kernels are compiled
/// side by side. It must do only what a recording allows. There is at least one operand.
void compile_ahead(std::string_view operation, std::initializer_list<const Array*> operands,
                   const std::function<void()>& steps);

}  // namespace headroom
