# `cpack` in the build folder makes a .tar.gz and, where dpkg is present, a .deb.

set(CPACK_PACKAGE_CONTACT "The Headroom authors")
set(CPACK_PACKAGE_DESCRIPTION
  "A C++20 library and command-line tool that fuses array expressions and runs\nthem on the CPU, CUDA or OpenCL.")
set(CPACK_PACKAGE_FILE_NAME
  headroom-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_SOURCE_GENERATOR "")  # That is what `git archive` is for.

set(CPACK_GENERATOR TGZ)
find_program(HEADROOM_DPKG_SHLIBDEPS dpkg-shlibdeps)
mark_as_advanced(HEADROOM_DPKG_SHLIBDEPS)
if(HEADROOM_DPKG_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "ocl-icd-libopencl1, opencl-icd")
if(NOT BUILD_SHARED_LIBS)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libfmt-dev, libhwy-dev, libsleef-dev")
endif()

include(CPack)
