cmake_minimum_required(VERSION 3.25)
project(kpconv VERSION 0.1.0 DESCRIPTION "Kernel point convolution on point clouds" LANGUAGES CXX)

option(KPCONV_CUDA "Build the CUDA back end where nvcc is found" ON)
option(KPCONV_BUILD_PROGRAM "Build the kpconv program" ${PROJECT_IS_TOP_LEVEL})
option(KPCONV_BUILD_EXAMPLES "Build the examples" OFF)
option(KPCONV_BUILD_TESTS "Build the tests" OFF)
option(KPCONV_BUILD_BENCHMARKS "Build the benchmarks" OFF)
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

find_package(fmt REQUIRED)
find_package(Threads REQUIRED)
find_package(TBB REQUIRED)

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

# The tests link these objects directly, to reach what the shared library hides.
add_library(kpconv_objects OBJECT)
set_target_properties(kpconv_objects PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_include_directories(kpconv_objects PUBLIC include src)
target_compile_definitions(kpconv_objects PRIVATE KPCONV_VERSION="${PROJECT_VERSION}")
target_link_libraries(kpconv_objects PUBLIC kpconv_options fmt::fmt TBB::tbb Threads::Threads ${CMAKE_DL_LIBS})

if(SKBUILD_PROJECT_NAME STREQUAL PROJECT_NAME)
  set(KPCONV_WHEEL ON)
  include(cmake/pip.cmake)
endif()
include(cmake/cuda.cmake)
foreach(part core cpu gpu cuda opencl ops net io pipeline c)
  add_subdirectory(src/${part})
endforeach()

add_library(kpconv SHARED)
add_library(kpconv::kpconv ALIAS kpconv)
target_link_libraries(kpconv PRIVATE kpconv_objects)
target_compile_features(kpconv INTERFACE cxx_std_17)
target_include_directories(kpconv INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(kpconv PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
target_link_options(kpconv PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
set_property(TARGET kpconv PROPERTY LINK_DEPENDS ${PROJECT_SOURCE_DIR}/cmake/exports.map)

if(KPCONV_BUILD_PROGRAM OR KPCONV_BUILD_TESTS)
  add_subdirectory(cli)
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
