#include "drivers/opencl_faults.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>

#include "backend/opencl/api.hpp"

namespace {

constexpr const char* loader = "libOpenCL.so.1";

cl_int& fault(const std::string& function) {
  // Never destroyed: the runtime drains its queues as the process ends.
  static auto* const faults = new std::map<std::string, cl_int>;
  return (*faults)[function];
}

template <class... Arguments>
cl_int forward(const char* function, Arguments... arguments) {
  if (fault(function) != CL_SUCCESS) return fault(function);
  const headroom::os::Library library(loader);
  return headroom::os::Function<cl_int(Arguments...)>(library, function)(arguments...);
}

}  // namespace

void headroom::test::intercept_opencl() { dlopen(loader, RTLD_NOW | RTLD_GLOBAL); }

void headroom::test::fail_opencl(const std::string& function, int status) {
  fault(function) = status;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info what, size_t size, void* value,
                         size_t* needed) {
  // The loader in CUDA 13 has done this by now.
  if (char* list = std::getenv("OCL_ICD_FILENAMES"))
    std::replace(list, list + std::strlen(list), ':', '\0');
  return forward(__func__, platform, what, size, value, needed);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                              const size_t* offset, const size_t* global, const size_t* local,
                              cl_uint waits, const cl_event* wait_list, cl_event* event) {
  return forward(__func__, queue, kernel, dimensions, offset, global, local, waits, wait_list,
                 event);
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                           size_t size, void* to, cl_uint waits, const cl_event* wait_list,
                           cl_event* event) {
  return forward(__func__, queue, buffer, blocking, offset, size, to, waits, wait_list, event);
}

cl_int clWaitForEvents(cl_uint count, const cl_event* events) {
  return forward(__func__, count, events);
}

cl_int clGetEventInfo(cl_event event, cl_event_info what, size_t size, void* value,
                      size_t* needed) {
  if (fault(__func__) == CL_SUCCESS) return forward(__func__, event, what, size, value, needed);
  *static_cast<cl_int*>(value) = fault(__func__);
  return CL_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
