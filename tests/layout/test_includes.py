"""Dependencies run one way."""

import graphlib
import json
import re
import shlex

import pytest
from built import BUILD, SOURCE, run


def includes():
    for path in (SOURCE / "src").rglob("*"):
        if path.suffix in (".cpp", ".hpp", ".h", ".cu", ".cuh"):
            for name in re.findall(r'#include "(.*)"', path.read_text()):
                yield path.relative_to(SOURCE / "src"), type(path)(name)


def test_no_include_leads_back():
    """A source and its header count as one."""
    graph = {}
    for path, included in includes():
        assert (SOURCE / "src" / included).exists(), f"{path} must name {included} from src/"
        if included.with_suffix("") != path.with_suffix(""):
            graph.setdefault(path.with_suffix(""), set()).add(included.with_suffix(""))
    assert len(graph) > 200
    graphlib.TopologicalSorter(graph).prepare()


@pytest.mark.parametrize(
    "source, header, allowed",
    [
        ("src/net/graph/tensor.cpp", "core/numbers.hpp", True),
        ("src/net/graph/tensor.cpp", "io/bytes.hpp", False),
        ("src/ops/linear.cpp", "cpu/tuning.hpp", False),
        ("src/label/scan.cpp", "survey/layout.hpp", False),
        ("src/survey/names.cpp", "train/history.hpp", False),
        ("cli/info.cpp", "core/numbers.hpp", False),
    ],
)
def test_an_include_from_a_wrong_floor_does_not_compile(source, header, allowed):
    commands = json.loads((BUILD / "compile_commands.json").read_text())
    words = next(shlex.split(entry["command"]) for entry in commands if entry["file"].endswith(source))
    folders = [word for word in words if word.startswith("-I")]
    run(words[0], *folders, "-E", "-xc++", "-", input=f'#include "{header}"', status=0 if allowed else 1)
