#include "backend/opencl/api.hpp"

#include <pthread.h>

#include <atomic>

#include "base/fail.hpp"

namespace headroom::backend::opencl {

std::string status_name(cl_int status) {
#define HEADROOM_NAME(code) \
  case code: return #code
  switch (status) {
    HEADROOM_NAME(CL_DEVICE_NOT_FOUND);
    HEADROOM_NAME(CL_DEVICE_NOT_AVAILABLE);
    HEADROOM_NAME(CL_COMPILER_NOT_AVAILABLE);
    HEADROOM_NAME(CL_MEM_OBJECT_ALLOCATION_FAILURE);
    HEADROOM_NAME(CL_OUT_OF_RESOURCES);
    HEADROOM_NAME(CL_OUT_OF_HOST_MEMORY);
    HEADROOM_NAME(CL_BUILD_PROGRAM_FAILURE);
    HEADROOM_NAME(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    HEADROOM_NAME(CL_INVALID_VALUE);
    HEADROOM_NAME(CL_INVALID_PLATFORM);
    HEADROOM_NAME(CL_INVALID_DEVICE);
    HEADROOM_NAME(CL_INVALID_CONTEXT);
    HEADROOM_NAME(CL_INVALID_COMMAND_QUEUE);
    HEADROOM_NAME(CL_INVALID_HOST_PTR);
    HEADROOM_NAME(CL_INVALID_MEM_OBJECT);
    HEADROOM_NAME(CL_INVALID_BINARY);
    HEADROOM_NAME(CL_INVALID_BUILD_OPTIONS);
    HEADROOM_NAME(CL_INVALID_PROGRAM);
    HEADROOM_NAME(CL_INVALID_PROGRAM_EXECUTABLE);
    HEADROOM_NAME(CL_INVALID_KERNEL_NAME);
    HEADROOM_NAME(CL_INVALID_KERNEL);
    HEADROOM_NAME(CL_INVALID_ARG_INDEX);
    HEADROOM_NAME(CL_INVALID_ARG_VALUE);
    HEADROOM_NAME(CL_INVALID_ARG_SIZE);
    HEADROOM_NAME(CL_INVALID_KERNEL_ARGS);
    HEADROOM_NAME(CL_INVALID_WORK_GROUP_SIZE);
    HEADROOM_NAME(CL_INVALID_WORK_ITEM_SIZE);
    HEADROOM_NAME(CL_INVALID_EVENT);
    HEADROOM_NAME(CL_INVALID_OPERATION);
    HEADROOM_NAME(CL_INVALID_BUFFER_SIZE);
    HEADROOM_NAME(CL_INVALID_GLOBAL_WORK_SIZE);
    default: return fmt::format("error {}", status);
  }
#undef HEADROOM_NAME
}

bool forked() {
  static std::atomic<bool> in_child = false;
  [[maybe_unused]] static const int watching =
      pthread_atfork(nullptr, nullptr, [] { in_child = true; });
  return in_child;
}

void Driver::check_not_forked() const {
  if (forked())
    fail("{}: OpenCL does not survive fork(); fork before the first use of a device", name);
}

void Driver::raise(const char* function, cl_int status) const {
  const std::string what =
      fmt::format("{}: {} failed with {}", name, function, status_name(status));
  // Most drivers find a buffer its memory only when a command first needs it.
  if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_RESOURCES ||
      status == CL_OUT_OF_HOST_MEMORY) {
    fail<OutOfMemory>("{}; free some arrays, or see what else is using the device", what);
  }
  fail("{}", what);
}

void Driver::raise_lost_work(const char* function, cl_int status) const {
  fail(
      "{}: work failed on the device ({} gave {}); its results are lost, and the device may be "
      "too until the program is restarted",
      name, function, status_name(status));
}

}  // namespace headroom::backend::opencl
