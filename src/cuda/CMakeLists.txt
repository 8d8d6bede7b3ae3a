target_sources(kpconv_objects PRIVATE absent.cpp)
set_source_files_properties(absent.cpp TARGET_DIRECTORY kpconv_objects
  PROPERTIES COMPILE_DEFINITIONS "KPCONV_CUDA_ABSENCE=\"${KPCONV_CUDA_ABSENCE}\"")
