"""What the bundled model promises of a raw survey."""

import re
import sys
from pathlib import Path

import laspy
import numpy as np
import pytest
from built import SOURCE, kpconv, shared
from clouds import labels_of, refused, write_ply

sys.path.insert(0, str(SOURCE / "scripts"))
import scenes

HOUSE = "data/als/validation/house.laz"


def segment(cloud, *options):
    cloud.write("raw.las")
    kpconv("segment", "raw.las", "-o", "out.las", "--device", "cpu", *options)
    return laspy.read("out.las")


def labels(scene, *options):
    return np.array(segment(scene.as_las(), *options).classification)


def raw(name):
    """A real scan's coordinates alone, from its corner."""
    cloud = laspy.read(shared(name))
    return scenes.Scene(cloud.xyz - np.floor(cloud.xyz.min(0)), np.array(cloud.classification), {})


@pytest.mark.parametrize("make", scenes.SCENES, ids=lambda make: make.__name__)
def test_a_plain_scene_is_right_also_turned_and_thinned(make):
    if make is scenes.low_noise_in_a_suburb:
        shared(HOUSE)
    found = {name: scene.shortfalls(labels(scene)) for name, scene in scenes.variants(make, 1)}
    assert not any(found.values()), found


def test_a_hall_200_m_long_is_a_building():
    land = scenes.terrain(0, 300, density=2, share=0.99)
    scene = land.lift((np.abs(land.xyz[:, :2] - 150) < [100, 45]).all(1), 10, scenes.BUILDING, 0.98)
    assert not scene.shortfalls(labels(scene))


def test_noise_changes_no_other_label():
    clean = raw(HOUSE)
    random = np.random.default_rng(0)
    middle = clean.xyz[(clean.truth == 2) & (np.abs(clean.xyz[:, :2] - 21) < 17).all(1)]
    places = middle[random.choice(len(middle), 12)]
    cluster = random.normal(0, 0.3, (6, 3))
    below = np.vstack(
        [places[:8] - np.outer(random.uniform(4, 40, 8), [0, 0, 1]), places[8] + cluster - [0, 0, 25]]
    )
    above = np.vstack(
        [places[9:11] + np.array([[0, 0, 120], [0, 0, 900]]), places[11] + cluster + [0, 0, 200]]
    )
    found = labels(clean.add(below, scenes.LOW_NOISE, 1).add(above, scenes.HIGH_NOISE, 1))
    assert list(found[len(clean.xyz) :]) == [7] * len(below) + [18] * len(above)
    assert np.array_equal(found[: len(clean.xyz)], labels(clean))


def test_heights_are_above_sloping_ground_and_in_the_unit_of_the_file():
    land = scenes.terrain(0, 80, lambda x, y: 0.2 * x + 0.1 * y)
    roof = (np.abs(land.xyz[:, :2] - 40) < [8, 6]).all(1)
    scene = land.lift(roof, 7, scenes.BUILDING, 0.98).add(np.array([[10, 10, 3 - 6]]), scenes.LOW_NOISE, 1)
    wanted = np.append(7 * roof, -6)
    assert np.array(segment(scene.as_las(), "--height").HeightAboveGround) == pytest.approx(wanted, abs=0.2)
    scene.xyz /= 0.3048
    in_feet = np.array(segment(scene.as_las(), "--height", "--units", "ft").HeightAboveGround)
    assert in_feet * 0.3048 == pytest.approx(wanted, abs=0.2)


@pytest.mark.parametrize("option, limits", [([], [0.5, 1.5]), (["--vegetation-heights", "2,8"], [2, 8])])
def test_vegetation_is_split_by_its_height(option, limits):
    out = segment(laspy.read(shared(HOUSE)), "--height", *option)
    codes, heights = np.array(out.classification), np.array(out.HeightAboveGround)
    plants = np.isin(codes, [3, 4, 5])
    assert set(codes[plants]) == {3, 4, 5}
    assert np.array_equal(codes[plants], 3 + np.digitize(heights[plants], limits))


@pytest.mark.parametrize("heights, says", [("2", "two heights"), ("2,1", "vegetation"), ("nan,1", "")])
def test_wrong_vegetation_heights_are_refused(heights, says):
    refused(
        "segment", write_ply("a.ply"), "-o", "b.ply", "--vegetation-heights", heights, status=2, says=says
    )


def test_the_changelog_has_the_step_back_to_three_classes():
    step = re.search(r"`(--map [\d=,]+)`", (SOURCE / "CHANGELOG.md").read_text())[1]
    scene = scenes.with_low_noise(shared(HOUSE), 5, 0).add(np.array([[20, 20, 300]]), scenes.HIGH_NOISE, 1)
    assert set(labels(scene, *step.split())) == {2, 5, 6}


def test_a_hall_on_a_border_of_tiles_and_files_gets_the_labels_of_one_file():
    """Each tile then sees the hall's far side only through the relief."""
    land = scenes.terrain(0, 500, lambda x, y: 3 * np.sin(x / 70), density=1)
    cloud = land.lift((np.abs(land.xyz[:, :2] - 250) < [95, 80]).all(1), 9, scenes.BUILDING, 0.98).as_las()
    whole = segment(cloud, "--height", "--threads", "1")
    parts = np.digitize(land.xyz[:, 0], [170, 260]) + 3 * (land.xyz[:, 1] > 240)
    Path("in").mkdir()
    for part in range(6):
        cloud[parts == part].write(f"in/{part}.las")
    kpconv("segment", "in", "-o", "out", "--device", "cpu", "--height")
    for part in range(6):
        cut = laspy.read(f"out/{part}.las")
        assert np.array_equal(cut.classification, whole.classification[parts == part])
        assert np.array_equal(cut.HeightAboveGround, whole.HeightAboveGround[parts == part])


@pytest.mark.parametrize("name, says", [("room.ply", "airborne"), ("street.bin", "street")])
def test_a_scan_from_the_ground_is_refused(name, says):
    refused("segment", shared(f"data/bench/{name}"), "-o", "out.ply", status=1, says=[says, "--force"])


@pytest.mark.parametrize(
    "name", [HOUSE, "data/als/validation/topography.laz", "data/als/train/ign_fields.laz"]
)
@pytest.mark.parametrize(
    "change, says",
    [([[1, 0, 0], [0, 0, -1], [0, 1, 0]], "Y seems to point up"), (100 * np.eye(3), "centimetres")],
)
def test_wrong_axes_and_units_are_refused(name, change, says):
    scene = raw(name)
    scene.xyz = scene.xyz @ change
    scene.as_las().write("in.las")
    refused("segment", "in.las", "-o", "out.las", status=1, says=[says, "--force"])


def test_force_labels_what_is_refused():
    kpconv("segment", shared("data/bench/room.ply"), "-o", "out.las", "--device", "cpu", "--force")
    assert labels_of("out.las").min() > 0


@pytest.mark.parametrize(
    "change",
    [
        lambda xyz: xyz[np.abs(xyz[:, :2] - 20).max(1) < 6],
        lambda xyz: xyz[np.abs(xyz[:, 0] - 20) < 1.5],
        lambda xyz: xyz[::25],
        lambda xyz: xyz + np.outer(xyz[:, 1], [0, 0, 1.7]),
        lambda xyz: xyz[:50, [0, 2, 1]] * 100,
    ],
    ids=["small", "sliver", "sparse", "steep", "few"],
)
def test_an_airborne_scan_is_never_refused(change):
    xyz = change(raw(HOUSE).xyz)
    assert labels(scenes.Scene(xyz, np.zeros(len(xyz)), {})).min() > 0
