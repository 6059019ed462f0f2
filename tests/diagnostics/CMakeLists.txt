add_test(NAME diagnostics
  COMMAND ${Python3_EXECUTABLE} -B -m pytest -q -p no:cacheprovider
    ${CMAKE_CURRENT_SOURCE_DIR}/test_messages.py)
set_tests_properties(diagnostics PROPERTIES LABELS diagnostics ENVIRONMENT CXX=${CMAKE_CXX_COMPILER})
