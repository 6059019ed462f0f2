# Defines headroom::hwy and headroom::sleef, for those of the two that are found. Not every
# distribution gives them a CMake package. Installed too: users of a static Headroom link them.

find_library(HEADROOM_HWY_LIBRARY hwy)
find_library(HEADROOM_HWY_CONTRIB_LIBRARY hwy_contrib)
find_library(HEADROOM_SLEEF_LIBRARY sleef)
mark_as_advanced(HEADROOM_HWY_LIBRARY HEADROOM_HWY_CONTRIB_LIBRARY HEADROOM_SLEEF_LIBRARY)

if(HEADROOM_HWY_LIBRARY AND HEADROOM_HWY_CONTRIB_LIBRARY AND NOT TARGET headroom::hwy)
  add_library(headroom::hwy UNKNOWN IMPORTED)
  set_target_properties(headroom::hwy PROPERTIES
    IMPORTED_LOCATION "${HEADROOM_HWY_CONTRIB_LIBRARY}"
    INTERFACE_LINK_LIBRARIES "${HEADROOM_HWY_LIBRARY}")
endif()

if(HEADROOM_SLEEF_LIBRARY AND NOT TARGET headroom::sleef)
  add_library(headroom::sleef UNKNOWN IMPORTED)
  set_target_properties(headroom::sleef PROPERTIES IMPORTED_LOCATION "${HEADROOM_SLEEF_LIBRARY}")
endif()
