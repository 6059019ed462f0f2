// Preloaded in front of the real OpenCL driver, this simulates worse ones. Each variable is a
// number of MiB, past which the buffers held meet that fate:
//
//   UNRULY_REFUSE    their first kernel is refused, though they were created without complaint
//   UNRULY_ABORT     the process aborts
//   UNRULY_HANG      the call never returns
//   UNRULY_CORRUPT   one word changes after each kernel
//   UNRULY_DROP      kernels are accepted and never run
//   UNRULY_PAGE      kernels take far longer
//
// UNRULY_CARD makes every device a GPU with that many MiB of its own.

#include <dlfcn.h>
#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <optional>
#include <thread>

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

namespace {

template <class... Arguments>
cl_int forward(const char* function, Arguments... arguments) {
  return reinterpret_cast<cl_int (*)(Arguments...)>(dlsym(RTLD_NEXT, function))(arguments...);
}

std::optional<std::uint64_t> setting(const char* variable) {
  const char* text = std::getenv(variable);
  return text == nullptr ? std::nullopt : std::optional(std::strtoull(text, nullptr, 10) << 20U);
}

struct Books {
  struct Buffer {
    std::uint64_t bytes = 0;
    /// All that was held once it had been made.
    std::uint64_t height = 0;
  };
  std::map<cl_mem, Buffer> buffers;
  std::uint64_t held = 0;
  cl_mem first_argument = nullptr;
};

/// Never destroyed, since it is used as the process ends.
Books& books() {
  static auto* const only = new Books;
  return *only;
}

bool is_past(const char* variable) {
  const auto bytes = setting(variable);
  // A few bytes go to the probe's counter.
  return bytes && books().buffers[books().first_argument].height > *bytes + 4096;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cl_int clGetDeviceInfo(cl_device_id device, cl_device_info what, size_t size, void* value,
                       size_t* needed) {
  const cl_int status = forward(__func__, device, what, size, value, needed);
  const auto card = setting("UNRULY_CARD");
  if (!card || value == nullptr) return status;
  if (what == CL_DEVICE_TYPE) *static_cast<cl_device_type*>(value) = CL_DEVICE_TYPE_GPU;
  if (what == CL_DEVICE_HOST_UNIFIED_MEMORY) *static_cast<cl_bool*>(value) = CL_FALSE;
  if (what == CL_DEVICE_GLOBAL_MEM_SIZE) *static_cast<cl_ulong*>(value) = *card;
  if (what == CL_DEVICE_MAX_MEM_ALLOC_SIZE) *static_cast<cl_ulong*>(value) = *card / 4;
  return status;
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t bytes, void* host,
                      cl_int* status) {
  auto* create = reinterpret_cast<decltype(&clCreateBuffer)>(dlsym(RTLD_NEXT, __func__));
  cl_mem buffer = create(context, flags, bytes, host, status);
  if (buffer != nullptr) books().buffers[buffer] = {bytes, books().held += bytes};
  return buffer;
}

cl_int clReleaseMemObject(cl_mem buffer) {
  books().held -= books().buffers[buffer].bytes;
  books().buffers.erase(buffer);
  return forward(__func__, buffer);
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void* value) {
  if (index == 0) books().first_argument = *static_cast<const cl_mem*>(value);
  return forward(__func__, kernel, index, size, value);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                              const size_t* offset, const size_t* global, const size_t* local,
                              cl_uint waits, const cl_event* wait_list, cl_event* event) {
  if (is_past("UNRULY_REFUSE")) return CL_MEM_OBJECT_ALLOCATION_FAILURE;
  if (is_past("UNRULY_ABORT")) {
    std::puts("the driver's last words");
    std::fflush(stdout);
    std::abort();
  }
  while (is_past("UNRULY_HANG")) pause();
  if (is_past("UNRULY_DROP")) return CL_SUCCESS;
  if (is_past("UNRULY_PAGE")) std::this_thread::sleep_for(std::chrono::milliseconds(250));
  const cl_int status =
      forward(__func__, queue, kernel, dimensions, offset, global, local, waits, wait_list, event);
  if (is_past("UNRULY_CORRUPT")) {
    const std::uint64_t zero = 0;
    forward("clEnqueueWriteBuffer", queue, books().first_argument, cl_bool{CL_TRUE}, size_t{4096},
            sizeof zero, &zero, 0U, nullptr, nullptr);
  }
  return status;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
