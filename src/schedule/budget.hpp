#pragma once

#include <cstdint>

#include "backend/backend.hpp"
#include "runtime/device.hpp"

namespace headroom::schedule {

/// All that the scheduler knows of a device.
struct Budget {
  backend::Capacity capacity;
  runtime::Granularity granularity;
  /// The memory that was free at the last look.
  std::uint64_t spare_bytes = 0;
};

}  // namespace headroom::schedule
