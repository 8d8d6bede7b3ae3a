# A sanitized build must fail on faults that are put there on purpose.

add_executable(planted_faults planted_faults.cpp)
target_link_libraries(planted_faults PRIVATE kpconv_internals)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=address")
  kpconv_add_python_tests(planted test_address.py)
elseif(CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  kpconv_add_python_tests(planted test_thread.py)
else()
  set_target_properties(planted_faults PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
