find_package(nlohmann_json REQUIRED)
find_package(yaml-cpp REQUIRED)
# Debian's CMake package for libzip fails unless its command-line tools are installed too.
find_path(KPCONV_LIBZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(KPCONV_LIBZIP_LIBRARY zip REQUIRED)

kpconv_add_floor(net USES ops)
target_include_directories(kpconv_net SYSTEM PRIVATE ${KPCONV_LIBZIP_INCLUDE_DIR})
target_link_libraries(kpconv_net PRIVATE nlohmann_json::nlohmann_json ${KPCONV_LIBZIP_LIBRARY}
  # Its target gained a namespace in 0.8.
  $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)

# The library finds the bundled model relative to itself.
cmake_path(GET KPCONV_BUNDLED_MODEL FILENAME model_name)
configure_file(${KPCONV_BUNDLED_MODEL} ${PROJECT_BINARY_DIR}/share/kpconv/${model_name} COPYONLY)
file(RELATIVE_PATH library_to_data ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_DATADIR}/kpconv)
set_source_files_properties(import/load.cpp PROPERTIES COMPILE_DEFINITIONS
  "KPCONV_BUILT_MODEL=\"../share/kpconv/${model_name}\";KPCONV_INSTALLED_MODEL=\"${library_to_data}/${model_name}\"")
