"""The shared library as a C program sees it."""

import re
from pathlib import Path

import laspy
import numpy as np
from built import BUILD, SOURCE, run

LIBRARY = BUILD / "lib/libkpconv.so"


def test_the_exported_symbols_are_those_of_the_headers():
    """No name that was released may leave. C++ members go by their class."""
    exported = set()
    for line in run("nm", "--dynamic", "--defined-only", "--demangle", LIBRARY).stdout.splitlines():
        symbol = re.sub(r"^(typeinfo|typeinfo name|vtable) for ", "", line.split(maxsplit=2)[2])
        exported.add(re.match(r"(kpconv::(detail::)?)?\w+", symbol)[0])
    assert exported >= set((Path(__file__).parent / "released_symbols.txt").read_text().split())
    headers = "".join(path.read_text() for path in (SOURCE / "include/kpconv").iterdir())
    declared = re.findall(r"(?:class|struct) KPCONV_API (\w+)|\nKPCONV_API [^(;]*?(\w+)\(", headers)
    assert {name.rpartition("::")[2] for name in exported} == {"".join(names) for names in declared}


def test_every_exported_declaration_has_a_comment():
    for header in (SOURCE / "include/kpconv").iterdir():
        public = re.sub(
            r"namespace detail \{.*?\}  // namespace detail\n", "", header.read_text(), flags=re.S
        )
        for before, declaration in re.findall(r"(.*)\n(?=((?:class )?KPCONV_API .*))", public):
            assert before.startswith("///"), f"{header.name}: {declaration}"


def test_the_manual_compiles_as_c99_and_runs(tmp_path):
    snippets = re.findall(r"```c\n(.*?)```", (SOURCE / "docs/c-api.md").read_text(), re.S)
    flags = [
        "-std=c99",
        "-Wall",
        "-Wextra",
        "-Wpedantic",
        "-Wstrict-prototypes",
        "-Werror",
        f"-I{SOURCE}/include",
    ]
    linking = [f"-L{LIBRARY.parent}", "-lkpconv", f"-Wl,-rpath,{LIBRARY.parent}", "-o", tmp_path / "search"]
    run("cc", *flags, "-xc", "-", *linking, input="\n".join(snippets))
    assert run(tmp_path / "search").stdout == "2 cells; the first point's neighbour is 1\n"


def test_the_example_gives_the_labels_of_the_cpp_one(tmp_path):
    las = laspy.create(point_format=6)
    las.x, las.y = np.random.default_rng(0).uniform(0, 30, (2, 8000))
    las.z = np.where((abs(las.xyz[:, :2] - 15) < 6).all(axis=1), 6.0, 0.0)
    las.write(tmp_path / "in.las")
    counts = run(BUILD / "bin/from_c", "in.las", "c.las", cwd=tmp_path).stdout
    assert counts == run(BUILD / "bin/label_cloud", "in.las", "cpp.las", cwd=tmp_path).stdout
    labels = laspy.read(tmp_path / "c.las").classification
    assert np.array_equal(labels, laspy.read(tmp_path / "cpp.las").classification)
    assert len(set(labels)) > 1
    assert "absent.las" in run(BUILD / "bin/from_c", "absent.las", "out.las", cwd=tmp_path, status=1).stderr
