"""segment_files against the program, whose own tests cover what the options mean."""

from pathlib import Path

import kpconv
import laspy
import numpy as np
import pytest
from built import PROGRAM, run


@pytest.fixture
def pair(tiles):
    """Two adjacent files, with noise and withheld points."""
    Path("in").mkdir()
    for name in ("3.las", "4.las"):
        las = laspy.read(tiles / name)
        las.classification[::7] = 7
        las.withheld[::11] = 1
        las.write(f"in/{name}")
    return "in"


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("[!.]*")}


@pytest.mark.parametrize(
    ("keywords", "options"),
    [
        ({"extension": "ply"}, "--format ply"),
        ({"join": "none"}, "--join none"),
        ({"skip": []}, "--skip withheld"),
        ({"skip": [2], "skip_withheld": False}, "--skip 2"),
        ({"keep": [2], "recode": {5: 3, 2: 8}, "confidence": True}, "--keep 2 --map 5=3,2=8 --confidence"),
        ({"only": [2], "probabilities": True}, "--only 2 --probabilities"),
        ({"votes": 2, "units": kpconv.Units(0.3048, 0.3048)}, "--votes 2 --units ft"),
    ],
)
def test_the_files_are_those_of_the_program(pair, keywords, options):
    run(PROGRAM, "segment", pair, "-o", "program", "--device", "cpu", *options.split())
    kpconv.segment_files(pair, "python", device="cpu", **keywords)
    assert len(contents("python")) == 2
    assert contents("python") == contents("program")


def test_reports_and_resuming(pair):
    seen, progress = [], []
    reports = kpconv.segment_files(pair, "out", on_file=seen.append, progress=lambda *it: progress.append(it))
    assert sorted(seen) == reports
    assert progress[-1][1] == sum(it.points for it in reports)
    for report in reports:
        source, labels = laspy.read(report.input), np.array(laspy.read(report.output).classification)
        kept = (np.array(source.classification) == 7) | (np.array(source.withheld) == 1)
        counts = {it.code: np.sum(labels[~kept] == it.code) for it in kpconv.Model.load().info.classes}
        assert report[2:] == ("labelled", None, len(labels), counts, kept.sum(), 0)
    assert kpconv.segment_files(pair, "out") == [it._replace(status="up_to_date") for it in reports]
    assert kpconv.segment_files(pair, "out", restart=True) == reports


def test_parts_make_up_the_whole(pair):
    whole = kpconv.segment_files(pair, "whole", tile_size=25)
    parts = [kpconv.segment_files(pair, "parts", tile_size=25, part=part, parts=2) for part in (0, 1)]
    assert sorted(it.input for (it,) in parts) == [it.input for it in whole]
    assert contents("parts") == contents("whole")
    with pytest.raises(kpconv.InvalidArgumentError, match="no part 2 of 2"):
        kpconv.segment_files(pair, "parts", part=2, parts=2)


def test_a_failure_is_raised_after_the_other_files(pair):
    inputs = ["absent.las", "in/3.las"]
    with pytest.raises(kpconv.FileAccessError, match=r"1 of 2 files failed.*absent\.las"):
        kpconv.segment_files(inputs, "out")
    failed, other = kpconv.segment_files(inputs, "out", check=False)
    assert (failed.status, type(failed.error), other.status) == (
        "failed",
        kpconv.FileAccessError,
        "up_to_date",
    )
    with pytest.raises(kpconv.InvalidArgumentError, match="is the input"):
        kpconv.segment_files(pair, pair)


def test_an_exception_in_on_file_stops_the_job(pair):
    with pytest.raises(ZeroDivisionError):
        # Several threads would have written both files together.
        kpconv.segment_files(pair, "out", on_file=lambda _: 1 / 0, device=kpconv.Context("cpu", threads=1))
    assert len(contents("out")) == 1


def test_the_preview_is_that_of_the_program(pair):
    run(PROGRAM, "segment", pair, "-o", "out", "--preview", "program.png")
    kpconv.write_preview(sorted(Path("out").glob("*.las")), "python.png")
    assert Path("python.png").read_bytes() == Path("program.png").read_bytes()
