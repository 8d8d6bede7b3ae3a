kpconv_add_test_program(emulation
  emulated_runtime.cpp geometry.cpp gradients.cpp kernels.cpp machine.cpp networks.cpp gemm.cpp tensor_core.cpp)
target_link_libraries(test_emulation PRIVATE kpconv_oracle)

# The CUDA text, compiled for the host against the headers in include/.
set_source_files_properties(kernels.cpp PROPERTIES
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_SOURCE_DIR}/include
  COMPILE_OPTIONS "-O2;-fno-strict-aliasing;-Wno-unknown-pragmas;-Wno-unused-parameter;$<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>")
# A fortified longjmp refuses to change stacks.
set_source_files_properties(machine.cpp PROPERTIES COMPILE_OPTIONS "-O2;-U_FORTIFY_SOURCE")
set_source_files_properties(tensor_core.cpp PROPERTIES COMPILE_OPTIONS -O3)

find_package(LASzip QUIET)
target_compile_definitions(test_emulation PRIVATE KPCONV_HAS_LAZ=$<BOOL:${LASzip_FOUND}>)

# CI's build must stop at a kernel that spills.
if(KPCONV_HAS_CUDA)
  add_test(NAME ptxas:finds_a_spill COMMAND ${CMAKE_CUDA_COMPILER} ${KPCONV_CUDA_WARNINGS} -arch=sm_90 -cubin
    ${CMAKE_CURRENT_SOURCE_DIR}/spilling.cu)
  set_tests_properties(ptxas:finds_a_spill PROPERTIES PASS_REGULAR_EXPRESSION "error.*spilled")
endif()
