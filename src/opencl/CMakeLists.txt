# Only the headers are needed to build: the loader is opened at run time.
find_path(KPCONV_OPENCL_INCLUDE_DIR CL/cl.h DOC "The folder that holds CL/cl.h")
if(NOT KPCONV_OPENCL_INCLUDE_DIR)
  message(FATAL_ERROR "CL/cl.h was not found. Install the OpenCL headers (on Debian: opencl-headers).")
endif()

kpconv_add_floor(opencl USES gpu)
target_include_directories(kpconv_opencl SYSTEM PUBLIC ${KPCONV_OPENCL_INCLUDE_DIR})

# The text of a file under src/ with its includes in place. A change to any of them regenerates the build.
function(kpconv_read_kernels path result)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${path})
  file(READ ${PROJECT_SOURCE_DIR}/src/${path} text)
  while(text MATCHES "#include \"([^\"]+)\"")
    set(included ${CMAKE_MATCH_1})
    kpconv_read_kernels(${included} included_text)
    string(REPLACE "#include \"${included}\"" "${included_text}" text "${text}")
  endwhile()
  # So that a driver's error names the file and line.
  set(${result} "#line 1 \"${path}\"\n${text}" PARENT_SCOPE)
endfunction()

kpconv_read_kernels(opencl/program.cl program_text)
configure_file(program_text.cpp.in program_text.cpp @ONLY)

target_sources(kpconv_opencl PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/program_text.cpp)
