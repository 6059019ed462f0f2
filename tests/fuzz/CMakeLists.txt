# headroom_add_fuzzer(<name> RUNS <n> SOURCES <file>...)
#
# SOURCES are compiled again here, with the coverage that guides libFuzzer; the rest comes from
# the library as it is. The test starts from seeds/<name>.txt, one input a line, and always makes
# the same runs. To search for longer, give the program the folder <name>.corpus and no -runs.
function(headroom_add_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" RUNS SOURCES)
  set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
  add_executable(fuzz_${name} ${name}.cpp ${arg_SOURCES})
  target_include_directories(fuzz_${name} PRIVATE
    ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/cli)
  target_compile_options(fuzz_${name} PRIVATE ${sanitizers} -O1 -gline-tables-only)
  target_link_options(fuzz_${name} PRIVATE ${sanitizers})
  target_link_libraries(fuzz_${name} PRIVATE headroom fmt::fmt)

  add_test(NAME fuzz.${name}
    COMMAND ${CMAKE_COMMAND} -DFUZZER=$<TARGET_FILE:fuzz_${name}> -DRUNS=${arg_RUNS}
      -DSEEDS=${CMAKE_CURRENT_SOURCE_DIR}/seeds/${name}.txt
      -DCORPUS=${CMAKE_CURRENT_BINARY_DIR}/${name}.corpus
      -P ${CMAKE_CURRENT_SOURCE_DIR}/run.cmake)
  set_tests_properties(fuzz.${name} PROPERTIES
    LABELS fuzz ENVIRONMENT "HEADROOM_DEVICE=cpu;${HEADROOM_TEST_ENVIRONMENT}")
endfunction()

file(GLOB expression_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/cli/expression/*.cpp)
headroom_add_fuzzer(expression RUNS 30000 SOURCES ${expression_sources})
headroom_add_fuzzer(npy_header RUNS 40000 SOURCES
  ${PROJECT_SOURCE_DIR}/src/io/npy_header.cpp ${PROJECT_SOURCE_DIR}/src/io/python_literal.cpp
  ${PROJECT_SOURCE_DIR}/src/base/shape.cpp)
