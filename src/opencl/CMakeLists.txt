# Only the headers are needed to build: the loader is opened at run time.
find_path(KPCONV_OPENCL_INCLUDE_DIR CL/cl.h DOC "The folder that holds CL/cl.h")
if(NOT KPCONV_OPENCL_INCLUDE_DIR)
  message(FATAL_ERROR "CL/cl.h was not found. Install the OpenCL headers (on Debian: opencl-headers).")
endif()
target_include_directories(kpconv_objects SYSTEM PUBLIC ${KPCONV_OPENCL_INCLUDE_DIR})

target_sources(kpconv_objects PRIVATE api.cpp provider.cpp)
