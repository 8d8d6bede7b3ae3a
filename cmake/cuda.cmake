# Looks for nvcc. Sets KPCONV_HAS_CUDA, and says why if the back end is left out.

set(KPCONV_HAS_CUDA OFF)
if(NOT KPCONV_CUDA)
  set(cuda_absence "KPCONV_CUDA was OFF")
else()
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --version OUTPUT_VARIABLE nvcc_version ERROR_QUIET)
    if(nvcc_version MATCHES "release ([0-9]+)\\." AND CMAKE_MATCH_1 GREATER_EQUAL 12)
      set(KPCONV_HAS_CUDA ON)
    else()
      set(cuda_absence "the CUDA compiler was not nvcc 12 or later")
    endif()
  else()
    set(cuda_absence "no working nvcc was found")
    # Look again next time, when it may have been installed.
    unset(CMAKE_CUDA_COMPILER CACHE)
  endif()
endif()

if(NOT KPCONV_HAS_CUDA)
  message(STATUS "kpconv: building without CUDA, because ${cuda_absence}. To add it, put nvcc 12 or later "
                 "on the PATH and configure with -DKPCONV_CUDA=ON")
  return()
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE known_architectures)
  foreach(architecture 75 80 86 89 90 100 120)
    if(known_architectures MATCHES "sm_${architecture}\n")
      list(APPEND CMAKE_CUDA_ARCHITECTURES ${architecture}-real)
      set(newest_architecture ${architecture})
    endif()
  endforeach()
  # A driver compiles PTX for later cards only: the first serves those between ours, the second those to come.
  list(APPEND CMAKE_CUDA_ARCHITECTURES 80-virtual ${newest_architecture}-virtual)
endif()

set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)
message(STATUS "kpconv: building with CUDA ${CUDAToolkit_VERSION} for ${CMAKE_CUDA_ARCHITECTURES}")

# With KPCONV_WARNINGS_AS_ERRORS, a kernel that spills registers or keeps an array in local memory is an error too.
set(KPCONV_CUDA_WARNINGS --Werror=all-warnings -Xptxas=--warn-on-spills,--warn-on-local-memory-usage)
