#pragma once

#include <functional>

#include "probe/ceiling.hpp"
#include "probe/subject.hpp"

namespace headroom::probing {

/// All the decisions of a probe. It meets the world only through `subject` and `look`.
ProbeReport search(Subject& subject, const Terms& terms, const std::function<HostState()>& look);

}  // namespace headroom::probing
