target_sources(kpconv_objects PRIVATE
  cloud.cpp cloud_data.cpp cloud_stream.cpp cloud_subsample.cpp crs.cpp epsg.cpp field.cpp
  formats.cpp lengths.cpp
  open_file.cpp png.cpp rows.cpp text.cpp writer.cpp
  kitti.cpp
  las_convert.cpp las_fields.cpp las_origin.cpp las_read.cpp las_write.cpp laz.cpp laz_chunk_table.cpp
  pcd_read.cpp pcd_write.cpp
  picture.cpp
  ply_header.cpp ply_read.cpp ply_write.cpp
  table_cells.cpp table_columns.cpp table_layout.cpp table_read.cpp table_write.cpp)

find_package(liblzf REQUIRED)
target_link_libraries(kpconv_objects PUBLIC liblzf::liblzf)

find_path(KPCONV_STB_INCLUDE_DIR stb_image_write.h PATH_SUFFIXES stb REQUIRED)
set_source_files_properties(picture.cpp png.cpp TARGET_DIRECTORY kpconv_objects
  PROPERTIES COMPILE_OPTIONS "-isystem${KPCONV_STB_INCLUDE_DIR};-Wno-unused-function")

find_package(LASzip QUIET)
if(LASzip_FOUND)
  message(STATUS "kpconv: LAZ through ${LASzip_LIBRARY}")
  target_sources(kpconv_objects PRIVATE laszip.cpp)
  target_link_libraries(kpconv_objects PUBLIC LASzip::LASzip)
else()
  message(STATUS "kpconv: no LAZ, since LASzip was not found. To add it, install LASzip 3.4 "
                 "(conda-forge has it) and configure with -DCMAKE_PREFIX_PATH=<its prefix>.")
  target_sources(kpconv_objects PRIVATE laszip_absent.cpp)
endif()
