#pragma once

#include <functional>
#include <memory>
#include <string>

#include "probe/subject.hpp"

namespace headroom::probing {

/// A real device, in a child process that lasts as long as this does. The child's death, and
/// `should_stop` if there is one, end any call with a `Halt`.
std::unique_ptr<Subject> make_remote_subject(std::string name, std::function<bool()> should_stop);

}  // namespace headroom::probing
