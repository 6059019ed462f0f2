#pragma once

#include <stdexcept>

namespace headroom {

/// Everything the library throws. The message gives the operation, the values and what to do.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Memory was refused. No array is harmed, and the call can be retried.
class OutOfMemory : public Error {
 public:
  using Error::Error;
};

/// A kernel failed on the device. Thrown by every read of its results and their dependants.
class KernelError : public Error {
 public:
  using Error::Error;
};

}  // namespace headroom
