add_executable(headroom_bench headroom_bench.cpp)
target_link_libraries(headroom_bench PRIVATE headroom)
set_target_properties(headroom_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(allocation_bench allocation.cpp)
target_include_directories(allocation_bench PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(allocation_bench PRIVATE headroom fmt::fmt)
set_target_properties(allocation_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
