target_sources(kpconv_objects PRIVATE
  cells.cpp depthwise.cpp device_list.cpp gpu_backend.cpp layer_gradients.cpp layers.cpp losses.cpp memory_pool.cpp
  norms.cpp rows.cpp search.cpp staging.cpp subsample.cpp tree.cpp twin_check.cpp)
