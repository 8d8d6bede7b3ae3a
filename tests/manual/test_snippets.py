"""The manual's C++ is one program, a function for each snippet. given.hpp has what they take for granted."""

import os
import re
import sys
from pathlib import Path

import laspy
import pytest
from built import BUILD, SOURCE, run
from pages import blocks_in, commands_in, is_a_compiler_call
from scans import write_scan, write_survey


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The environment of someone who has installed the library under a prefix of their own."""
    prefix = tmp_path_factory.mktemp("prefix")
    run(os.environ["CMAKE_COMMAND"], "--install", BUILD, "--prefix", prefix)
    return {"PKG_CONFIG_PATH": str(next(prefix.rglob("kpconv.pc")).parent)}


def compile_as_shown(source, environment):
    (command,) = [line for line in commands_in() if is_a_compiler_call(line) and source in line.split()]
    run("bash", "-c", command, env=environment)


def program_of(blocks):
    lines = [f'#include "{Path(__file__).parent}/given.hpp"']
    calls = []
    for block in blocks:
        page = re.sub(r"\W", "_", Path(block.page).name)
        text = block.text.replace("minutes = 30", "steps = 1")
        # An include of the snippet's own does nothing after that of given.hpp.
        lines.append(
            f'namespace {page} {{ void line_{block.line}() {{\n#line {block.line + 1} "{block.page}"'
        )
        lines.append(text + "} }")
        calls.append(f'std::cout << "{block}" << std::endl; {page}::line_{block.line}();')
    return "\n".join([*lines, "int main() {", *calls, "}"])


def test_the_cpp_compiles_and_runs(installed):
    blocks = blocks_in("cpp")
    Path("app.cpp").write_text(program_of(blocks))
    compile_as_shown("app.cpp", installed)
    for name in ("tile.laz", "survey.laz", "a.laz", "b.laz"):
        write_scan(name)
    write_survey("survey")
    assert str(blocks[-1]) in run("./a.out").stdout
    for name in ("labelled.laz", "labelled/0.laz"):
        assert set(laspy.read(name).classification) <= {1, 2, 3, 4, 5, 6, 7, 9, 14, 18}
    assert Path("mine.safetensors").exists()


def test_the_c_compiles_and_runs(installed):
    Path("search.c").write_text("\n".join(block.text for block in blocks_in("c")))
    compile_as_shown("search.c", installed)
    assert run("./a.out").stdout.startswith("2 cells")


def test_the_cmake_is_that_of_the_examples_which_the_install_test_builds():
    examples = (SOURCE / "examples/CMakeLists.txt").read_text().replace("${name}", "app")
    lines = [
        line.partition("#")[0].strip() for block in blocks_in("cmake") for line in block.text.splitlines()
    ]
    assert lines
    assert [line for line in lines if line not in examples] == []


def test_the_python_of_the_readme_runs():
    write_scan("tile.laz")
    given = "import laspy; points = laspy.read('tile.laz').xyz"
    snippets = [block.text for block in blocks_in("python", ["README.md"])]
    sources = {
        "PYTHONPATH": str(SOURCE / "adapters/python"),
        "KPCONV_LIBRARY": str(BUILD / "lib/libkpconv.so"),
    }
    done = run(sys.executable, "-B", "-c", "\n".join([given, *snippets, "print(len(labels))"]), env=sources)
    assert done.stdout == "1500\n"
