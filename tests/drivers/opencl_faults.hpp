#pragma once

#include <string>

// Makes the real OpenCL driver appear to fail. The back end prefers functions that are already in
// the program to the loader's, and these few are.
namespace headroom::test {

/// Before discovery.
void intercept_opencl();

/// Makes one function return `status`, until it is given 0. For clGetEventInfo, `status` is the
/// state that it reports.
void fail_opencl(const std::string& function, int status);

}  // namespace headroom::test
