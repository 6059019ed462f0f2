find_package(GTest CONFIG QUIET)
headroom_require(GTest_FOUND "GoogleTest and GoogleMock, for the tests" "libgtest-dev libgmock-dev")

if(NOT Python3_EXECUTABLE AND EXISTS ${PROJECT_SOURCE_DIR}/.venv/bin/python)
  set(Python3_EXECUTABLE ${PROJECT_SOURCE_DIR}/.venv/bin/python)
endif()
find_package(Python3 REQUIRED COMPONENTS Interpreter)

include(${PROJECT_SOURCE_DIR}/cmake/DeviceTests.cmake)

# Optimising GoogleTest's macros takes far longer than running them. Expected values, like the
# library's, round at every operation.
add_compile_options(-O0 -ffp-contract=off)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(test_support PUBLIC headroom fmt::fmt GTest::gmock GTest::gtest_main)
target_compile_options(test_support PRIVATE -O1)  # The oracles' loops are here.

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE test_support)
add_test(NAME unit_tests COMMAND unit_tests --gtest_brief=1)
set_tests_properties(unit_tests PROPERTIES LABELS unit ENVIRONMENT "${HEADROOM_TEST_ENVIRONMENT}")

file(GLOB suite_sources CONFIGURE_DEPENDS suite/*.cpp)
add_executable(suite_tests ${suite_sources})
target_link_libraries(suite_tests PRIVATE test_support)
headroom_add_device_tests(suite_tests SHARDS 4)

# OpenCL lets a device allow just one thread in a group, and PoCL can be told to.
if(opencl IN_LIST HEADROOM_TEST_DEVICES)
  set(sample Reductions.* Scans.FollowNumPy *.SortsRowByRow *.TransposeTilesOfAnyShape Probe.*)
  list(JOIN sample : sample)
  set(environment HEADROOM_DEVICE=opencl POCL_MAX_WORK_GROUP_SIZE=1
    ${HEADROOM_TEST_ENVIRONMENT} ${HEADROOM_TEST_ENVIRONMENT_opencl})
  add_test(NAME lone_threads.opencl COMMAND suite_tests --gtest_brief=1 --gtest_filter=${sample})
  set_tests_properties(lone_threads.opencl PROPERTIES LABELS opencl ENVIRONMENT "${environment}")
endif()

# The sanitizers bring an operator new of their own.
if(NOT HEADROOM_SANITIZE)
  add_executable(heap_tests heap/replay_test.cpp)
  target_link_libraries(heap_tests PRIVATE test_support)
  headroom_add_device_tests(heap_tests)
endif()

add_subdirectory(cli)
add_subdirectory(diagnostics)
add_subdirectory(distributions)
add_subdirectory(drivers)
add_subdirectory(examples)
add_subdirectory(numpy)
add_subdirectory(metal)
if(HEADROOM_FUZZ)
  add_subdirectory(fuzz)
endif()

# One precompiled header serves every test program, and saves each file about three seconds.
if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
  file(CONFIGURE OUTPUT empty.cxx CONTENT "")
  add_library(test_headers OBJECT ${CMAKE_CURRENT_BINARY_DIR}/empty.cxx)
  target_link_libraries(test_headers PRIVATE fmt::fmt GTest::gmock)
  target_precompile_headers(test_headers PRIVATE
    ${HEADROOM_COMMON_HEADERS} <gmock/gmock.h> <gtest/gtest.h>)
  foreach(program unit_tests suite_tests driver_tests heap_tests metal_tests numpy_tests)
    if(TARGET ${program})
      target_precompile_headers(${program} REUSE_FROM test_headers)
    endif()
  endforeach()
endif()
