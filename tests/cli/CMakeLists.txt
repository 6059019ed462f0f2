if(NOT TARGET headroom_tool)
  return()
endif()

string(REPLACE ";" "," devices "${HEADROOM_TEST_DEVICES}")
foreach(topic commands expressions faults npy probe samplers streaming)
  add_test(NAME cli.${topic}
    COMMAND ${Python3_EXECUTABLE} -B -m pytest -q -p no:cacheprovider
      ${CMAKE_CURRENT_SOURCE_DIR}/test_${topic}.py)
  set_tests_properties(cli.${topic} PROPERTIES LABELS cli ENVIRONMENT
    "HEADROOM_TOOL=$<TARGET_FILE:headroom_tool>;HEADROOM_TEST_DEVICES=${devices};${HEADROOM_TEST_ENVIRONMENT}")
endforeach()

if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  add_library(unruly_opencl MODULE unruly_opencl.cpp)
  target_include_directories(unruly_opencl SYSTEM PRIVATE ${HEADROOM_OPENCL_INCLUDE_DIR})
  target_link_libraries(unruly_opencl PRIVATE ${CMAKE_DL_LIBS})
  add_library(probe_plugin MODULE probe_plugin.cpp)
  target_link_libraries(probe_plugin PRIVATE headroom)
  set_property(TEST cli.probe APPEND PROPERTY ENVIRONMENT
    HEADROOM_UNRULY_OPENCL=$<TARGET_FILE:unruly_opencl>
    HEADROOM_PROBE_PLUGIN=$<TARGET_FILE:probe_plugin>)
endif()
