# Install rules. The installed tree names no absolute path of its own, so it can be moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/headroom)

install(TARGETS headroom EXPORT headroom-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/headroom TYPE INCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC RENAME copyright)

# Whoever links the static library must link what it uses.
if(BUILD_SHARED_LIBS)
  set(is_static OFF)
  set(pc_requires "")
  set(pc_system_libs "")
else()
  set(is_static ON)
  set(pc_requires "fmt libhwy-contrib libhwy sleef")
  list(TRANSFORM CMAKE_DL_LIBS PREPEND -l OUTPUT_VARIABLE dl_flag)
  set(pc_system_libs "-pthread ${dl_flag}")
endif()

# find_package(headroom)
install(EXPORT headroom-targets NAMESPACE headroom:: DESTINATION ${package_dir})
configure_file(${CMAKE_CURRENT_LIST_DIR}/headroom-config.cmake.in
  package/headroom-config.cmake @ONLY)
write_basic_package_version_file(package/headroom-config-version.cmake
  COMPATIBILITY SameMinorVersion)
install(FILES
  ${PROJECT_BINARY_DIR}/package/headroom-config.cmake
  ${PROJECT_BINARY_DIR}/package/headroom-config-version.cmake
  ${CMAKE_CURRENT_LIST_DIR}/headroom-simd.cmake
  DESTINATION ${package_dir})

# pkg-config
file(RELATIVE_PATH pc_to_include
  ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/headroom.pc.in package/headroom.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/package/headroom.pc
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
