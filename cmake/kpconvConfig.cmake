include("${CMAKE_CURRENT_LIST_DIR}/kpconvTargets.cmake")
