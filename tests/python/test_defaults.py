"""The calls have the program's safe defaults."""

import struct
from pathlib import Path

import kpconv
import laspy
import numpy as np
import pyproj
import pytest
from built import SMALL_MODEL
from pyproj.database import query_crs_info

SMALL = {"width": 8, "levels": 2, "points_per_step": 600, "cell": 0.5, "device": "cpu"}
LAND = np.random.default_rng(0).random((3000, 3)) * [30, 30, 3]


def labelled(name, **fields):
    cloud = kpconv.Cloud(LAND, fields)
    cloud.set_classification(np.where(LAND[:, 2] < 1, 2, 6))
    cloud.write(name)
    return name


def test_every_epsg_code_has_the_units_that_proj_gives_it():
    cloud = laspy.create(point_format=0)
    cloud.vlrs.append(
        laspy.VLR(
            "LASF_Projection",
            34735,
            "",
            struct.pack("<12H", 1, 1, 0, 2, 3072, 0, 1, 12345, 4096, 0, 1, 23456),
        )
    )
    cloud.write("blank.las")
    blank, not_metres = Path("blank.las").read_bytes(), 0
    kinds = ["PROJECTED_CRS", "GEOGRAPHIC_2D_CRS", "VERTICAL_CRS"]
    for entry in query_crs_info("EPSG", kinds, allow_deprecated=True):
        code = int(entry.code)
        if code > 32766:
            continue
        crs = pyproj.CRS.from_epsg(code)
        axis, keys = crs.axis_info[0], (32631, code) if crs.is_vertical else (code, 0)
        Path("in.las").write_bytes(
            blank.replace(
                struct.pack("<5H", 12345, 4096, 0, 1, 23456), struct.pack("<5H", keys[0], 4096, 0, 1, keys[1])
            )
        )
        units = kpconv.Cloud.read("in.las").units
        assert units.degrees == crs.is_geographic, code
        if crs.is_vertical:
            metres = axis.unit_conversion_factor * (-1 if axis.direction == "down" else 1)
            assert units.vertical == pytest.approx(metres, rel=1e-13), code
        elif crs.is_projected:
            assert units.horizontal == pytest.approx(axis.unit_conversion_factor, rel=1e-13), code
            not_metres += units.horizontal != 1
    assert not_metres >= 975


def test_degrees_are_refused_by_every_call():
    model, points = kpconv.Model.load(SMALL_MODEL), LAND * [1e-5, 1e-5, 1] + [47, 8, 0]
    for call in (model.segment, model.calibrate, lambda xyz: kpconv.Cloud(xyz).subsample(1)):
        with pytest.raises(kpconv.ModelMismatchError, match="degrees"):
            call(points)


def test_segment_keeps_the_classes_that_the_model_cannot_give():
    model, cloud = kpconv.Model.load(SMALL_MODEL), kpconv.Cloud(LAND)
    before, plain = np.resize([0, 1, 6, 26], 3000), model.segment(LAND)
    cloud.set_classification(before)
    assert np.array_equal(model.segment(cloud), np.where(before == 26, 26, plain))
    assert np.array_equal(model.segment(cloud, relabel_all=True), plain)


def test_a_job_does_not_replace_what_a_program_wrote():
    kpconv.segment_files([labelled("in.las")], "out.las", SMALL_MODEL)
    labelled("out.las")
    with pytest.raises(ValueError, match="overwrite"):
        kpconv.segment_files(["in.las"], "out.las", SMALL_MODEL)
    assert kpconv.segment_files(["in.las"], "out.las", SMALL_MODEL, overwrite=True)[0].status == "labelled"
    kpconv.Model.load(SMALL_MODEL).save("model")
    with pytest.raises(ValueError, match="overwrite"):
        kpconv.train("in.las", "model", steps=1, **SMALL)
    assert kpconv.train("in.las", "model", steps=1, overwrite=True, **SMALL).steps == 1


def test_training_does_not_resume_on_corrected_labels():
    def stop(progress):
        raise KeyError

    with pytest.raises(KeyError):
        kpconv.train(labelled("a.las"), "model", steps=3, on_step=stop, **SMALL)
    cloud = kpconv.Cloud.read("a.las")
    cloud.set_classification(cloud.classification()[::-1])
    cloud.write("a.las")
    with pytest.raises(ValueError, match=r"a\.las"):
        kpconv.train("a.las", "model", steps=3, **SMALL)


@pytest.mark.parametrize("trained, given", [(1, 65535), (65535, 255), (200, 0)])
def test_a_field_on_another_scale_than_in_training_is_refused(trained, given):
    shades = np.random.default_rng(1).random(3000)
    kpconv.train(
        labelled("a.ply", intensity=trained * shades), "model", steps=1, features=["intensity"], **SMALL
    )
    model, other = kpconv.Model.load("model"), kpconv.Cloud(LAND, {"intensity": given * shades})
    assert len(model.segment(kpconv.Cloud(LAND, {"intensity": 1.5 * trained * shades}))) == 3000
    other.write("other.ply")
    for call in (lambda: model.segment(other), lambda: kpconv.segment_files(["other.ply"], "out.ply", model)):
        with pytest.raises(kpconv.ModelMismatchError, match=r"'intensity' lies from .* trained on"):
            call()
    assert len(model.segment(other, force=True)) == 3000


def test_a_preview_replaces_another_picture_only_on_request():
    Path("top.png").write_text("someone's")
    with pytest.raises(kpconv.InvalidArgumentError, match="overwrite"):
        kpconv.write_preview(labelled("a.las"), "top.png")
    kpconv.write_preview("a.las", "top.png", overwrite=True)
    assert Path("top.png").read_bytes().startswith(b"\x89PNG")


def test_a_text_that_is_left_out_is_named():
    Path("in").mkdir()
    labelled("in/a.las")
    Path("in/notes.txt").write_text("Flown in May\n")
    with pytest.warns(kpconv.KPConvWarning, match="notes.txt is left out"):
        assert len(kpconv.segment_files("in", "out", SMALL_MODEL, device="cpu")) == 1


def test_further_training_gives_the_scores_before():
    first = kpconv.train([labelled("a.las")], "first", validation=[labelled("b.las")], steps=3, **SMALL)
    further = {"validation": ["b.las"], "steps": 1, "points_per_step": 600, "device": "cpu"}
    second = kpconv.train(["a.las"], "second", from_model=first.model, **further)
    assert first.before is None
    assert second.before.mean_iou == first.validation.mean_iou
