find_package(benchmark REQUIRED)
find_package(nanoflann REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(openblas REQUIRED IMPORTED_TARGET openblas)

add_executable(kpconv_benchmark main.cpp peers.cpp suite.cpp timings.cpp workloads.cpp)
target_link_libraries(kpconv_benchmark PRIVATE
  kpconv_objects benchmark::benchmark nanoflann::nanoflann PkgConfig::openblas)
target_compile_definitions(kpconv_benchmark PRIVATE KPCONV_STANDARD_MODEL="${KPCONV_BUNDLED_MODEL}")

# The peers get every advantage. The library itself is built as users get it.
set_source_files_properties(peers.cpp PROPERTIES COMPILE_OPTIONS "-O3;-march=native;-ffp-contract=fast")
