kpconv_add_test_program(gpu availability.cpp gradients.cpp kernels.cpp memory.cpp opencl.cpp primitives.cpp)
target_link_libraries(test_gpu PRIVATE kpconv_oracle)
if(KPCONV_HAS_CUDA)
  target_sources(test_gpu PRIVATE cuda.cpp)
endif()

# A folder with no driver in it, and a libOpenCL.so.1 that hides the system's and cannot load.
set(bare ${CMAKE_CURRENT_BINARY_DIR}/no_opencl)
file(WRITE ${bare}/libOpenCL.so.1 "")
add_test(NAME gpu:no_loader COMMAND test_gpu --warn NoTests "without a loader")
set_tests_properties(gpu:no_loader PROPERTIES ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:${bare})
add_test(NAME gpu:no_platform COMMAND test_gpu --warn NoTests "without a platform")
set_tests_properties(gpu:no_platform PROPERTIES
  ENVIRONMENT_MODIFICATION "OCL_ICD_VENDORS=set:${bare};OCL_ICD_FILENAMES=unset:")

add_test(NAME gpu:laptop_limits COMMAND test_gpu --warn NoTests "within a laptop's limits")
set_tests_properties(gpu:laptop_limits PROPERTIES SKIP_RETURN_CODE 77
  ENVIRONMENT "POCL_MAX_WORK_GROUP_SIZE=256;POCL_MEMORY_LIMIT=1;KPCONV_TEST_DEVICES=opencl")

# scripts/gpu-report runs cases by name, and leaves these out.
set_tests_properties(gpu:no_loader gpu:no_platform gpu:laptop_limits PROPERTIES LABELS own_environment)

find_library(KPCONV_OCLGRIND_DRIVER oclgrind-rt-icd PATH_SUFFIXES oclgrind)
function(add_oclgrind_test name check program cases)
  add_test(NAME oclgrind:${name} COMMAND ${CMAKE_COMMAND}
    -DDRIVER=${KPCONV_OCLGRIND_DRIVER} -DPROGRAM=$<TARGET_FILE:${program}> -DCASES=${cases} -DCHECK=${check}
    -DLOG=${CMAKE_CURRENT_BINARY_DIR}/oclgrind_${name}.log -P ${CMAKE_CURRENT_SOURCE_DIR}/oclgrind.cmake)
  set_tests_properties(oclgrind:${name} PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: " TIMEOUT 1200 LABELS slow)
endfunction()

add_oclgrind_test(operators races test_operators "~[large]")
add_oclgrind_test(kernels races test_gpu "~[large]~[host]~[.]")
add_oclgrind_test(network races test_networks "example: rigid")
string(JOIN "," initialised_cases
  "arguments: strided*" "convolve: equals the oracle with every option" "*and bad points" "*on a random batch"
  "global_average: equals*" "deformation_loss: equals the oracle and*" "batch_norm_training: equals*"
  "pool_cells: the mean*" "cross_entropy: the gradient*")
add_oclgrind_test(operators_initialised uninitialised test_operators "${initialised_cases}")
add_oclgrind_test(kernels_initialised uninitialised test_gpu
  "search: duplicates*,search: rows*,argmax*,gradients*")

# The same run must fail on a faulty kernel.
function(add_planted_fault name check case report)
  add_oclgrind_test(${name} ${check} test_gpu ${case})
  set_tests_properties(oclgrind:${name} PROPERTIES PASS_REGULAR_EXPRESSION "CMake Error.*Oclgrind reports.*${report}")
endfunction()

add_planted_fault(finds_a_race races "planted race" "data race")
add_planted_fault(finds_a_stray_write races "planted stray write" "Invalid write")
add_planted_fault(finds_an_uninitialised_value uninitialised "planted uninitialised value" "Uninitialized value")
