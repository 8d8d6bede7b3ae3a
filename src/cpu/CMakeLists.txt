find_package(hwy CONFIG REQUIRED)
find_package(nanoflann REQUIRED)

kpconv_add_floor(cpu USES core)
target_link_libraries(kpconv_cpu PUBLIC hwy::hwy PRIVATE nanoflann::nanoflann)

# The kernels keep vectors in arrays, which rules out SVE. SSSE3 would only lengthen the build.
target_compile_definitions(kpconv_cpu PUBLIC
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)")
