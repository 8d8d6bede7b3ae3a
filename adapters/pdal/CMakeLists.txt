# Also a project of its own: cmake -S adapters/pdal -B /tmp/stage -DCMAKE_PREFIX_PATH=<kpconv's and PDAL's>
cmake_minimum_required(VERSION 3.18)
project(kpconv_pdal LANGUAGES CXX)
include(GNUInstallDirs)

if(NOT TARGET kpconv::kpconv)
  find_package(kpconv REQUIRED)
endif()
find_package(PDAL REQUIRED CONFIG)

# PDAL finds a stage by this name.
add_library(pdal_plugin_filter_kpconv MODULE filter.cpp dimensions.cpp)
target_link_libraries(pdal_plugin_filter_kpconv PRIVATE kpconv::kpconv pdalcpp $<TARGET_NAME_IF_EXISTS:kpconv_options>)
set_property(TARGET pdal_plugin_filter_kpconv APPEND PROPERTY INSTALL_RPATH $ORIGIN)
install(TARGETS pdal_plugin_filter_kpconv LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
