"""add_subdirectory. This builds the library anew, so it also tries a build with neither CUDA nor LAZ."""

import os
import re

from built import BUILD, SOURCE, run

QUICKLY = [
    "-GNinja",
    "-DCMAKE_BUILD_TYPE=Debug",
    "-DCMAKE_CXX_FLAGS_DEBUG=-O0",
    "-DKPCONV_CUDA=OFF",
    "-DKPCONV_PRECOMPILE_HEADERS=ON",
]


def test_a_parent_project(cmake, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.25)
        project(parent LANGUAGES CXX)
        set(CMAKE_CXX_STANDARD 17)
        add_subdirectory("{SOURCE}" kpconv)
        add_executable(app "{SOURCE}/examples/label_cloud.cpp")
        target_link_libraries(app PRIVATE kpconv::kpconv)
    """)
    build = tmp_path / "build"
    run(cmake, "-S", tmp_path, "-B", build, *QUICKLY, "-DCMAKE_DISABLE_FIND_PACKAGE_LASzip=ON")
    run(cmake, "--build", build, "--parallel", len(os.sched_getaffinity(0)))

    run(BUILD / "bin/make_village", tmp_path / "village.las")
    run(BUILD / "bin/kpconv", "subsample", "village.las", "-o", "small.las", "--cell", "4", cwd=tmp_path)
    assert "building: " in run(build / "app", "small.las", "out.las", cwd=tmp_path).stdout
    assert "LASzip" in run(build / "app", "small.las", "out.laz", cwd=tmp_path, status=1).stderr


def test_without_formats(cmake, tmp_path):
    absent = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("liblzf", "LASzip", "CLI11")]
    run(cmake, "-S", SOURCE / "examples/without_formats", "-B", tmp_path, *QUICKLY, *absent)
    run(cmake, "--build", tmp_path, "--parallel", len(os.sched_getaffinity(0)))
    for name in ("operators", "graph"):
        assert (
            run(tmp_path / name, "cpu").stdout.split()[:4]
            == run(BUILD / "bin" / name, "cpu").stdout.split()[:4]
        )
    linked = run("ldd", "-r", tmp_path / "kpconv/lib/libkpconv.so")
    assert not re.search("laszip|lzf|undefined", linked.stdout + linked.stderr)
