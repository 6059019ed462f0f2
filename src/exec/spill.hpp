#pragma once

#include <cstdint>
#include <memory>

#include "runtime/backing.hpp"
#include "runtime/device.hpp"

// Slower memory for arrays that their device has no room for: the host's, for a discrete GPU, and
// then the disk, if `HEADROOM_SPILL_DIR` allows it.
namespace headroom::exec {

/// Written once, and read from then on.
// NOLINTNEXTLINE(misc-multiple-inheritance): both are interfaces, though with some defaults
class Spill : public runtime::Backing, public runtime::Sink {};

/// How much could be spilled from this device now.
std::uint64_t spill_room(runtime::Device& device);

/// Null if there is nowhere with room. A disk that is full is an error.
std::shared_ptr<Spill> make_spill(runtime::Device& device, std::uint64_t bytes);

}  // namespace headroom::exec
