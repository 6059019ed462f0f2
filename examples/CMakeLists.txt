add_executable(sum_exp sum_exp.cpp)
target_link_libraries(sum_exp PRIVATE headroom::headroom)

add_executable(random_walk random_walk.cpp)
target_link_libraries(random_walk PRIVATE headroom::headroom)

find_path(HEADROOM_GC_INCLUDE_DIR gc/gc.h)
find_library(HEADROOM_GC_LIBRARY gc)
if(HEADROOM_GC_INCLUDE_DIR AND HEADROOM_GC_LIBRARY)
  add_executable(garbage_collector garbage_collector.cpp)
  target_include_directories(garbage_collector SYSTEM PRIVATE ${HEADROOM_GC_INCLUDE_DIR})
  target_link_libraries(garbage_collector PRIVATE headroom::headroom ${HEADROOM_GC_LIBRARY})
endif()
