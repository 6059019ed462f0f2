#pragma once

#include <filesystem>

#include <headroom/array.hpp>

namespace headroom {

/// Opens a NumPy `.npy` file. The header is checked now and the elements are read when first
/// needed; if the file has changed by then, that read throws.
Array load(const std::filesystem::path& path, Device device = default_device());

/// Writes a `.npy` file. An existing file is replaced whole or not at all.
void save(const std::filesystem::path& path, const Array& array);

}  // namespace headroom
