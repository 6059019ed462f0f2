#pragma once

#include <cstddef>

#include "backend/backend.hpp"
#include "backend/opencl/api.hpp"

namespace headroom::backend::opencl {

/// Memory that the driver allocates.
std::unique_ptr<Buffer> device_buffer(const Driver& driver, cl_context context, std::size_t bytes);

/// For unified memory: our own pages, which the device uses in place. Left to allocate, PoCL
/// aborts when malloc fails, and what it frees stays in malloc's pools.
std::unique_ptr<Buffer> host_buffer(const Driver& driver, cl_context context, std::size_t bytes);

/// The handle of a buffer made here.
cl_mem memory_of(const Buffer& buffer);

}  // namespace headroom::backend::opencl
