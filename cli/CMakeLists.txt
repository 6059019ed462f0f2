find_package(CLI11 2.1 QUIET)
headroom_require(CLI11_FOUND "CLI11, for the headroom command" libcli11-dev)
find_package(nlohmann_json 3.9 QUIET)
headroom_require(nlohmann_json_FOUND "nlohmann-json, for the headroom command" nlohmann-json3-dev)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(headroom_tool ${sources})
set_target_properties(headroom_tool PROPERTIES
  OUTPUT_NAME headroom
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(headroom_tool PRIVATE . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(headroom_tool PRIVATE
  headroom fmt::fmt CLI11::CLI11 nlohmann_json::nlohmann_json Threads::Threads)
set_property(SOURCE selftest.cpp PROPERTY COMPILE_DEFINITIONS
  HEADROOM_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
# These run once and hold the two large header libraries, which are slow to optimise.
set_property(SOURCE main.cpp devices.cpp probe_report.cpp PROPERTY COMPILE_OPTIONS -O0)

if(HEADROOM_INSTALL)
  include(GNUInstallDirs)
  if(BUILD_SHARED_LIBS)
    file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
    set_target_properties(headroom_tool PROPERTIES
      INSTALL_RPATH $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>/${libraries})
  endif()
  install(TARGETS headroom_tool)
endif()
