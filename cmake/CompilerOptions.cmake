# Everything here is scoped to Headroom's folders, so an enclosing project sees none of it.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

# The hot loops are vectorised explicitly; -O3 would add only build time and size.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Debug, Release, RelWithDebInfo or MinSizeRel" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion)
  # clang blames the caller of std::stable_sort for a deprecated call inside libstdc++ 12.
  # g++ still reports real ones.
  add_compile_options($<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
elseif(NOT CMAKE_CXX_FLAGS MATCHES "-O")
  # A project that chose no build type still wants a fast library.
  add_compile_options($<$<CONFIG:>:-O2>)
endif()

# Precompiled headers halve a fresh build, but defeat ccache and its kind.
if(CMAKE_CXX_COMPILER_LAUNCHER OR NOT PROJECT_IS_TOP_LEVEL)
  set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
endif()
set(HEADROOM_COMMON_HEADERS <algorithm> <array> <cmath> <filesystem> <functional> <memory> <mutex>
  <optional> <ranges> <span> <string> <unordered_map> <variant> <vector> <fmt/format.h>)

if(HEADROOM_WERROR)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Werror>)
endif()

if(HEADROOM_SANITIZE)
  add_compile_options(-fsanitize=${HEADROOM_SANITIZE} -fno-sanitize-recover=all
    -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${HEADROOM_SANITIZE})
  # Instrumented loops cannot be vectorised, and clang warns of each.
  add_compile_options($<$<CXX_COMPILER_ID:Clang,AppleClang>:-Wno-pass-failed>)
endif()

if(HEADROOM_FUZZ AND NOT CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  message(FATAL_ERROR "HEADROOM_FUZZ needs libFuzzer: configure with CXX=clang++")
endif()
