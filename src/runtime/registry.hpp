#pragma once

#include <string_view>
#include <vector>

#include "runtime/device.hpp"

// Finds devices. A driver is loaded only when a device of its kind is asked for.
namespace headroom::runtime {

std::vector<Device*> all_devices();
std::vector<AbsentBackend> absent_backends();

/// Those found so far, which are the only ones that can hold memory or work.
std::vector<Device*> known_devices();

/// Throws, with the reason, if there is no such device.
Device& find_device(std::string_view name);

Device& default_device();
void set_default_device(Device& device);

}  // namespace headroom::runtime
