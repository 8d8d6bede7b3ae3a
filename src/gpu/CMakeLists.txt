target_sources(kpconv_objects PRIVATE
  device_list.cpp gpu_backend.cpp layers.cpp memory_pool.cpp rows.cpp search.cpp staging.cpp subsample.cpp
  twin_check.cpp)
target_sources(kpconv_objects PRIVATE tree.cpp)
