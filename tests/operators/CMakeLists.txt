add_library(kpconv_oracle STATIC
  convolution_oracle.cpp convolution_runs.cpp devices.cpp layer_oracle.cpp matrices.cpp oracle.cpp placed.cpp
  search_oracle.cpp)
target_link_libraries(kpconv_oracle PUBLIC kpconv_test_support kpconv_emulator)
target_compile_options(kpconv_oracle PRIVATE -O1)

kpconv_add_test_program(operators
  arguments.cpp contexts.cpp convolution_examples.cpp convolutions.cpp farthest_points.cpp fixed_point.cpp
  kernel_points.cpp layer_calls.cpp layers.cpp learning.cpp nearest.cpp norms.cpp pools.cpp prepared.cpp search.cpp
  subsample.cpp sixteen_bits.cpp uncapped.cpp)
target_link_libraries(test_operators PRIVATE kpconv_oracle)

# Eigen adds offsets to the null pointer of an empty matrix. The library keeps its checks.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=.*undefined")
  target_compile_options(kpconv_oracle PUBLIC -fno-sanitize=undefined)
endif()
