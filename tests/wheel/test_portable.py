import os
import re
import shutil
import signal
import sys
import zipfile

import pytest
from built import SOURCE, run

SYSTEM_LIBRARIES = r"ld-linux-x86-64|linux-vdso|lib(c|dl|gcc_s|m|pthread|rt|stdc\+\+|z)"
# The package whose licence covers each bundled library.
LICENSED_BY = {
    "libbz2": "bzip2",
    "libcrypto": "openssl",
    "libfmt": "fmt",
    "libhwy": "libhwy1",
    "liblaszip": "laszip",
    "liblzf": "liblzf",
    "libtbb": "tbb",
    "libyaml-cpp": "yaml-cpp",
    "libzip": "libzip",
}


@pytest.fixture(scope="module")
def installed(new_environment, wheel):
    environment = new_environment()
    environment.install(wheel)
    return environment


def test_the_tag(wheel):
    assert re.fullmatch(r"kpconv-[\d.]+-py3-none-manylinux_2_34_x86_64\.whl", wheel.name)
    shown = run(sys.executable, "-m", "auditwheel", "show", wheel).stdout
    assert int(re.search(r'platform\s+tag:\s+"manylinux_2_(\d+)_x86_64"', shown)[1]) <= 34


def test_numpy_is_the_only_requirement(installed):
    packages = set(re.findall(r"^\w+", installed.run("pip", "freeze").stdout, re.M))
    assert packages == {"kpconv", "numpy"}


def test_it_has_type_hints_and_one_copy_of_the_library(wheel):
    files = zipfile.ZipFile(wheel).infolist()
    assert "kpconv/py.typed" in [file.filename for file in files]
    large = [file.filename for file in files if "libkpconv" in file.filename and file.file_size > 1000]
    assert large == ["kpconv/lib/libkpconv.so.0"]


def test_every_bundled_library_has_a_name_of_its_own_and_a_licence(installed):
    libraries = [path.name for path in installed.package.parent.glob("kpconv*/**/lib*.so*")]
    bundled = [name.rpartition("-")[0] for name in libraries if not name.startswith("libkpconv")]
    assert sorted(bundled) == sorted(LICENSED_BY)
    for package in (*LICENSED_BY.values(), "cuda-cudart-static"):
        texts = (installed.package / "share/doc/kpconv/licences" / package).iterdir()
        assert max(len(text.read_bytes()) for text in texts) > 1000, package


@pytest.mark.parametrize("binary", ["lib/libkpconv.so.0", "bin/kpconv"])
def test_it_takes_only_the_basic_libraries_from_the_system(installed, binary):
    lines = run("ldd", installed.package / binary).stdout.splitlines()
    outside = [line for line in lines if str(installed.folder) not in line]
    assert [line for line in outside if not re.match(rf"\s*(/lib64/)?({SYSTEM_LIBRARIES})\.so", line)] == []
    assert [line for line in outside if str(SOURCE) in line or "not found" in line] == []


def test_the_cuda_architectures(installed):
    cuobjdump = shutil.which(SOURCE / "build/wheel-parts/conda/bin/cuobjdump") or shutil.which("cuobjdump")
    if not cuobjdump:
        pytest.skip("there is no cuobjdump")

    def listed(option):
        names = run(cuobjdump, option, installed.package / "lib/libkpconv.so.0").stdout
        return {int(number) for number in re.findall(r"sm_(\d+)", names)}

    assert listed("--list-elf") == {60, 70, 75, 80, 86, 89, 90, 100, 120}
    assert listed("--list-ptx") == {80, 120}


def test_the_selftest(installed):
    assert "bundled model" in installed.run("kpconv", "selftest", "--device", "cpu").stdout


def test_the_command_is_the_program(installed):
    assert "absent.laz" in installed.run("kpconv", "info", "absent.laz", status=1).stderr
    installed.run("python", "-m", "kpconv", "--no-such-option", status=2)
    read_end, write_end = os.pipe()
    os.close(read_end)
    direct = run(installed.package / "bin/kpconv", "--help", stdout=write_end, status=None)
    installed.run("kpconv", "--help", stdout=write_end, status=direct.returncode)
    os.close(write_end)
    assert direct.returncode in (1, -signal.SIGPIPE)


def test_a_cxx_program_links_to_it(installed):
    search = {"PKG_CONFIG_PATH": str(installed.package / "lib/pkgconfig")}
    flags = run("pkg-config", "--cflags", "--libs", "kpconv", env=search).stdout.split()
    program = installed.folder / "operators"
    run("g++", "-std=c++17", SOURCE / "examples/operators.cpp", *flags, "-o", program)
    assert run(program, "cpu").stdout == "16 points on cpu; the first has 5\n"


@pytest.mark.parametrize("framework", ["torch", "tensorflow", "dask"])
def test_a_missing_framework_is_named(installed, framework):
    assert "pip install" in installed.run("python", "-c", f"import kpconv.{framework}", status=1).stderr


def test_labelling_with_numpy_2(installed):
    assert installed.run("python", "-c", "import numpy; print(numpy.__version__)").stdout.startswith("2.")
    installed.check_labelling()


@pytest.mark.parametrize(
    ("python", "numpy"), [("3.10", "numpy==1.22.*"), ("3.11", "numpy==1.26.*"), ("3.13", "numpy")]
)
def test_labelling_with_other_versions(new_environment, wheel, python, numpy):
    if not shutil.which(f"python{python}"):
        pytest.skip(f"there is no python{python} on the PATH")
    environment = new_environment(f"python{python}")
    environment.install(wheel, numpy)
    environment.check_labelling()
