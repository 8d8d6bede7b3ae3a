find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_executable(kpconv_program
  describe.cpp device.cpp main.cpp messages.cpp outputs.cpp
  devices.cpp evaluate.cpp import.cpp info.cpp segment.cpp selftest.cpp subsample.cpp)
set_target_properties(kpconv_program PROPERTIES OUTPUT_NAME kpconv)
target_link_libraries(kpconv_program PRIVATE
  kpconv::kpconv kpconv_options CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
# Optimising these would only lengthen the build.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
set_source_files_properties(evaluate.cpp info.cpp PROPERTIES COMPILE_OPTIONS -O1)
