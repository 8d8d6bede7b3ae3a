find_package(nlohmann_json REQUIRED)
target_link_libraries(kpconv_objects PRIVATE nlohmann_json::nlohmann_json)

target_sources(kpconv_objects PRIVATE network.cpp safetensors.cpp)
