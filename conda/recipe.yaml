# scripts/conda builds and tries these three packages.
context:
  version: "0.1.0"

recipe:
  name: kpconv-split
  version: ${{ version }}

outputs:
  - package:
      name: libkpconv
    source:
      - path: ..
      # conda-forge has no stb.
      - url: https://deb.debian.org/debian/pool/main/libs/libstb/libstb_0.0~git20220908.8b5f1f3+ds.orig.tar.xz
        sha256: 6949c8ff9f86d982cff1b384f1301a731cbaf3b3fa4d1728c7b48a02386d31d8
        target_directory: stb
    build:
      script:
        env:
          ARCHITECTURES: ${{ env.get("CUDAARCHS", default="75-real;80;86-real;89-real;90-real;100-real;120") }}
        content: |
          cmake -S . -B built -G Ninja $CMAKE_ARGS -DCMAKE_BUILD_TYPE=Release -DCMAKE_INSTALL_PREFIX=$PREFIX \
            -DCMAKE_CUDA_ARCHITECTURES="$ARCHITECTURES" -DKPCONV_STB_INCLUDE_DIR=$SRC_DIR/stb -DKPCONV_PDAL=OFF \
            -DKPCONV_BUNDLE_LASZIP=OFF -DKPCONV_PRECOMPILE_HEADERS=ON
          cmake --build built --parallel $CPU_COUNT
          cmake --install built
    requirements:
      build:
        - ${{ compiler('cxx') }}
        - ${{ stdlib('c') }}
        # The runtime is linked statically, so the package needs no CUDA and no driver.
        - cuda-nvcc 12.9.*
        - cmake >=3.25
        - ninja
      host: [cli11, fmt, laszip 3.4.*, libhwy, liblzf, libzip, nanoflann, nlohmann_json, opencl-headers, tbb-devel, yaml-cpp]
      run: [laszip 3.4.*]
      ignore_run_exports:
        by_name: [cuda-version]
      run_exports:
        - ${{ pin_subpackage('libkpconv', upper_bound='x.x') }}
    tests:
      - script: kpconv selftest --device cpu
    about:
      summary: Kernel point convolution on point clouds - the C and C++ library, the program and the bundled model
      license: MIT
      license_file: [LICENSE, stb/LICENSE]

  - package:
      name: kpconv
    source:
      path: ..
    build:
      noarch: python
      script: |
        # The program of that name is libkpconv's.
        sed -i '/^\[project.scripts\]/,+1d' pyproject.toml
        # conda-forge's build back end is older than pip's, and enough where nothing is compiled.
        sed -i '/^minimum-version/d' pyproject.toml
        $PYTHON -m pip install . --no-deps --no-build-isolation -C wheel.cmake=false
    requirements:
      host: [python 3.10.*, pip, scikit-build-core]
      run:
        - python >=3.10
        - numpy >=1.22
        - ${{ pin_subpackage('libkpconv', exact=True) }}
    tests:
      - python:
          imports: [kpconv]
    about:
      summary: Kernel point convolution for NumPy, PyTorch, TensorFlow and Dask
      license: MIT
      license_file: LICENSE

  - package:
      name: libpdal-kpconv
    source:
      path: ..
    build:
      script: |
        cmake -S adapters/pdal -B built -G Ninja $CMAKE_ARGS -DCMAKE_BUILD_TYPE=Release -DCMAKE_INSTALL_PREFIX=$PREFIX
        cmake --build built
        cmake --install built
    requirements:
      build:
        - ${{ compiler('cxx') }}
        - ${{ stdlib('c') }}
        - cmake >=3.25
        - ninja
      host:
        - ${{ pin_subpackage('libkpconv', exact=True) }}
        - libpdal-core 2.10.*
    tests:
      - script: pdal --options filters.kpconv
    about:
      summary: The PDAL stage filters.kpconv
      license: MIT
      license_file: LICENSE
