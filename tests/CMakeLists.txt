find_package(Catch2 REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)

add_library(kpconv_test_support STATIC support/main.cpp support/files.cpp)
target_include_directories(kpconv_test_support PUBLIC . ../include)
target_compile_options(kpconv_test_support PRIVATE -O0)
target_compile_definitions(kpconv_test_support PRIVATE KPCONV_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(kpconv_test_support PUBLIC Catch2::Catch2 Eigen3::Eigen kpconv_options)

# The tests reach what the shared library hides. The linker takes from an archive only what each needs.
add_library(kpconv_internals STATIC)
target_link_libraries(kpconv_internals PUBLIC ${KPCONV_FLOORS})

# kpconv_add_test_program(NAME SOURCE...) builds bin/test_NAME and makes each of its cases a test.
include(Catch)
function(kpconv_add_test_program name)
  add_executable(test_${name} ${ARGN})
  target_link_libraries(test_${name} PRIVATE kpconv_test_support kpconv_internals)
  # Catch2's macros make optimised builds slow, and the library under test is optimised either way.
  target_compile_options(test_${name} PRIVATE -O1)
  catch_discover_tests(test_${name} TEST_PREFIX "${name}:" PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
endfunction()

# kpconv_add_pytest(TEST PACKAGE ARGUMENT...) runs pytest on what was built. It is skipped without the package.
find_program(KPCONV_TEST_PYTHON python3 HINTS ${PROJECT_SOURCE_DIR}/build/venv/bin REQUIRED NO_CACHE)
function(kpconv_add_pytest test package)
  set(environment
    KPCONV_BUILD_DIR=${PROJECT_BINARY_DIR} KPCONV_HAS_CUDA=${KPCONV_HAS_CUDA} KPCONV_VERSION=${PROJECT_VERSION}
    KPCONV_TEST_NEEDS=${package} CMAKE_COMMAND=${CMAKE_COMMAND} CXX=${CMAKE_CXX_COMPILER})
  add_test(NAME ${test} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    COMMAND ${KPCONV_TEST_PYTHON} -B ${PROJECT_SOURCE_DIR}/tests/support/run_pytest.py ${ARGN})
  set_tests_properties(${test} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 1200 ENVIRONMENT "${environment}")
endfunction()

# kpconv_add_python_tests(NAME FILE...) makes each pytest file a test.
function(kpconv_add_python_tests name)
  foreach(file ${ARGN})
    string(REGEX REPLACE "^test_(.*)\\.py$" "${name}:\\1" test ${file})
    kpconv_add_pytest(${test} laspy ${file})
  endforeach()
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
