cmake_minimum_required(VERSION 3.22)
project(headroom VERSION 0.1.0 LANGUAGES CXX
  DESCRIPTION "Array computing and simulation on any GPU, within the memory that is really there")

option(HEADROOM_BUILD_TOOL "Build the headroom command" ${PROJECT_IS_TOP_LEVEL})
option(HEADROOM_BUILD_TESTS "Build the tests" OFF)
option(HEADROOM_BUILD_BENCH "Build the benchmarks" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion)

add_subdirectory(src)
if(HEADROOM_BUILD_TOOL)
  add_subdirectory(cli)
endif()
if(HEADROOM_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(HEADROOM_BUILD_BENCH)
  add_subdirectory(bench)
endif()
