#pragma once

#include <memory>

#include "backend/backend.hpp"
#include "backend/cuda/compiler.hpp"
#include "backend/cuda/driver.hpp"

namespace headroom::backend::cuda {

/// Launches take up to 4 KiB of arguments, on every card.
inline constexpr std::size_t max_buffers = 30;
inline constexpr std::size_t max_parameter_bytes = 4096 - max_buffers * sizeof(Address);

std::unique_ptr<Backend> make_device(Card card, Compiler compiler, Description description);

}  // namespace headroom::backend::cuda
