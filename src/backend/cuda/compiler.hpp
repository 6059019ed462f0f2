#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backend/cuda/api.hpp"

namespace headroom::backend::cuda {

/// NVRTC, set up for one kind of card.
class Compiler {
 public:
  /// The newest NVRTC whose cubins suit the card (`architecture` is 90 for sm_90) and the driver.
  /// If there is none, throws with what was wrong with each that it found.
  static Compiler find(int architecture, int driver_major);

  /// "NVRTC 13.0".
  [[nodiscard]] std::string name() const;
  /// The name and every option.
  [[nodiscard]] std::string toolchain() const;

  /// CUDA C++ to a cubin. Errors begin with `device`.
  [[nodiscard]] std::vector<std::byte> compile(const std::string& device,
                                               const std::string& source) const;

 private:
  Compiler(os::Library library, int architecture);

  /// Why it cannot be used, if it cannot.
  [[nodiscard]] std::optional<std::string> objection(int driver_major) const;
  [[nodiscard]] std::vector<std::string> options() const;

  std::shared_ptr<const NvrtcApi> api_;
  int architecture_;
  int major_ = 0;
  int minor_ = 0;
};

}  // namespace headroom::backend::cuda
