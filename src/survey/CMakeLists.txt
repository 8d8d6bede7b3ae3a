find_path(KPCONV_STB_INCLUDE_DIR stb_image_write.h PATH_SUFFIXES stb REQUIRED)

kpconv_add_floor(survey USES label)
set_source_files_properties(preview/picture.cpp preview/png.cpp
  PROPERTIES COMPILE_OPTIONS "-isystem${KPCONV_STB_INCLUDE_DIR};-Wno-unused-function")
