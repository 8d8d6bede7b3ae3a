add_library(kpconv_oracle STATIC devices.cpp matrices.cpp oracle.cpp)
target_link_libraries(kpconv_oracle PUBLIC kpconv_test_support kpconv_internals)
target_sources(kpconv_oracle PRIVATE layer_oracle.cpp placed.cpp)
target_compile_options(kpconv_oracle PRIVATE -O1)

kpconv_add_test_program(operators arguments.cpp contexts.cpp layers.cpp search.cpp subsample.cpp)
target_link_libraries(test_operators PRIVATE kpconv_oracle)
target_sources(kpconv_oracle PRIVATE search_oracle.cpp)
target_sources(test_operators PRIVATE farthest_points.cpp nearest.cpp uncapped.cpp)

target_sources(kpconv_oracle PRIVATE convolution_oracle.cpp convolution_runs.cpp)
target_sources(test_operators PRIVATE
  convolution_examples.cpp convolutions.cpp kernel_points.cpp)
target_sources(test_operators PRIVATE layer_calls.cpp learning.cpp norms.cpp pools.cpp)

# Eigen adds offsets to the null pointer of an empty matrix. The library keeps its checks.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=.*undefined")
  target_compile_options(kpconv_oracle PUBLIC -fno-sanitize=undefined)
endif()
