# What a build by pip does first. It cannot count on the scripts' set-up: pip may have cloned the source itself.

# NVIDIA's installer leaves nvcc off the PATH.
set(ENV{PATH} $ENV{PATH}:/usr/local/cuda/bin)
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  execute_process(COMMAND bash -c "source scripts/common.sh && cuda_architectures"
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE CMAKE_CUDA_ARCHITECTURES
    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endif()

# Libraries may come from an active conda environment, where the loader would not look.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

set(KPCONV_LICENCES ${PROJECT_BINARY_DIR}/licences CACHE PATH "The licences of what the wheel bundles")

# pip hides the output of a build that succeeds, so LAZ is left out only on request.
find_package(LASzip QUIET)
if(NOT LASzip_FOUND AND NOT CMAKE_DISABLE_FIND_PACKAGE_LASzip)
  execute_process(COMMAND ${Python_EXECUTABLE} scripts/install_conda_packages.py
      scripts/requirements/conda-laszip.txt ${PROJECT_BINARY_DIR}/laszip --no-deps --licences ${KPCONV_LICENCES}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "LAZ needs LASzip 3.4, which is not installed and could not be fetched from conda-forge. "
      "Install it and set CMAKE_PREFIX_PATH to its prefix, or build without LAZ: "
      "pip install -C cmake.define.CMAKE_DISABLE_FIND_PACKAGE_LASzip=ON ...")
  endif()
  set(LASzip_ROOT ${PROJECT_BINARY_DIR}/laszip)
  find_package(LASzip REQUIRED)
endif()
