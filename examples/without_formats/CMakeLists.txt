# A project that needs only search, subsampling, convolution and models. It builds the library without the
# point-cloud formats, so without LASzip, liblzf, stb and CLI11:
#
#     cmake -S examples/without_formats -B build/without_formats && cmake --build build/without_formats
cmake_minimum_required(VERSION 3.25)
project(without_formats LANGUAGES CXX)

set(KPCONV_FORMATS OFF)
add_subdirectory(../.. kpconv)

foreach(name operators graph)
  add_executable(${name} ../${name}.cpp)
  target_link_libraries(${name} PRIVATE kpconv::kpconv)
endforeach()
