find_package(nlohmann_json REQUIRED)
# Debian's CMake package for libzip fails unless its command-line tools are installed too.
find_path(KPCONV_LIBZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(KPCONV_LIBZIP_LIBRARY zip REQUIRED)
target_include_directories(kpconv_objects SYSTEM PRIVATE ${KPCONV_LIBZIP_INCLUDE_DIR})
target_link_libraries(kpconv_objects PRIVATE nlohmann_json::nlohmann_json ${KPCONV_LIBZIP_LIBRARY})

target_sources(kpconv_objects PRIVATE
  checked_batch.cpp
  differentiator.cpp
  differentiator_backward.cpp
  executor.cpp
  geometry.cpp
  gradients.cpp
  graph.cpp
  import/checkpoint.cpp
  import/datasets.cpp
  import/geotransformer.cpp
  import/import.cpp
  import/kpconv_pytorch.cpp
  import/kpnext.cpp
  import/kpnext_parameters.cpp
  import/module_builder.cpp
  import/parameters.cpp
  import/pickle.cpp
  import/training_folder.cpp
  import/zip_archive.cpp
  json.cpp
  model.cpp
  model_file.cpp
  model_io.cpp
  network.cpp
  node_shapes.cpp
  passes.cpp
  pyramid.cpp
  safetensors.cpp
  tape.cpp
  tensor.cpp)

# The library finds the bundled model relative to itself.
cmake_path(GET KPCONV_BUNDLED_MODEL FILENAME model_name)
configure_file(${KPCONV_BUNDLED_MODEL} ${PROJECT_BINARY_DIR}/share/kpconv/${model_name} COPYONLY)
file(RELATIVE_PATH library_to_data ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_DATADIR}/kpconv)
set_source_files_properties(model_io.cpp TARGET_DIRECTORY kpconv_objects PROPERTIES COMPILE_DEFINITIONS
  "KPCONV_BUILT_MODEL=\"../share/kpconv/${model_name}\";KPCONV_INSTALLED_MODEL=\"${library_to_data}/${model_name}\"")
