kpconv_add_test_program(io
  cloud_test.cpp convert_test.cpp fixtures.cpp las_test.cpp laz_test.cpp pcd_test.cpp ply_test.cpp
  samples_test.cpp stream_test.cpp table_test.cpp units_test.cpp)

find_package(LASzip QUIET)
target_compile_definitions(test_io PRIVATE KPCONV_HAS_LAZ=$<BOOL:${LASzip_FOUND}>)
