add_executable(sum_exp sum_exp.cpp)
target_link_libraries(sum_exp PRIVATE headroom::headroom)
