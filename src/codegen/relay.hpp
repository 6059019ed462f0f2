#pragma once

#include <string>
#include <string_view>

#include "codegen/frame.hpp"

// How the splits of a relayed scan learn what comes before them. See `ir::RelayBoard`.
namespace headroom::codegen {

/// Numbers the groups in the order in which they start, and returns the name of this one's number.
std::string take_ticket(Frame& frame);

/// The result before the split and the one after it, for every thread of the group.
Values relay_total(Frame& frame, const std::string& total, const std::string& mailbox);

}  // namespace headroom::codegen
