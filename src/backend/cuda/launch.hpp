#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "backend/backend.hpp"
#include "backend/cuda/driver.hpp"

// Programs, and the two ways to run them: one launch at a time, or as a graph.
namespace headroom::backend::cuda {

std::unique_ptr<Program> make_program(const std::shared_ptr<const Context>& context,
                                      std::vector<std::byte> cubin, unsigned threads);

void launch(const Stream& stream, std::span<const Dispatch> commands);

/// It refers to both arguments.
std::unique_ptr<CommandBuffer> make_graph(const Stream& stream, std::span<const Dispatch> commands);

}  // namespace headroom::backend::cuda
