"""The stage gives what the program gives."""

import laspy
import numpy as np
import pyproj
import pytest
from built import golden_file, kpconv, run, shared


@pytest.fixture
def house():
    return laspy.read(shared("data/als/validation/house.laz"))


def stage(source, *options, status=0):
    writer = ["--writers.las.forward=all", "--writers.las.extra_dims=all"]
    flags = [it if it.startswith("-") else f"--filters.kpconv.{it}" for it in options]
    return run("pdal", "translate", source, "stage.las", "kpconv", *writer, *flags, status=status)


def compare(source, options=(), flags=(), fields=()):
    stage(source, *options)
    kpconv("segment", source, "-o", "program.las", *flags)
    found, expected = laspy.read("stage.las"), laspy.read("program.las")
    for field in ["classification", *fields]:
        np.testing.assert_array_equal(found[field], expected[field], field)
    return found


@pytest.mark.parametrize("name", ["house", "lake", "ign_sparse_0300_6802", "isprs_23"])
def test_real_scans(name):
    assert len(set(compare(shared(f"data/als/validation/{name}.laz")).classification)) > 1


@pytest.mark.parametrize(("version", "point_format"), [("1.2", 1), ("1.4", 6)])
@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ([], []),
        (["relabel_all=true", "skip=none"], ["--relabel-all", "--skip", "none"]),
        (
            ["keep=6,5", "skip=7,withheld", "map=3+4=5,2=keep"],
            ["--keep=6,5", "--skip=7,withheld", "--map=3+4=5,2=keep"],
        ),
        (["only=1,12", "vegetation_heights=1,3"], ["--only", "1,12", "--vegetation-heights", "1,3"]),
    ],
)
def test_existing_classes(house, version, point_format, options, flags):
    las = laspy.convert(house, point_format_id=point_format, file_version=version)
    for offset, code in enumerate([7, 18, 12, 17, 0]):
        las.classification[offset::50] = code
    las.withheld[9::50] = True
    if point_format == 6:
        las.overlap[4::50] = True
    las.write("in.las")
    found = compare("in.las", options, flags)
    assert (np.array(found.classification[3::50]) == 17).all() == ("--relabel-all" not in flags)


@pytest.mark.parametrize(("crs", "units"), [("EPSG:2263", None), ("EPSG:2263+5703", None), (None, "us-ft")])
def test_units_and_added_dimensions(house, crs, units):
    foot = 1200 / 3937
    las = laspy.convert(house, point_format_id=6, file_version="1.4")
    las.vlrs.clear()
    if crs:
        las.header.add_crs(pyproj.CRS(crs))
    las.header.offsets = np.zeros(3)
    las.xyz = (house.xyz - house.header.mins) / [foot, foot, 1 if "+" in (crs or "") else foot]
    las.write("in.las")
    options = ["height=true", "confidence=true", "probabilities=true"] + ([f"units={units}"] if units else [])
    flags = ["--height", "--confidence", "--probabilities"] + (["--units", units] if units else [])
    found = compare("in.las", options, flags, ["HeightAboveGround", "class_confidence", "probability_6"])
    assert (np.array(found.classification)[house.classification == 6] == 6).mean() > 0.9


def test_a_model_that_reads_colours(house):
    las = laspy.convert(house[:9000], point_format_id=3)
    las.red, las.green, las.blue = np.random.default_rng(0).integers(0, 65536, (3, 9000))
    las.write("in.las")
    model = golden_file("networks/open3d")
    compare(
        "in.las", [f"model={model}", "threads=1", "precision=fast"], ["--model", model, "--precision", "fast"]
    )


def test_where(house):
    house.write("in.las")
    stage("in.las", "where=X < 309250", "height=true")
    inside = house.xyz[:, 0] < 309250
    house[inside].write("part.las")
    kpconv("segment", "part.las", "-o", "program.las")
    expected = np.concatenate([laspy.read("program.las").classification, house.classification[~inside]])
    np.testing.assert_array_equal(laspy.read("stage.las").classification, expected)


def test_the_log_and_the_refusals(house):
    house[:9000].write("in.las")
    assert not stage("in.las").stderr
    assert "Device: cpu" in stage("in.las", "--verbose=info").stderr
    assert "neighbour limits" in stage("in.las", f"model={shared('models/als_small')}").stderr
    assert "Warning" in stage("in.las", "precision=half").stderr
    for option, says in [
        ("device=cuda", "CUDA"),
        ("model=absent", "absent"),
        ("precision=double", "'double' is not"),
        ("units=yd", "'yd' is not"),
        ("keep=roof", "'roof' is not"),
        ("map=2=300", "end at 255"),
    ]:
        assert says in stage("in.las", option, status=1).stderr
    assert "docs/pdal.md" in stage(shared("data/formats/las12_pf0_degrees.las"), status=1).stderr
    assert len(compare(shared("data/formats/las12_pf3_empty.las"))) == 0
