#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "exec/progress.hpp"
#include "runtime/step.hpp"
#include "runtime/storage.hpp"

// Brings arrays onto their device.
namespace headroom::exec {

/// Keeps buffers on the device until the work that uses them has been submitted.
struct Held {
  std::vector<runtime::Residence> arrays;
  runtime::Lease scratch;

  [[nodiscard]] backend::Buffer& buffer(runtime::Binding binding) const {
    const bool is_scratch = binding.slot == runtime::Binding::scratch;
    return (is_scratch ? scratch : (*arrays[binding.slot])[binding.segment])->buffer();
  }
};

/// Admits those of `arrays` that are away together with a scratch buffer, and fills the ones that
/// have a backing. Null arrays are passed over. Filling counts as the progress of `pass`.
Held make_resident(runtime::Device& device, std::span<const runtime::StorageRef> arrays,
                   std::uint64_t scratch_bytes, std::string_view operation, Pass* pass = nullptr);

/// What `eval` does to an array that is stored already: brings it in, if it fits, and so
/// ends its dependence on a file.
void bring_in(const runtime::StorageRef& array, std::string_view operation);

}  // namespace headroom::exec
