if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  return()
endif()

add_library(simulated_cuda SHARED
  simulated_cuda/control.cpp simulated_cuda/driver.cpp simulated_cuda/nvrtc.cpp)
target_include_directories(simulated_cuda PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(simulated_cuda PRIVATE Threads::Threads)

# Folders for LD_LIBRARY_PATH. In driver/ and nvrtc/ NVIDIA's names lead to the simulation; in
# no_driver/ and no_nvrtc/ they are empty files, which hide the real libraries.
set(libraries ${CMAKE_CURRENT_BINARY_DIR}/libraries)
function(provide folder)
  foreach(name IN LISTS ARGN)
    file(WRITE ${libraries}/no_${folder}/${name} "")
    file(MAKE_DIRECTORY ${libraries}/${folder})
    add_custom_command(TARGET simulated_cuda POST_BUILD COMMAND ${CMAKE_COMMAND} -E
      create_symlink $<TARGET_FILE:simulated_cuda> ${libraries}/${folder}/${name})
  endforeach()
endfunction()
provide(driver libcuda.so.1)
provide(nvrtc libnvrtc.so.13 libnvrtc.so.12 libnvrtc.so.11.2)

add_executable(driver_tests
  processes.cpp cuda_backend_test.cpp cuda_runtime_test.cpp graph_test.cpp memory_test.cpp
  nvrtc_test.cpp opencl_faults.cpp opencl_test.cpp spill_test.cpp)
target_link_libraries(driver_tests PRIVATE test_support simulated_cuda ${CMAKE_DL_LIBS})
target_include_directories(driver_tests SYSTEM PRIVATE ${HEADROOM_OPENCL_INCLUDE_DIR})
set_property(SOURCE processes.cpp PROPERTY
  COMPILE_DEFINITIONS HEADROOM_SIMULATED_LIBRARIES="${libraries}")
# So that opencl_faults.cpp can stand in front of the OpenCL loader.
set_target_properties(driver_tests PROPERTIES ENABLE_EXPORTS ON)

function(add_driver_test name label filter)
  add_test(NAME ${name} COMMAND driver_tests --gtest_brief=1 --gtest_filter=${filter})
  set_tests_properties(${name} PROPERTIES
    LABELS ${label} ENVIRONMENT "${HEADROOM_TEST_ENVIRONMENT};${ARGN}")
endfunction()

add_driver_test(drivers.simulated_cuda drivers Cuda*)
add_driver_test(drivers.memory drivers Memory*)
if(TARGET garbage_collector)
  add_test(NAME examples.garbage_collector COMMAND garbage_collector 2)
  set_tests_properties(examples.garbage_collector PROPERTIES
    LABELS examples ENVIRONMENT HEADROOM_DEVICE=cpu)
endif()
if(opencl IN_LIST HEADROOM_TEST_DEVICES)
  add_driver_test(drivers.opencl opencl Opencl*)
endif()

find_package(CUDAToolkit 11.2 QUIET)
if(TARGET CUDA::nvrtc)
  target_sources(driver_tests PRIVATE cuda_api_test.cpp)
  target_include_directories(driver_tests SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  get_filename_component(toolkit ${CUDAToolkit_BIN_DIR} DIRECTORY)
  add_driver_test(nvrtc nvrtc Nvrtc* CUDA_HOME=${toolkit})
endif()
