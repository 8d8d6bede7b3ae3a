find_package(hwy CONFIG REQUIRED)
find_package(nanoflann REQUIRED)

target_sources(kpconv_objects PRIVATE
  arena.cpp convolution_gradients.cpp convolution_parts.cpp cpu_backend.cpp depthwise.cpp depthwise_kernels.cpp
  farthest_points.cpp feature_kernels.cpp forest.cpp geometry_kernels.cpp grid.cpp grid_search.cpp learning.cpp
  nearest.cpp norms.cpp outliers.cpp point_index.cpp pools.cpp products.cpp reverse_table.cpp row_kernels.cpp
  rows.cpp search.cpp subsample.cpp z_order.cpp)
target_link_libraries(kpconv_objects PUBLIC hwy::hwy PRIVATE nanoflann::nanoflann)

# The kernels keep vectors in arrays, which rules out SVE. SSSE3 would only lengthen the build.
target_compile_definitions(kpconv_objects PUBLIC
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)")
