# Runs the CASES of a test PROGRAM on Oclgrind's DRIVER, and fails if they do or if Oclgrind reports anything.
# Bad accesses are always looked for, and CHECK adds "races" or "uninitialised" values.
# Reports go to the file LOG, since Oclgrind leaves the exit status alone.

if(NOT DRIVER)
  if(DEFINED ENV{CI})
    message(FATAL_ERROR "Oclgrind is required in CI")
  endif()
  message("skipped: Oclgrind is not installed")
  return()
endif()

# The `oclgrind` command preloads its runtime, which a library that opens the loader itself would bypass.
set(ENV{OCL_ICD_VENDORS} ${DRIVER})
if(CHECK STREQUAL "uninitialised")
  set(ENV{OCLGRIND_UNINITIALIZED} 1)
  # This check cannot follow what the optimiser and the inliner emit, and unoptimised code is slow.
  set(ENV{OCLGRIND_BUILD_OPTIONS} "-cl-opt-disable -Dalways_inline=")
else()
  set(ENV{OCLGRIND_DATA_RACES} 1)
  set(ENV{OCLGRIND_UNIFORM_WRITES} 1)
endif()
set(ENV{OCLGRIND_CHECK_API} 1)
set(ENV{OCLGRIND_MAX_ERRORS} 5)
set(ENV{OCLGRIND_LOG} ${LOG})
# The least that the kernels claim to need.
set(ENV{OCLGRIND_MAX_WGSIZE} 128)
set(ENV{OCLGRIND_LOCAL_MEM_SIZE} 32768)
set(ENV{KPCONV_NO_MEMORY_POOL} 1)
set(ENV{KPCONV_TEST_DEVICES} opencl)

file(REMOVE ${LOG})
execute_process(COMMAND ${PROGRAM} --warn NoTests ${CASES} RESULT_VARIABLE status ERROR_VARIABLE api_errors)
if(status EQUAL 77 AND NOT DEFINED ENV{CI})
  message("skipped: a case lacks its data")
  return()
endif()
if(NOT EXISTS ${LOG})
  message(FATAL_ERROR "Oclgrind did not start\n${api_errors}")
endif()
file(READ ${LOG} reports)
if(NOT "${reports}${api_errors}" STREQUAL "")
  message(FATAL_ERROR "Oclgrind reports:\n${reports}${api_errors}")
endif()
if(NOT status EQUAL 0)
  message(FATAL_ERROR "The cases failed: ${status}")
endif()
