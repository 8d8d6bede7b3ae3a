"""Files are labelled as one cloud when they are one survey, and only then."""

import struct
from pathlib import Path

import laspy
import numpy as np
import pyproj
import pytest
from built import kpconv, shared
from clouds import labels_of


def scan(name="house"):
    """From its corner, with no CRS, times or classes. Also gives the classes."""
    source = laspy.read(shared(f"data/als/validation/{name}.laz"))
    cloud = laspy.create(point_format=6, file_version="1.4")
    cloud.xyz = source.xyz - np.floor(source.xyz.min(0))
    return cloud, np.array(source.classification)


def moved(cloud, *shift):
    copy = cloud[np.ones(len(cloud), bool)]
    copy.xyz = cloud.xyz + shift
    return copy


def segment(source, output, *options):
    return kpconv("segment", source, "-o", output, "--device", "cpu", *options)


def are_joined(*clouds):
    Path("in").mkdir()
    for index, cloud in enumerate(clouds):
        cloud.write(f"in/{index}.las")
    warned = "labelled apart" in segment("in", "found").stderr
    segment("in", "all", "--join", "all")
    segment("in", "none", "--join", "none")
    found, joined, apart = (
        np.concatenate([labels_of(f"{folder}/{index}.las") for index in range(len(clouds))])
        for folder in ("found", "all", "none")
    )
    assert not np.array_equal(joined, apart)
    assert np.array_equal(found, apart if warned else joined)
    return not warned


@pytest.mark.parametrize("east, joined", [(32631, True), (32632, False)])
def test_neighbours_need_one_crs(east, joined):
    cloud, _ = scan()
    halves = [cloud[np.array(cloud.x) < 20], cloud[np.array(cloud.x) >= 20]]
    halves[0].header.add_crs(pyproj.CRS(32631))
    halves[1] = laspy.convert(halves[1], point_format_id=1, file_version="1.2")
    halves[1].header.add_crs(pyproj.CRS(east))
    assert are_joined(*halves) == joined


@pytest.mark.parametrize("rise", [0, 2])
def test_two_plots_in_local_coordinates_are_apart(rise):
    assert not are_joined(scan()[0], moved(scan("ign_buildings")[0], 28, 0, rise))


@pytest.mark.parametrize("rise, days, joined", [(0, 0, True), (0.1, 2, True), (2, 0, False), (0, 365, False)])
def test_strips_are_joined_and_other_years_are_not(rise, days, joined):
    cloud, _ = scan()
    first = np.random.default_rng(0).random(len(cloud)) < 0.5
    strips = [
        cloud[first & (cloud.xyz[:, 0] < 26)],
        moved(cloud[~first & (cloud.xyz[:, 0] > 17)], 0, 0, rise),
    ]
    for strip, time in zip(strips, [3e8, 3e8 + 86400 * days], strict=True):
        strip.gps_time = np.full(len(strip), time)
    assert are_joined(*strips) == joined


@pytest.mark.parametrize("name", ["house", "ign_buildings"])
@pytest.mark.parametrize("classified", [True, False])
def test_a_file_for_each_class_is_one_cloud(name, classified):
    cloud, codes = scan(name)
    cloud.classification = codes * classified
    assert are_joined(*(cloud[np.isin(codes, layer)] for layer in ([2], [3, 4, 5], [6])))


@pytest.mark.parametrize("bounds", [(500, -500, 500, -500), (5, 0, 5, 0)])
def test_header_bounds_are_a_hint(bounds):
    cloud, _ = scan()
    assert are_joined(cloud[cloud.xyz[:, 0] < 20], moved(cloud[cloud.xyz[:, 0] >= 20], 0, 0, 0))
    for path in Path("in").iterdir():
        data = path.read_bytes()
        path.write_bytes(data[:179] + struct.pack("<4d", *bounds) + data[211:])
    assert "warning" not in segment("in", "again").stderr
    assert all(np.array_equal(labels_of(f"again/{n}.las"), labels_of(f"all/{n}.las")) for n in range(2))


def test_a_header_that_only_its_last_points_contradict():
    cloud, _ = scan()
    cloud = cloud[np.argsort(cloud.x, kind="stable")]
    assert are_joined(
        cloud[np.arange(len(cloud)) < 45000], moved(cloud[np.arange(len(cloud)) >= 45000], 0, 0, 0)
    )
    data = Path("in/0.las").read_bytes()
    Path("in/0.las").write_bytes(data[:179] + struct.pack("<d", cloud.x[20000]) + data[187:])
    segment("in", "again")
    assert all(np.array_equal(labels_of(f"again/{n}.las"), labels_of(f"all/{n}.las")) for n in range(2))
