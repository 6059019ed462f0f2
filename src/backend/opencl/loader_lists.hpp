#pragma once

#include <string>
#include <vector>

namespace headroom::backend::opencl {

/// Mends the environment when it ends. Some of Khronos's loaders, such as CUDA 13's, cut their
/// lists of libraries apart in place, and so leave child processes with only the first.
class KeepLoaderLists {
 public:
  KeepLoaderLists();
  KeepLoaderLists(const KeepLoaderLists&) = delete;
  KeepLoaderLists& operator=(const KeepLoaderLists&) = delete;
  ~KeepLoaderLists();

 private:
  struct List {
    const char* variable;
    char* place;
    std::string text;
  };

  std::vector<List> lists_;
};

}  // namespace headroom::backend::opencl
