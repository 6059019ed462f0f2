#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "os/library.hpp"

namespace headroom::backend::opencl {

/// `Api{os::Library(...)}` finds every function, or throws.
struct Api {
  os::Library library;

// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming): OpenCL's own names
#define HEADROOM_FIND(name) \
  os::Function<decltype(::name)> name { library, #name }
  HEADROOM_FIND(clGetPlatformIDs);
  HEADROOM_FIND(clGetPlatformInfo);
  HEADROOM_FIND(clGetDeviceIDs);
  HEADROOM_FIND(clGetDeviceInfo);
  HEADROOM_FIND(clCreateContext);
  HEADROOM_FIND(clReleaseContext);
  HEADROOM_FIND(clCreateCommandQueue);
  HEADROOM_FIND(clReleaseCommandQueue);
  HEADROOM_FIND(clFlush);
  HEADROOM_FIND(clFinish);
  HEADROOM_FIND(clCreateBuffer);
  HEADROOM_FIND(clSetMemObjectDestructorCallback);
  HEADROOM_FIND(clReleaseMemObject);
  HEADROOM_FIND(clEnqueueWriteBuffer);
  HEADROOM_FIND(clEnqueueReadBuffer);
  HEADROOM_FIND(clEnqueueMapBuffer);
  HEADROOM_FIND(clEnqueueUnmapMemObject);
  HEADROOM_FIND(clCreateProgramWithSource);
  HEADROOM_FIND(clCreateProgramWithBinary);
  HEADROOM_FIND(clBuildProgram);
  HEADROOM_FIND(clGetProgramBuildInfo);
  HEADROOM_FIND(clGetProgramInfo);
  HEADROOM_FIND(clReleaseProgram);
  HEADROOM_FIND(clCreateKernel);
  HEADROOM_FIND(clSetKernelArg);
  HEADROOM_FIND(clReleaseKernel);
  HEADROOM_FIND(clEnqueueNDRangeKernel);
  HEADROOM_FIND(clEnqueueMarkerWithWaitList);
  HEADROOM_FIND(clGetEventInfo);
  HEADROOM_FIND(clWaitForEvents);
  HEADROOM_FIND(clReleaseEvent);
#undef HEADROOM_FIND
  // NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)
};

/// "CL_OUT_OF_RESOURCES", or "error -9999" for a vendor's own code.
std::string status_name(cl_int status);

/// Whether this process was forked after the first call. It then has none of the driver's
/// threads, and would wait for them for ever.
bool forked();

template <class Handle>
struct Release {
  os::Function<cl_int(Handle)> release;
  void operator()(Handle handle) const { release(handle); }
};

/// One reference to an OpenCL object.
template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release<Handle>>;

/// The API, with errors turned into exceptions that begin with `name`.
struct Driver {
  std::shared_ptr<const Api> api;
  std::string name;

  /// For a call that may be refused, but loses nothing.
  template <class Function, class... Arguments>
  void call(const Function& function, Arguments... arguments) const {
    // NOLINTNEXTLINE(bugprone-multi-level-implicit-pointer-conversion): any value goes as void*
    const cl_int status = function(arguments...);
    if (status != CL_SUCCESS) raise(function.name(), status);
  }

  /// For a function whose last parameter takes the status.
  template <class Function, class Handle, class... Arguments>
  [[nodiscard]] Owned<Handle> create(const Function& function,
                                     const os::Function<cl_int(Handle)>& release,
                                     Arguments... arguments) const {
    cl_int status = CL_SUCCESS;
    Owned<Handle> made(function(arguments..., &status), {release});
    if (status != CL_SUCCESS) raise(function.name(), status);
    return made;
  }

  /// A string from one of the clGet...Info functions.
  template <class Function, class... Arguments>
  [[nodiscard]] std::string text(const Function& function, Arguments... arguments) const {
    std::size_t size = 0;
    call(function, arguments..., std::size_t{0}, nullptr, &size);
    std::string value(size, '\0');
    if (size > 0) call(function, arguments..., size, value.data(), nullptr);
    value.erase(value.find_last_not_of(std::string_view(" \n\0", 3)) + 1);
    return value.erase(0, value.find_first_not_of(' '));
  }

  void check_not_forked() const;

  [[noreturn]] void raise(const char* function, cl_int status) const;
  /// For work that was accepted and then failed. Never `OutOfMemory`, since no retry brings back
  /// its results.
  [[noreturn]] void raise_lost_work(const char* function, cl_int status) const;
};

}  // namespace headroom::backend::opencl
