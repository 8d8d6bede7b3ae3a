find_package(hwy CONFIG REQUIRED)
find_package(nanoflann REQUIRED)

target_sources(kpconv_objects PRIVATE
  convolution_gradients.cpp convolution_parts.cpp depthwise.cpp depthwise_kernels.cpp)
target_sources(kpconv_objects PRIVATE
  arena.cpp backend.cpp feature_kernels.cpp geometry_kernels.cpp grid.cpp outliers.cpp products.cpp rows.cpp
  search.cpp subsample.cpp)
target_sources(kpconv_objects PRIVATE learning.cpp norms.cpp pools.cpp reverse_table.cpp row_kernels.cpp)
target_sources(kpconv_objects PRIVATE
  farthest_points.cpp forest.cpp grid_search.cpp nearest.cpp point_index.cpp z_order.cpp)
target_link_libraries(kpconv_objects PUBLIC hwy::hwy PRIVATE nanoflann::nanoflann)

# The kernels keep vectors in arrays, which rules out SVE. SSSE3 would only lengthen the build.
target_compile_definitions(kpconv_objects PUBLIC
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)")
