find_package(liblzf REQUIRED)
find_package(LASzip QUIET)

if(LASzip_FOUND)
  message(STATUS "kpconv: LAZ through ${LASzip_LIBRARY}")
  kpconv_add_floor(io USES ops WITHOUT las/laszip_absent.cpp)
  target_link_libraries(kpconv_io PRIVATE LASzip::LASzip)
else()
  message(STATUS "kpconv: no LAZ, since LASzip was not found. To add it, install LASzip 3.4 "
                 "(conda-forge has it) and configure with -DCMAKE_PREFIX_PATH=<its prefix>.")
  kpconv_add_floor(io USES ops WITHOUT las/laszip.cpp)
endif()
target_link_libraries(kpconv_io PRIVATE liblzf::liblzf)
