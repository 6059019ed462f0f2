# A user's project. It finds an installed Headroom, or with GIT_URL and GIT_TAG fetches one.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

# What using Headroom must leave as it was.
function(describe_project result)
  get_directory_property(options COMPILE_OPTIONS)
  set(${result} "type '${CMAKE_BUILD_TYPE}', standard '${CMAKE_CXX_STANDARD}', flags \
'${CMAKE_CXX_FLAGS}' '${CMAKE_CXX_FLAGS_RELEASE}' '${options}', shared '${BUILD_SHARED_LIBS}'"
    PARENT_SCOPE)
endfunction()

describe_project(before)
if(GIT_URL)
  include(FetchContent)
  FetchContent_Declare(headroom GIT_REPOSITORY ${GIT_URL} GIT_TAG ${GIT_TAG})
  FetchContent_MakeAvailable(headroom)

  get_directory_property(folders DIRECTORY ${headroom_SOURCE_DIR} SUBDIRECTORIES)
  if(NOT folders STREQUAL "${headroom_SOURCE_DIR}/src" OR EXISTS ${CMAKE_BINARY_DIR}/CPackConfig.cmake)
    message(FATAL_ERROR "Headroom added more than its library: ${folders}")
  endif()
else()
  find_package(headroom 0.1 REQUIRED)
endif()
describe_project(after)
if(NOT before STREQUAL after)
  message(FATAL_ERROR "Headroom changed this project from\n${before}\nto\n${after}")
endif()

add_executable(consumer consumer.cpp)
target_link_libraries(consumer PRIVATE headroom::headroom)

# A plug-in or a Python module needs the library to be position-independent.
add_library(plugin MODULE consumer.cpp)
target_link_libraries(plugin PRIVATE headroom::headroom)
