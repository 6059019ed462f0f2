file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(headroom ${sources})
add_library(headroom::headroom ALIAS headroom)
set_target_properties(headroom PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

target_compile_features(headroom PUBLIC cxx_std_20)
target_include_directories(headroom PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> PRIVATE .)
target_include_directories(headroom SYSTEM PRIVATE ${HEADROOM_HWY_INCLUDE_DIR}
  ${HEADROOM_SLEEF_INCLUDE_DIR} ${HEADROOM_XXHASH_INCLUDE_DIR} ${HEADROOM_OPENCL_INCLUDE_DIR})
target_link_libraries(headroom PRIVATE
  fmt::fmt headroom::hwy headroom::sleef Threads::Threads ${CMAKE_DL_LIBS})
set_property(SOURCE base/version.cpp PROPERTY COMPILE_DEFINITIONS HEADROOM_VERSION="${PROJECT_VERSION}")

# Position-independent code would otherwise cost inlining.
target_compile_options(headroom PRIVATE $<$<PLATFORM_ID:Linux>:-fno-semantic-interposition>)
# g++ would clear and copy each shape with `rep`, whose start takes longer than all the work.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(short_blocks vector_loop:512:noalign,libcall:-1:noalign)
  target_compile_options(headroom PRIVATE
    -mmemset-strategy=${short_blocks} -mmemcpy-strategy=${short_blocks})
endif()
# A prefetch for writing. The x86-64 processors that lack it ignore it.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT APPLE)
  target_compile_options(headroom PRIVATE -mprfchw)
endif()
# Every operation rounds on its own, whatever flags the enclosing project uses.
target_compile_options(headroom PRIVATE -fno-fast-math -ffp-contract=off)
# The CPU's routines are plain loops; these let the compiler vectorise every one of them.
file(GLOB routines backend/cpu/simd/*.cpp)
set_property(SOURCE ${routines} PROPERTY COMPILE_OPTIONS
  -O2 -fopenmp-simd -fno-math-errno -fno-trapping-math)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_property(SOURCE backend/cpu/sleef/avx2.cpp PROPERTY COMPILE_OPTIONS -mavx2 -mfma)
  set_property(SOURCE backend/cpu/sleef/avx512.cpp PROPERTY COMPILE_OPTIONS -mavx512f)
endif()

target_precompile_headers(headroom PRIVATE ${HEADROOM_COMMON_HEADERS})
set_property(SOURCE ${routines} backend/cpu/sleef/avx2.cpp backend/cpu/sleef/avx512.cpp
  PROPERTY SKIP_PRECOMPILE_HEADERS ON)
