#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "backend/backend.hpp"
#include "backend/cpu/accumulator.hpp"
#include "backend/cpu/bytecode.hpp"
#include "ir/kernel.hpp"
#include "os/pages.hpp"
#include "os/thread_pool.hpp"

namespace headroom::backend::cpu {

struct HostBuffer : Buffer {
  explicit HostBuffer(std::size_t bytes) : pages(bytes) {}
  [[nodiscard]] std::span<std::byte> host_pages() const override {
    return {pages.data(), pages.size()};
  }

  os::Pages pages;
};

/// The CPU's form of the map and reduce skeletons. A group is one task for the thread pool.
class TiledProgram : public Program {
 public:
  explicit TiledProgram(const ir::Kernel& kernel);

  [[nodiscard]] std::vector<std::byte> binary() const override { return {}; }

  void run(const Dispatch& dispatch, os::ThreadPool& pool) const;

 private:
  class Worker;

  ir::Skeleton skeleton_;
  std::vector<ir::Operand> inputs_;
  std::vector<ir::Operand> outputs_;
  ir::ParameterLayout layout_;
  Bytecode body_;
  std::optional<ReductionCode> reduction_;
};

}  // namespace headroom::backend::cpu
