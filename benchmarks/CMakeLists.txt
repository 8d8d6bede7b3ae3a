find_package(benchmark REQUIRED)
find_package(nanoflann REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(openblas REQUIRED IMPORTED_TARGET openblas)

add_executable(kpconv_benchmark
  gpu_goals.cpp main.cpp peers.cpp suite.cpp timing.cpp topics.cpp training_step.cpp workloads.cpp)
file(GLOB topics CONFIGURE_DEPENDS topics/*.cpp)
target_sources(kpconv_benchmark PRIVATE ${topics})
target_include_directories(kpconv_benchmark PRIVATE .)
target_link_libraries(kpconv_benchmark PRIVATE
  ${KPCONV_FLOORS} benchmark::benchmark nanoflann::nanoflann PkgConfig::openblas)

# The peers get every advantage, unless the binary is to run elsewhere. The library is built as users get it.
option(KPCONV_NATIVE_PEERS "Build the benchmark's peers for this processor" ON)
if(KPCONV_NATIVE_PEERS)
  set_source_files_properties(peers.cpp PROPERTIES
    COMPILE_OPTIONS "-O3;-march=native;-ffp-contract=fast" SKIP_PRECOMPILE_HEADERS ON)
endif()
