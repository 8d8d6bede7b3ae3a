"""Clouds, their files, and scores."""

import copy
import gc
import math
import os
from pathlib import Path

import kpconv
import laspy
import numpy as np
import pytest


def test_a_file_is_read_as_laspy_reads_it(hamlet):
    cloud, las = kpconv.Cloud.read(hamlet), laspy.read(hamlet)
    assert (len(cloud), cloud.units, cloud.crs) == (len(las), kpconv.Units(), "")
    assert cloud.format.startswith("LAS")
    assert np.array_equal(cloud.classification(), las.classification)
    assert cloud.has_field("Intensity") and not cloud.has_field("absent")
    points = cloud.points
    del cloud
    gc.collect()
    assert np.abs(points - las.xyz).max() < 1e-6
    with pytest.raises(ValueError, match="read-only"):
        points[0] = 0


def test_fields_are_written_with_their_types():
    cloud = kpconv.Cloud(
        [[0.25, 0, 0], [0.75, 0, 0], [5, 0, 0]], {"ring": np.uint8([1, 2, 3]), "time": [0.1, 0.2, 0.3]}
    )
    cloud.set_field("range", [7, 8, 9], np.uint16, "from the scanner")
    cloud.set_classification([2, 2, 6])
    cloud.write(Path("out.las"))
    las = laspy.read("out.las")
    assert [las[name].dtype for name in ("ring", "time", "range")] == [np.uint8, np.float64, np.uint16]
    assert las.point_format.dimension_by_name("range").description == "from the scanner"
    thinned = kpconv.Cloud.read("out.las").subsample(1)
    assert (thinned.points[:, 0].tolist(), thinned.field("range").tolist()) == ([0.5, 5], [7, 9])


def test_reading_options():
    Path("in.txt").write_text("7;1,5;2;3;255\n")
    options = {
        "columns": ["_", "y", "x", "z", "red"],
        "decimal_mark": ",",
        "units": kpconv.Units(0.3048, 0.5),
    }
    cloud = kpconv.Cloud.read("in.txt", **options)
    assert (cloud.points.tolist(), cloud.units, cloud.color_range()) == ([[2, 1.5, 3]], options["units"], 255)
    assert kpconv.CloudReader("in.txt", **options).stated_bounds() is None


def test_failures_are_the_exceptions_that_python_code_expects():
    with pytest.raises(OSError, match="absent"):
        kpconv.Cloud.read("absent.las")
    Path("cut.las").write_bytes(b"LASF")
    with pytest.raises(kpconv.InvalidFileError, match="cut"):
        kpconv.Cloud.read("cut.las")
    cloud = kpconv.Cloud([[0, 0, 0]])
    with pytest.raises(ValueError, match="null character"):
        cloud.write("out.ply\0.las")
    with pytest.raises(kpconv.Error, match="300"):
        cloud.check_writable("out.las", [300])
    with pytest.raises(ValueError, match="intensity"):
        cloud.field("intensity")
    with pytest.raises(TypeError, match="cannot be copied"):
        copy.deepcopy(cloud)
    assert os.listdir() == ["cut.las"]


def test_a_name_need_not_be_utf8():
    name = os.fsdecode(b"caf\xe9.ply")
    with pytest.raises(OSError, match="caf"):
        kpconv.Cloud.read(name)
    kpconv.Cloud([[1, 2, 3]]).write(name)
    assert len(kpconv.Cloud.read(name)) == 1


def test_a_file_is_rewritten_in_batches(hamlet):
    reader, las = kpconv.CloudReader(hamlet), laspy.read(hamlet)
    assert (len(reader), reader.field_names) == (len(las), kpconv.Cloud.read(hamlet).field_names)
    for bounds in (reader.stated_bounds(), reader.measure_bounds()):
        assert np.allclose(bounds, [las.header.mins, las.header.maxs], rtol=0, atol=1e-6)
    with pytest.raises(KeyError), kpconv.CloudWriter(reader, "failed.las") as writer:
        writer.write(next(iter(reader)))
        raise KeyError
    assert os.listdir() == []
    with kpconv.CloudWriter(reader, "out.las") as writer:
        for batch in reader.batches(1000):
            batch.set_classification(batch.classification() + 1)
            writer.write(batch)
    assert np.array_equal(laspy.read("out.las").classification, las.classification + 1)
    with pytest.raises(ValueError, match="closed"):
        writer.write(batch)


def test_scores():
    scores = kpconv.score(
        [2, 2, 3, 5, 6, 9], [2, 5, 5, 5, 1, 2], [2, kpconv.ClassGroup([5, 3], "trees"), [6], 7]
    )
    assert scores.scored_points == 5
    assert scores.classes[1] == (([5, 3], "trees"), 2, 3, 2, [0, 2, 0, 0, 0], 2 / 3, 2 / 3, 1)
    assert math.isnan(scores.classes[3].iou)
    assert scores.mean_iou == pytest.approx((1 / 2 + 2 / 3 + 0) / 3)


def test_counts_pool_clouds_and_default_to_the_true_codes():
    counts = kpconv.LabelCounts()
    counts.add([2] * 100, [2] * 90 + [1] * 10)
    counts.add([2] * 10 + [-1], [1] * 11)
    assert [(it.group.codes, it.iou) for it in counts.score().classes] == [([2], 90 / 110)]
    with pytest.raises(ValueError, match="1 true labels and 2 predicted"):
        counts.add([1], [1, 2])
