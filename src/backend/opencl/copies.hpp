#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "backend/backend.hpp"
#include "backend/opencl/api.hpp"

namespace headroom::backend::opencl {

Owned<cl_command_queue> make_queue(const Driver& driver, cl_context context, cl_device_id device);

/// These block.
void upload(const Driver& driver, cl_command_queue queue, Buffer& to, std::size_t offset,
            std::span<const std::byte> bytes);
void download(const Driver& driver, cl_command_queue queue, Buffer& from, std::size_t offset,
              std::span<std::byte> bytes);

std::unique_ptr<Channel> make_channel(const Driver& driver, cl_context context,
                                      cl_device_id device);

}  // namespace headroom::backend::opencl
