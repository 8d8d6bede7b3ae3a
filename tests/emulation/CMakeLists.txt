add_library(kpconv_emulator STATIC
  emulated_runtime.cpp guarded_block.cpp kernels.cpp machine.cpp primitives.cpp tensor_core.cpp typed_kernels.cpp)
target_include_directories(kpconv_emulator PRIVATE ..)
target_link_libraries(kpconv_emulator PUBLIC kpconv_internals)
# Sanitizers cannot follow its coroutines, and its files differ in their optimisation.
target_compile_options(kpconv_emulator PRIVATE -O1 -fno-sanitize=all)
set_property(TARGET kpconv_emulator PROPERTY DISABLE_PRECOMPILE_HEADERS ON)

kpconv_add_test_program(emulation
  gemm.cpp geometry.cpp gradients.cpp networks.cpp typed_geometry.cpp typed_layers.cpp typed_networks.cpp)
target_link_libraries(test_emulation PRIVATE kpconv_oracle)

# The cases that run on every device, on CUDA's own kernels.
foreach(suite operators networks)
  add_test(NAME emulation:${suite} COMMAND test_${suite} ~[large])
  set_tests_properties(emulation:${suite} PROPERTIES LABELS slow ENVIRONMENT KPCONV_TEST_DEVICES=emulated)
endforeach()

# The CUDA text, compiled for the host against the headers in include/.
set_source_files_properties(kernels.cpp typed_kernels.cpp PROPERTIES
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
