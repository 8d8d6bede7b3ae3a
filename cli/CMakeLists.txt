find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

add_executable(kpconv_program
  census.cpp describe.cpp device.cpp job_summary.cpp main.cpp messages.cpp model_options.cpp point_order.cpp reading.cpp
  system.cpp
  devices.cpp evaluate.cpp import.cpp info.cpp segment.cpp selftest.cpp subsample.cpp train.cpp)
set_target_properties(kpconv_program PROPERTIES OUTPUT_NAME kpconv)
target_link_libraries(kpconv_program PRIVATE
  kpconv::kpconv kpconv_options CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
# The work is the library's, so optimising further would only lengthen the build.
target_compile_options(kpconv_program PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
