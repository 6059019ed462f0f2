# Runs FUZZER RUNS times, from a fresh folder CORPUS that holds each line of SEEDS as a file.

file(REMOVE_RECURSE ${CORPUS})
# Not file(STRINGS): a CMake list cannot hold an unbalanced bracket.
file(READ ${SEEDS} rest)
set(number 0)
while(rest MATCHES "^([^\n]*)\n(.*)$")
  set(rest "${CMAKE_MATCH_2}")
  math(EXPR number "${number} + 1")
  file(WRITE ${CORPUS}/seed-${number} "${CMAKE_MATCH_1}")
endwhile()

execute_process(
  COMMAND ${FUZZER} -seed=1 -runs=${RUNS} -max_len=512 -timeout=20 -reload=0 -verbosity=0
    -print_funcs=0 -print_final_stats=1 ${CORPUS}
  COMMAND_ERROR_IS_FATAL ANY)
