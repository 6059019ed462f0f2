# Finds what the library is built from. GPU drivers and the CUDA toolkit are not among these:
# they are loaded at run time.

# Stops with the way to get `what` unless the variable named by `found` is true.
function(headroom_require found what debian_package)
  if(NOT ${found})
    message(FATAL_ERROR "Headroom needs ${what}, which was not found. On Debian or Ubuntu:\n"
      "  sudo apt-get install ${debian_package}\n"
      "Elsewhere, install it and add its prefix to CMAKE_PREFIX_PATH.")
  endif()
endfunction()

find_package(Threads REQUIRED)

# An enclosing project may have brought its own, and one program should hold only one.
if(NOT TARGET fmt::fmt)
  find_package(fmt 9 QUIET)
  headroom_require(fmt_FOUND "{fmt} 9 or later" libfmt-dev)
endif()

include(${CMAKE_CURRENT_LIST_DIR}/headroom-simd.cmake)
find_path(HEADROOM_HWY_INCLUDE_DIR hwy/highway.h)
find_path(HEADROOM_SLEEF_INCLUDE_DIR sleef.h)
find_path(HEADROOM_XXHASH_INCLUDE_DIR xxhash.h)
# Homebrew keeps these out of its prefix, because macOS has headers of its own under another name.
find_path(HEADROOM_OPENCL_INCLUDE_DIR CL/cl.h
  PATHS $ENV{HOMEBREW_PREFIX} /opt/homebrew /usr/local PATH_SUFFIXES opt/opencl-headers/include)
mark_as_advanced(HEADROOM_HWY_INCLUDE_DIR HEADROOM_SLEEF_INCLUDE_DIR HEADROOM_XXHASH_INCLUDE_DIR
  HEADROOM_OPENCL_INCLUDE_DIR)

headroom_require(HEADROOM_HWY_LIBRARY "the Highway library" libhwy-dev)
headroom_require(HEADROOM_HWY_CONTRIB_LIBRARY "Highway's contrib library" libhwy-dev)
headroom_require(HEADROOM_HWY_INCLUDE_DIR "Highway's headers" libhwy-dev)
headroom_require(HEADROOM_SLEEF_LIBRARY "the SLEEF library" libsleef-dev)
headroom_require(HEADROOM_SLEEF_INCLUDE_DIR "SLEEF's header" libsleef-dev)
headroom_require(HEADROOM_XXHASH_INCLUDE_DIR "xxHash's header" libxxhash-dev)
headroom_require(HEADROOM_OPENCL_INCLUDE_DIR "the Khronos OpenCL headers" opencl-c-headers)
