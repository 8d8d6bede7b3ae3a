# A process lists its devices once, so each case here needs its own, as CTest gives it.

kpconv_add_test_program(mock_opencl
  mock_opencl.cpp opencl_cache.cpp opencl_faults.cpp opencl_jobs.cpp opencl_work.cpp
  ../networks/allocations.cpp)
target_link_libraries(test_mock_opencl PRIVATE kpconv_oracle)

if(KPCONV_HAS_CUDA)
  kpconv_add_test_program(fake_cuda fake_cuda.cpp cuda_faults.cpp cuda_from_c.cpp cuda_passes.cpp cuda_work.cpp
    fake_device_code.cpp)
  target_link_libraries(test_fake_cuda PRIVATE kpconv_oracle)
  # The linker sends each call that fake_cuda.cpp defines there. CUDA 12 has another name for one of them.
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS fake_cuda.cpp)
  file(READ fake_cuda.cpp fake_text)
  string(REGEX MATCHALL "FAKE\\([a-z][A-Za-z]+\\)\\(" wraps "${fake_text}")
  list(TRANSFORM wraps REPLACE "FAKE\\((.*)\\)\\(" "LINKER:--wrap=\\1")
  target_link_options(test_fake_cuda PRIVATE ${wraps} LINKER:--wrap=cudaGetDeviceProperties_v2)
endif()
