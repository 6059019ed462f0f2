#include "backend/opencl/loader_lists.hpp"

#include <cstdlib>

namespace headroom::backend::opencl {

KeepLoaderLists::KeepLoaderLists() {
  for (const char* variable : {"OCL_ICD_FILENAMES", "OPENCL_LAYERS"}) {
    if (char* place = std::getenv(variable)) lists_.push_back({variable, place, place});
  }
}

// In place too, since `setenv` is not safe while other threads run.
KeepLoaderLists::~KeepLoaderLists() {
  for (const auto& [variable, place, text] : lists_) {
    if (std::getenv(variable) == place && text != place) text.copy(place, text.size());
  }
}

}  // namespace headroom::backend::opencl
