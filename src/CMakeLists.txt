find_package(fmt REQUIRED)
find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(headroom ${sources})
add_library(headroom::headroom ALIAS headroom)
target_compile_features(headroom PUBLIC cxx_std_20)
target_include_directories(headroom PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> PRIVATE .)
target_link_libraries(headroom PRIVATE fmt::fmt hwy sleef Threads::Threads ${CMAKE_DL_LIBS})
set_property(SOURCE base/version.cpp PROPERTY COMPILE_DEFINITIONS HEADROOM_VERSION="${PROJECT_VERSION}")

# Every operation rounds on its own, whatever flags the enclosing project uses.
target_compile_options(headroom PRIVATE -fno-fast-math -ffp-contract=off)
# The CPU's routines are plain loops; these let the compiler vectorise every one of them.
set_property(SOURCE backend/cpu/routines.cpp PROPERTY COMPILE_OPTIONS
  -O2 -fopenmp-simd -fno-math-errno -fno-trapping-math)
