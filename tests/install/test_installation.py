import os
import re
import shlex
import shutil

import pytest
from built import BUILD, SOURCE, run

OPERATORS_RESULT = "16 points on cpu; the first has 5\n"


@pytest.fixture(scope="module")
def library(prefix):
    return next(prefix.rglob("libkpconv.so"))


def test_the_program_finds_the_library_and_model_also_through_a_link(prefix, tmp_path):
    (tmp_path / "kpconv").symlink_to(prefix / "bin/kpconv")
    assert "bundled model" in run(tmp_path / "kpconv", "selftest", "--device", "cpu", cwd=tmp_path).stdout


def test_a_missing_model_is_named(prefix, tmp_path):
    copy = shutil.copytree(prefix, tmp_path / "copy", symlinks=True, ignore=shutil.ignore_patterns("share"))
    assert f"missing from {copy}/share" in run(copy / "bin/kpconv", "selftest", status=1).stdout


def test_nothing_points_at_the_build_or_the_source(prefix, library):
    texts = [path.read_text() for pattern in ("*.cmake", "*.pc") for path in prefix.rglob(pattern)]
    for binary in (library, prefix / "bin/kpconv"):
        texts += [run("ldd", binary).stdout, run("readelf", "--dynamic", binary).stdout]
    for text in texts:
        assert str(BUILD) not in text
        assert str(SOURCE) not in text
        assert "=> not found" not in text


def test_no_gpu_library_is_linked(library):
    needed = run("ldd", library).stdout
    names = re.findall(r"^\s*(lib\S+)", needed, re.M)
    assert any(name.startswith("libtbb") for name in names)
    assert [name for name in names if re.match(r"lib(cu|nv|OpenCL|pocl)", name)] == []


def test_only_the_public_api_is_exported(prefix, library):
    headers = "".join(path.read_text() for path in (prefix / "include/kpconv").iterdir())
    public = set(
        re.findall(r"class KPCONV_API (\w+)", headers) + re.findall(r"KPCONV_API [^(;{]*?(\w+)\(", headers)
    )
    exported = set()
    for line in run("nm", "--dynamic", "--defined-only", "--demangle", library).stdout.splitlines():
        symbol = line.split(maxsplit=2)[2]
        name = re.match(r"(?:(?:typeinfo|typeinfo name|vtable) for )?(?:kpconv::(?:detail::)?)?(\w+)", symbol)
        assert name, symbol
        exported.add(name[1])
    assert exported <= public
    assert exported >= {"Model", "Cloud", "Context", "Error", "convolve"}


@pytest.mark.parametrize("header", sorted(path.name for path in (SOURCE / "include/kpconv").iterdir()))
def test_a_header_compiles_alone_as_cxx17(prefix, header):
    flags = [
        "-std=c++17",
        "-Wall",
        "-Wextra",
        "-Wpedantic",
        "-Werror",
        "-fsyntax-only",
        f"-I{prefix}/include",
    ]
    included = re.findall(r'#\s*include\s*[<"](.+)[>"]', (prefix / "include/kpconv" / header).read_text())
    if header == "eigen.hpp":
        flags += run("pkg-config", "--cflags", "eigen3").stdout.replace("-I", "-isystem").split()
    else:
        # C++'s standard headers have no folder and no extension.
        assert [
            name
            for name in included
            if not re.fullmatch(r"[a-z_]+|std(def|int)\.h|kpconv/(?!eigen)\w+\.hpp", name)
        ] == []
    run(os.environ["CXX"], *flags, "-xc++", "-", input=f"#include <kpconv/{header}>\n")


def test_the_examples_with_the_cmake_package(cmake, examples, tmp_path):
    run(cmake, "--build", examples, "--target", "operators", "graph", "make_village", "label_cloud")
    assert run(examples / "operators", "cpu").stdout == OPERATORS_RESULT
    assert "coarse: 16 points; the first has 1 and -0.1" in run(examples / "graph", "cpu").stdout
    run(examples / "make_village", tmp_path / "village.ply")
    counts = run(examples / "label_cloud", tmp_path / "village.ply", tmp_path / "labelled.ply").stdout
    assert all(
        re.search(rf"^{name}: \d{{5,}}$", counts, re.M) for name in ("ground", "high vegetation", "building")
    )
    assert "absent.ply" in run(examples / "label_cloud", "absent.ply", "out.ply", status=1).stderr


def test_an_example_with_pkg_config(library, tmp_path):
    search = {"PKG_CONFIG_PATH": str(library.parent / "pkgconfig")}
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "kpconv", env=search).stdout)
    run(
        os.environ["CXX"],
        "-std=c++17",
        SOURCE / "examples/operators.cpp",
        *flags,
        "-o",
        tmp_path / "operators",
    )
    assert run(tmp_path / "operators", "cpu").stdout == OPERATORS_RESULT
