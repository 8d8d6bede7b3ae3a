"""The manual's calls of the program run as typed, page by page, on files made up from their names."""

import json
import os
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from built import BUILD, golden_file, kpconv, run, shared
from pages import PAGES, blocks_in, commands_in, is_a_call_of_the_program, prose_of, text_of
from scans import write_scan, write_survey

SOURCES = {
    "scans/": "data/als/train",
    "Log_": "networks/rigid",
    "S3DIS_KPConvX": "networks/kpconvx",
    "KPFCNN_": "networks/open3d",
    "kpconv_s3dis.yml": "networks/open3d/kpconv.yml",
    "geotransformer": "networks/geotransformer_backbone/snapshot.pth.tar",
}


def calls_in(page):
    return list(filter(is_a_call_of_the_program, commands_in([page])))


def provide(name):
    if Path(name).exists():
        return
    sources = [source for start, source in SOURCES.items() if name.startswith(start)]
    if sources:
        Path(name).symlink_to(
            shared(sources[0]) if sources[0].startswith("data/") else golden_file(sources[0])
        )
    elif re.search(r"\.(las|laz|ply|pcd)$", name):
        write_scan(name.replace("*", "1"))
    elif name.endswith("/"):
        write_survey(name)


def scaled_down(call):
    if call.startswith("kpconv train"):
        return (
            re.sub(r" --(minutes|steps|points-per-step) \S+", "", call) + " --steps 1 --points-per-step 500"
        )
    # The stand-in for a GeoTransformer is narrower and coarser than the real one.
    return call.replace("--cell 0.025 --groups 32", "--cell 0.1 --groups 2")


@pytest.mark.parametrize("page", filter(calls_in, PAGES))
def test_the_calls_run(page):
    for call in calls_in(page):
        words = shlex.split(call)
        outputs = [words[at + 1] for at, word in enumerate(words) if word in ("-o", "--preview")]
        for word in words[2:]:
            if word not in outputs:
                provide(word)
        path = {"PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}"}
        run("bash", "-c", scaled_down(call.removeprefix("build/release/bin/")), env=path)
        assert all(map(os.path.exists, outputs)), call


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))


@pytest.fixture(scope="module")
def flags():
    """By command, and under "" the program's own."""
    usage = kpconv("--help").stdout
    commands = re.findall(r"^  ([a-z]+) ", usage.partition("Subcommands:")[2], re.M)
    assert {"segment", "selftest"} <= set(commands)
    return {"": flags_in(usage)} | {name: flags_in(kpconv(name, "--help").stdout) for name in commands}


def test_every_command_and_flag_is_in_the_manual(flags):
    manual = "\n".join(map(text_of, PAGES))
    assert [name for name in flags if f"kpconv {name}" not in manual] == []
    assert set().union(*flags.values()) - flags_in(manual) == set()


def test_every_flag_in_a_synopsis_or_a_sentence_exists(flags):
    synopses = [block.text.replace("\n ", " ") for block in blocks_in("")]
    quoted = [code for page in PAGES for code in re.findall(r"`(kpconv [^`]*)`", prose_of(page))]
    for call in "".join(synopses).splitlines() + quoted:
        name = call.split()[1]
        assert flags_in(call) <= flags["" if name.startswith("-") else name], call


def shown_json(page):
    (block,) = blocks_in("json", [page])
    return json.loads(block.text)


def test_the_scores_are_printed_as_shown():
    for name, codes in [("truth.csv", [2, 2, 2, 3, 4, 5, 1, 9]), ("predicted.csv", [2, 2, 3, 5, 5, 5, 2, 6])]:
        np.savetxt(name, np.c_[np.eye(8, 3), codes], delimiter=",", header="x,y,z,class", comments="")
    printed = kpconv("evaluate", "truth.csv", "predicted.csv", "--classes", "2,3+4+5,6", "--json").stdout
    assert json.loads(printed, parse_float=lambda text: round(float(text), 3)) == shown_json(
        "docs/program.md"
    )


def test_a_node_is_stored_as_shown():
    kpconv("import", shared("models/als_small"), "-o", "model")
    stored = Path("model").read_bytes()
    header = json.loads(stored[8 : 8 + int.from_bytes(stored[:8], "little")])
    assert shown_json("docs/models.md") in json.loads(header["__metadata__"]["kpconv.model"])["graph"]
