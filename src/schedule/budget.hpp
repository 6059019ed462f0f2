#pragma once

#include "backend/backend.hpp"
#include "runtime/device.hpp"

namespace headroom::schedule {

/// All that the scheduler knows of a device.
struct Budget {
  backend::Capacity capacity;
  runtime::Granularity granularity;
};

}  // namespace headroom::schedule
