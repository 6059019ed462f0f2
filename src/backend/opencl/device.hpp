#pragma once

#include <memory>
#include <string>

#include "backend/backend.hpp"
#include "backend/opencl/api.hpp"

namespace headroom::backend::opencl {

/// What discovery has learnt about one device.
struct Target {
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  Description description;
  std::string build_options;
};

std::unique_ptr<Backend> make_device(std::shared_ptr<const Api> api, Target target);

}  // namespace headroom::backend::opencl
