if(NOT TARGET headroom_tool)
  return()
endif()

string(REPLACE ";" "," devices "${HEADROOM_TEST_DEVICES}")
foreach(topic commands expressions faults npy samplers)
  add_test(NAME cli.${topic}
    COMMAND ${Python3_EXECUTABLE} -B -m pytest -q -p no:cacheprovider
      ${CMAKE_CURRENT_SOURCE_DIR}/test_${topic}.py)
  set_tests_properties(cli.${topic} PROPERTIES LABELS cli ENVIRONMENT
    "HEADROOM_TOOL=$<TARGET_FILE:headroom_tool>;HEADROOM_TEST_DEVICES=${devices};${HEADROOM_TEST_ENVIRONMENT}")
endforeach()
