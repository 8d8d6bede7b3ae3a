# A project of its own: cmake -S examples -B /tmp/examples -DCMAKE_PREFIX_PATH=<where kpconv is installed>
cmake_minimum_required(VERSION 3.18)
project(kpconv_examples LANGUAGES C CXX)
set(CMAKE_CXX_STANDARD 17)

if(NOT TARGET kpconv::kpconv)
  find_package(kpconv REQUIRED)
endif()

foreach(name operators graph label_cloud make_village relabel robot_loop)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE kpconv::kpconv)
endforeach()

# PCL's clouds need only its headers, and Eigen's and Boost's.
find_path(PCL_HEADERS pcl/point_cloud.h HINTS ${PCL_ROOT}/include PATH_SUFFIXES pcl-1.13 pcl-1.14 pcl-1.15)
find_package(Eigen3 QUIET NO_MODULE)
if(PCL_HEADERS AND Eigen3_FOUND)
  target_include_directories(robot_loop SYSTEM PRIVATE ${PCL_HEADERS})
  target_link_libraries(robot_loop PRIVATE Eigen3::Eigen)
  target_compile_definitions(robot_loop PRIVATE HAVE_PCL)
endif()

add_executable(from_c from_c.c)
target_link_libraries(from_c PRIVATE kpconv::kpconv)

find_package(CUDAToolkit QUIET)
if(CUDAToolkit_FOUND)
  find_package(Threads REQUIRED)
  add_executable(cuda_stream cuda_stream.cpp)
  target_link_libraries(cuda_stream PRIVATE kpconv::kpconv CUDA::cudart_static)
endif()
