if(NOT KPCONV_HAS_CUDA)
  kpconv_add_floor(cuda USES gpu)
  # The emulator runs the operators.
  file(GLOB operators CONFIGURE_DEPENDS operators/*.cpp)
  set_property(TARGET kpconv_cuda PROPERTY SOURCES absent.cpp ${operators})
  return()
endif()

kpconv_add_floor(cuda USES gpu WITHOUT absent.cpp)
file(GLOB_RECURSE device_code CONFIGURE_DEPENDS *.cu)
target_sources(kpconv_cuda PRIVATE ${device_code})
set_target_properties(kpconv_cuda PROPERTIES
  CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}" CUDA_RUNTIME_LIBRARY Static CUDA_VISIBILITY_PRESET hidden
  CUDA_STANDARD 17 CUDA_STANDARD_REQUIRED ON CUDA_EXTENSIONS OFF CUDA_SEPARABLE_COMPILATION OFF)
target_compile_options(kpconv_cuda PRIVATE
  # Rounding as on the CPU, whatever flags a parent project gives its own kernels.
  $<$<COMPILE_LANGUAGE:CUDA>:--fmad=false --ftz=false>)
# Not for CUB's kernels, some versions of which spill.
if(KPCONV_WARNINGS_AS_ERRORS)
  set_source_files_properties(kernels.cu kernels/all.cu PROPERTIES COMPILE_OPTIONS "${KPCONV_CUDA_WARNINGS}")
endif()
target_link_libraries(kpconv_cuda PUBLIC CUDA::cudart_static)
