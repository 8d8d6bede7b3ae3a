cmake_minimum_required(VERSION 3.25)
project(kpconv VERSION 0.1.0 DESCRIPTION "Kernel point convolution on point clouds" LANGUAGES CXX)

option(KPCONV_CUDA "Build the CUDA back end where nvcc is found" ON)
option(KPCONV_FORMATS "Build clouds and their files, and labelling and training, which need them" ON)
option(KPCONV_BUILD_PROGRAM "Build the kpconv program, if there are formats" ${PROJECT_IS_TOP_LEVEL})
option(KPCONV_PDAL "Build the stage filters.kpconv where PDAL is found" ${PROJECT_IS_TOP_LEVEL})
option(KPCONV_BUILD_EXAMPLES "Build the examples" OFF)
option(KPCONV_BUILD_TESTS "Build the tests" OFF)
option(KPCONV_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(KPCONV_BUNDLE_LASZIP "Install a copy of a LASzip from outside the system's folders" ON)
option(KPCONV_PRECOMPILE_HEADERS "Build sooner, at the cost of ccache and clang-tidy" OFF)
option(KPCONV_WARNINGS_AS_ERRORS "Stop at a compiler warning" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(GNUInstallDirs)
list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
set(CMAKE_CXX_EXTENSIONS OFF)
# The expressions keep a configuration's name out of the paths, which the bundled model is found by.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}/bin>)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}/lib>)

set(KPCONV_BUNDLED_MODEL ${PROJECT_SOURCE_DIR}/models/airborne.safetensors)

# How all of the project's own C++ is compiled.
add_library(kpconv_options INTERFACE)
target_compile_features(kpconv_options INTERFACE cxx_std_20)
target_compile_options(kpconv_options INTERFACE
  # Every device must round distances and means alike, so only explicit multiply-adds are fused.
  $<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off -Wall -Wextra -Wshadow -Wno-missing-field-initializers>
  $<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${KPCONV_WARNINGS_AS_ERRORS}>>:-Werror>
  # A parent project that names no build type should not get a library that crawls.
  $<$<AND:$<COMPILE_LANGUAGE:CXX>,$<CONFIG:>>:-O3>)
if(KPCONV_PRECOMPILE_HEADERS)
  foreach(header algorithm array cmath filesystem functional map memory optional set span vector fmt/format.h)
    # Without optimisation, GCC 12 then fails on the vector intrinsics.
    target_precompile_headers(kpconv_options INTERFACE
      $<$<AND:$<COMPILE_LANGUAGE:CXX>,$<NOT:$<CONFIG:Debug>>>:<${header}$<ANGLE-R>>)
  endforeach()
endif()

if(SKBUILD_PROJECT_NAME STREQUAL PROJECT_NAME)
  set(KPCONV_WHEEL ON)
  include(cmake/pip.cmake)
endif()
include(cmake/cuda.cmake)
include(cmake/floors.cmake)
set(floors core cpu gpu cuda opencl ops net c)
if(KPCONV_FORMATS)
  list(APPEND floors io label survey train)
endif()
foreach(floor ${floors})
  add_subdirectory(src/${floor})
endforeach()
list(TRANSFORM floors PREPEND kpconv_ OUTPUT_VARIABLE KPCONV_FLOORS)

add_library(kpconv SHARED)
add_library(kpconv::kpconv ALIAS kpconv)
target_link_libraries(kpconv PRIVATE ${KPCONV_FLOORS})
target_compile_features(kpconv INTERFACE cxx_std_17)
target_include_directories(kpconv INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(kpconv PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
target_link_options(kpconv PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
set_property(TARGET kpconv PROPERTY LINK_DEPENDS ${PROJECT_SOURCE_DIR}/cmake/exports.map)

if(NOT KPCONV_FORMATS AND (KPCONV_BUILD_EXAMPLES OR KPCONV_BUILD_TESTS OR KPCONV_BUILD_BENCHMARKS))
  message(FATAL_ERROR "The examples, tests and benchmarks need KPCONV_FORMATS.")
endif()
if(KPCONV_FORMATS AND (KPCONV_BUILD_PROGRAM OR KPCONV_BUILD_TESTS))
  add_subdirectory(cli)
endif()
if(KPCONV_FORMATS AND KPCONV_PDAL AND NOT KPCONV_WHEEL)
  find_package(PDAL 2.6 QUIET CONFIG)
  message(STATUS "PDAL's stage filters.kpconv is built: ${PDAL_FOUND}")
  if(PDAL_FOUND)
    add_subdirectory(adapters/pdal)
  endif()
endif()
if(KPCONV_BUILD_EXAMPLES OR KPCONV_BUILD_TESTS)
  add_subdirectory(examples)
endif()
include(cmake/install.cmake)
if(KPCONV_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(KPCONV_BUILD_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
