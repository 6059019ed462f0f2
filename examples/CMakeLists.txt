add_executable(sum_exp sum_exp.cpp)
target_link_libraries(sum_exp PRIVATE headroom::headroom)

add_executable(random_walk random_walk.cpp)
target_link_libraries(random_walk PRIVATE headroom::headroom)
