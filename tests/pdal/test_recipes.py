"""The commands of docs/pdal.md, as they stand."""

import json
import re
import shutil
from pathlib import Path

import laspy
import numpy as np
import pyproj
import pytest
from built import SOURCE, kpconv, run, shared

PAGE = (SOURCE / "docs/pdal.md").read_text()
COMMANDS = "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.S)).replace("\\\n", " ").splitlines()
RESULTS = [
    "filters.kpconv",
    "labelled.laz",
    "dtm.tif",
    "tin.tif",
    "dsm.tif",
    "chm.tif",
    "tile.copc.laz",
    "scan.laz",
]
RESULTS += ["from_degrees.laz", "from_geocentric.laz"]


def recipe(result):
    return COMMANDS[RESULTS.index(result)]


def make(result):
    assert result in recipe(result)
    return run("bash", "-c", recipe(result))


@pytest.fixture(autouse=True)
def labelled(with_pdal):
    shutil.copy(shared("data/als/validation/house.laz"), "tile.laz")
    kpconv("segment", "tile.laz", "-o", "program.laz", "--height")
    return laspy.read("program.laz")


def horizontal_code(crs):
    return (crs.sub_crs_list or [crs])[0].to_epsg()


def raster(name):
    """Each cell's x, y and value, or NaN."""
    about = json.loads(run("gdalinfo", "-json", name).stdout)
    assert horizontal_code(pyproj.CRS(about["coordinateSystem"]["wkt"])) == 32755
    run("gdal_translate", "-of", "XYZ", name, name + ".xyz")
    cells = np.loadtxt(name + ".xyz")
    cells[cells[:, 2] == float(about["bands"][0]["noDataValue"]), 2] = np.nan
    return cells


def test_the_options_and_the_labels(labelled):
    assert len(COMMANDS) == len(RESULTS)
    listed = set(re.findall(r"^  ([a-z_]+)", make("filters.kpconv").stdout, re.M))
    assert listed - set(re.findall(r"`(\w+)`", PAGE)) == {"log", "option_file", "user_data", "where_merge"}
    make("labelled.laz")
    np.testing.assert_array_equal(laspy.read("labelled.laz").classification, labelled.classification)


def gaps_to_the_files_own_ground(name):
    make(name)
    run("bash", "-c", recipe(name).replace(f"{name} kpconv", "own.tif --nostream"))
    found, expected = raster(name), raster("own.tif")
    np.testing.assert_allclose(found[:, :2], expected[:, :2], atol=0.011, rtol=0)
    return np.abs(found[:, 2] - expected[:, 2])


def test_the_terrain():
    gaps = gaps_to_the_files_own_ground("dtm.tif")
    assert np.isnan(gaps).mean() < 0.2
    assert np.sqrt(np.nanmean(gaps**2)) < 0.05


def test_the_triangulated_terrain():
    gaps = gaps_to_the_files_own_ground("tin.tif")
    assert np.isnan(gaps).mean() < 0.05
    assert np.nanpercentile(gaps, 90) < 0.05


def test_the_surface_and_the_canopy(labelled):
    make("dsm.tif")
    make("chm.tif")
    surface, canopy, classes = (
        raster("dsm.tif")[:, 2],
        raster("chm.tif")[:, 2],
        np.array(labelled.classification),
    )
    assert np.nanmax(surface) == pytest.approx(labelled.xyz[~np.isin(classes, [7, 18]), 2].max())
    assert np.nanmax(canopy) == pytest.approx(labelled["HeightAboveGround"][classes == 5].max())
    assert np.nanmin(canopy) == 0
    # Roofs are no canopy.
    assert np.isnan(surface).mean() < 0.02 < np.isnan(canopy).mean()


def test_copc(labelled):
    make("tile.copc.laz")
    with laspy.CopcReader.open("tile.copc.laz") as reader:
        assert horizontal_code(reader.header.parse_crs()) == 32755
        assert sorted(reader.query().classification) == sorted(labelled.classification)


def agreement(name, labelled):
    found = laspy.read(name)
    np.testing.assert_allclose(found.xyz, labelled.xyz, atol=0.02, rtol=0)
    return (np.array(found.classification) == labelled.classification).mean()


def test_e57(labelled):
    run("pdal", "translate", "tile.laz", "scan.e57", "--writers.e57.double_precision=true")
    assert "docs/pdal.md" in kpconv("segment", "scan.e57", "-o", "out.laz", status=1).stderr
    make("scan.laz")
    # E57 has no echoes.
    assert agreement("scan.laz", labelled) > 0.9


@pytest.mark.parametrize(("name", "code", "scale"), [("degrees", 4326, 1e-8), ("geocentric", 4978, 0.001)])
def test_other_coordinates(labelled, name, code, scale):
    writer = [f"--writers.las.offset_{axis}=auto" for axis in "xyz"] + ["--writers.las.scale_z=0.001"]
    writer += [f"--writers.las.scale_{axis}={scale}" for axis in "xy"]
    projection = ["reprojection", f"--filters.reprojection.out_srs=EPSG:{code}"]
    run("pdal", "translate", "tile.laz", f"{name}.laz", *projection, *writer)
    refusal = kpconv("segment", f"{name}.laz", "-o", "out.laz", status=1).stderr
    assert name in refusal and "docs/pdal.md" in refusal
    make(f"from_{name}.laz")
    assert agreement(f"from_{name}.laz", labelled) > 0.99


def test_python():
    (snippet,) = re.findall(r"```python\n(.*?)```", PAGE, re.S)
    Path("snippet.py").write_text(snippet + "print(len(trees))")
    kpconv("segment", "tile.laz", "-o", "kept.laz", "--height", "--keep", "6")
    las = laspy.read("kept.laz")
    assert (
        int(run("python", "snippet.py").stdout)
        == ((las.classification == 5) & (las["HeightAboveGround"] > 10)).sum()
        > 0
    )
