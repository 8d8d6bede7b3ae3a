if(KPCONV_HAS_CUDA)
  target_sources(kpconv_objects PRIVATE
    cuda_runtime.cpp cuda_staging.cpp device_scope.cpp kernels.cu primitives.cu provider.cpp status.cpp)
else()
  target_sources(kpconv_objects PRIVATE absent.cpp)
endif()
