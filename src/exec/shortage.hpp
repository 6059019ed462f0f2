#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "runtime/device.hpp"

namespace headroom::exec {

/// The message of an `OutOfMemory`. `refusal` is the cause, if it was not the ledger.
std::string describe_shortage(runtime::Device& device, std::uint64_t bytes,
                              std::string_view operation, std::string_view refusal);

}  // namespace headroom::exec
