#include "backend/opencl/program.hpp"

#include <utility>

#include "backend/opencl/buffer.hpp"
#include "base/fail.hpp"
#include "codegen/emit.hpp"

namespace headroom::backend::opencl {
namespace {

Owned<cl_program> from_source(const Driver& driver, cl_context context, const std::string& source) {
  const char* text = source.c_str();
  return driver.create(driver.api->clCreateProgramWithSource, driver.api->clReleaseProgram, context,
                       1U, &text, nullptr);
}

Owned<cl_program> from_binary(const Driver& driver, cl_context context, cl_device_id device,
                              std::span<const std::byte> binary) {
  const auto* data = reinterpret_cast<const unsigned char*>(binary.data());
  const std::size_t size = binary.size();
  return driver.create(driver.api->clCreateProgramWithBinary, driver.api->clReleaseProgram, context,
                       1U, &device, &size, &data, nullptr);
}

Owned<cl_kernel> kernel_of(const Driver& driver, cl_program program) {
  return driver.create(driver.api->clCreateKernel, driver.api->clReleaseKernel, program,
                       codegen::entry_point);
}

Owned<cl_kernel> build(const Driver& driver, const Target& target, cl_program program) {
  const Api& api = *driver.api;
  const cl_int status = api.clBuildProgram(program, 1, &target.device, target.build_options.c_str(),
                                           nullptr, nullptr);
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    fail("{}: a kernel did not build; HEADROOM_LOG=source prints it. The compiler said:\n{}",
         driver.name,
         driver.text(api.clGetProgramBuildInfo, program, target.device,
                     cl_program_build_info{CL_PROGRAM_BUILD_LOG}));
  }
  if (status != CL_SUCCESS) driver.raise(api.clBuildProgram.name(), status);
  return kernel_of(driver, program);
}

/// OpenCL 1.2 has no command buffers, but a kernel object for each launch keeps its arguments.
class KernelList final : public CommandBuffer {
 public:
  KernelList(const Driver& driver, cl_command_queue queue, std::span<const Dispatch> commands)
      : driver_(driver), queue_(queue), commands_(commands) {
    kernels_.reserve(commands.size());
    for (std::size_t i = 0; i < commands.size(); ++i) {
      kernels_.push_back(program(i).make_kernel());
      program(i).set_arguments(kernels_[i].get(), commands[i]);
    }
  }

  void update(std::span<const std::size_t> changed) override {
    for (const std::size_t i : changed) program(i).set_arguments(kernels_[i].get(), commands_[i]);
  }

  void submit() override {
    driver_.check_not_forked();
    for (std::size_t i = 0; i < commands_.size(); ++i)
      program(i).enqueue(queue_, kernels_[i].get(), commands_[i].groups);
    driver_.call(driver_.api->clFlush, queue_);
  }

 private:
  [[nodiscard]] const OpenclProgram& program(std::size_t index) const {
    return *static_cast<const OpenclProgram*>(commands_[index].program);
  }

  const Driver& driver_;
  cl_command_queue queue_;
  std::span<const Dispatch> commands_;
  std::vector<Owned<cl_kernel>> kernels_;
};

}  // namespace

OpenclProgram::OpenclProgram(const Driver& driver, const Target& target, Owned<cl_program> program,
                             std::size_t group_size)
    : driver_(driver),
      group_size_(group_size),
      program_(std::move(program)),
      kernel_(build(driver, target, program_.get())) {}

OpenclProgram::OpenclProgram(const Driver& driver, const Target& target, cl_context context,
                             const std::string& source, std::size_t group_size)
    : OpenclProgram(driver, target, from_source(driver, context, source), group_size) {}

OpenclProgram::OpenclProgram(const Driver& driver, const Target& target, cl_context context,
                             std::span<const std::byte> binary, std::size_t group_size)
    : OpenclProgram(driver, target, from_binary(driver, context, target.device, binary),
                    group_size) {}

std::vector<std::byte> OpenclProgram::binary() const {
  // A driver need not offer binaries, so a refusal only means that there is nothing to keep.
  const auto query = [&](cl_program_info what, auto& value) {
    return driver_.api->clGetProgramInfo(program_.get(), what, sizeof value,
                                         static_cast<void*>(&value), nullptr) == CL_SUCCESS;
  };
  std::size_t size = 0;
  if (!query(CL_PROGRAM_BINARY_SIZES, size) || size == 0) return {};
  std::vector<std::byte> bytes(size);
  std::byte* data = bytes.data();
  if (!query(CL_PROGRAM_BINARIES, data)) return {};
  return bytes;
}

void OpenclProgram::enqueue(cl_command_queue queue, const Dispatch& command) {
  const std::lock_guard lock(arguments_);
  set_arguments(kernel_.get(), command);
  enqueue(queue, kernel_.get(), command.groups);
}

Owned<cl_kernel> OpenclProgram::make_kernel() const { return kernel_of(driver_, program_.get()); }

void OpenclProgram::set_arguments(cl_kernel kernel, const Dispatch& command) const {
  const Api& api = *driver_.api;
  cl_uint index = 0;
  for (const Buffer* buffer : command.buffers) {
    cl_mem memory = memory_of(*buffer);
    driver_.call(api.clSetKernelArg, kernel, index++, sizeof(cl_mem), &memory);
  }
  driver_.call(api.clSetKernelArg, kernel, index, command.parameters.size_bytes(),
               command.parameters.data());
}

void OpenclProgram::enqueue(cl_command_queue queue, cl_kernel kernel, std::int64_t groups) const {
  if (groups == 0) return;
  const std::size_t threads = static_cast<std::size_t>(groups) * group_size_;
  driver_.call(driver_.api->clEnqueueNDRangeKernel, queue, kernel, 1U, nullptr, &threads,
               &group_size_, 0U, nullptr, nullptr);
}

std::unique_ptr<CommandBuffer> make_command_buffer(const Driver& driver, cl_command_queue queue,
                                                   std::span<const Dispatch> commands) {
  return std::make_unique<KernelList>(driver, queue, commands);
}

}  // namespace headroom::backend::opencl
