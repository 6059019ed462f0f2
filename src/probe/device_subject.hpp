#pragma once

#include <memory>
#include <string>

#include "probe/subject.hpp"

namespace headroom::probing {

/// A real device, in this process. Its driver's failures are thrown as `Error`.
std::unique_ptr<Subject> make_device_subject(const std::string& name);

}  // namespace headroom::probing
