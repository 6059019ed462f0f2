#pragma once

#include <cstdint>

#include "backend/backend.hpp"
#include "ir/kernel.hpp"
#include "runtime/device.hpp"

namespace headroom::probing {

/// The 64-bit word that belongs at a position. No two are equal, so pages can be neither compressed
/// nor merged, and two addresses that lead to one place are found out.
template <class Word>
Word pattern_at(Word position) {
  const Word spread = position * std::uint64_t{0x9e37'79b9'7f4a'7c15};
  const Word mixed = (spread ^ (spread >> 32)) * std::uint64_t{0xd6e8'feb8'6659'fd93};
  return mixed ^ (mixed >> 32);
}

/// Some words of a buffer, at most 2^30 and a multiple of 2, and the position of the first.
struct Stretch {
  backend::Buffer* buffer = nullptr;
  std::uint64_t first = 0;
  std::uint64_t count = 0;
  std::uint64_t position = 0;
};

/// Writes and checks the pattern on a device. It goes straight to the back end, since the rest of
/// the library exists to keep memory from running out, and compiles up front, while there is room.
class PatternKernels {
 public:
  explicit PatternKernels(runtime::Device& device);

  // Neither waits.
  void fill(const Stretch& stretch);
  /// Adds the number of wrong words to the uint32 in `counter`.
  void check(const Stretch& stretch, backend::Buffer& counter);

 private:
  runtime::Device& device_;
  ir::Kernel fill_;
  ir::Kernel check_;
  runtime::ProgramRef fill_program_;
  runtime::ProgramRef check_program_;
};

}  // namespace headroom::probing
