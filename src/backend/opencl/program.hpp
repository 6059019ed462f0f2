#pragma once

#include <mutex>

#include "backend/backend.hpp"
#include "backend/opencl/device.hpp"

namespace headroom::backend::opencl {

class OpenclProgram final : public Program {
 public:
  OpenclProgram(const Driver& driver, const Target& target, cl_context context,
                const std::string& source, std::size_t group_size);
  OpenclProgram(const Driver& driver, const Target& target, cl_context context,
                std::span<const std::byte> binary, std::size_t group_size);

  /// Slow on PoCL, which first compiles a form of the kernel for groups of any size.
  [[nodiscard]] std::vector<std::byte> binary() const override;

  void enqueue(cl_command_queue queue, const Dispatch& command);

  // The same in parts, for a kernel object that keeps its arguments.
  [[nodiscard]] Owned<cl_kernel> make_kernel() const;
  void set_arguments(cl_kernel kernel, const Dispatch& command) const;
  void enqueue(cl_command_queue queue, cl_kernel kernel, std::int64_t groups) const;

 private:
  OpenclProgram(const Driver& driver, const Target& target, Owned<cl_program> program,
                std::size_t group_size);

  Driver driver_;
  std::size_t group_size_;
  Owned<cl_program> program_;
  Owned<cl_kernel> kernel_;
  /// A kernel's arguments are shared state, from being set until it is enqueued.
  std::mutex arguments_;
};

/// It refers to all three arguments.
std::unique_ptr<CommandBuffer> make_command_buffer(const Driver& driver, cl_command_queue queue,
                                                   std::span<const Dispatch> commands);

}  // namespace headroom::backend::opencl
