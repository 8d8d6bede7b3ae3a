target_sources(kpconv_objects PRIVATE
  selftest/convolution_checks.cpp selftest/core_checks.cpp selftest/layer_checks.cpp selftest/search_checks.cpp
  selftest/selftest.cpp selftest/training_checks.cpp)
target_sources(kpconv_objects PRIVATE convolutions.cpp kernel_points.cpp)
target_sources(kpconv_objects PRIVATE layer_gradients.cpp norms.cpp pool_cells.cpp)
target_sources(kpconv_objects PRIVATE
  arguments.cpp choose_device.cpp layer_arguments.cpp layers.cpp search.cpp subsample.cpp)
target_sources(kpconv_objects PRIVATE farthest_points.cpp)
