"""Other programs read what this one writes. With Open3D installed, PCD is read by it too."""

import csv
import importlib.util
from pathlib import Path

import laspy
import numpy as np
import pytest
from built import BUILD, kpconv, run, shared
from clouds import info, refused
from other_readers import points_of, read

PACKED_AS_OTHERS = {"red", "green", "blue", "intensity"}  # LAS stretches these to 16 bits.


def samples():
    with shared("data/formats/expected.tsv").open() as table:
        return list(csv.DictReader(table, delimiter="\t"))


def relabel(sample, *outputs):
    run(BUILD / "bin/relabel", shared("data/formats") / sample["file"], *outputs)


def check_against_source(fields, source, extension):
    assert np.allclose(
        points_of(fields), points_of(source), rtol=1e-7 if extension == ".pcd" else 1e-15, atol=1e-7
    )
    for name, values in source.items():
        if name in ("x", "y", "z", "classification") or name not in fields:
            continue
        factors = (1, 257, 65535) if extension in (".las", ".laz") and name in PACKED_AS_OTHERS else (1,)
        kept = np.asarray(fields.get(f"source_{name}", fields[name]), float)
        expected = np.asarray(values, float)
        # Text has the shortest spelling of a float.
        if values.dtype == np.float32 and extension == ".csv":
            kept = kept.astype(np.float32)
        assert any(
            np.array_equal(kept, np.rint(expected * k) if k > 1 else expected, True) for k in factors
        ), name


@pytest.mark.parametrize("extension", [".las", ".laz", ".ply", ".pcd", ".csv"])
def test_every_sample_is_read_back_equal(extension):
    for sample in samples():
        name, count = sample["file"], int(sample["points"])
        print(name)
        relabel(sample, "out" + extension)
        # Text to text keeps the source's spelling, which the library's own tests cover.
        if extension == ".csv" and name.startswith("text"):
            continue
        fields = read("out" + extension)
        assert np.array_equal(fields["classification"], np.arange(count) % 19)
        assert np.array_equal(fields["class_confidence"], np.arange(count) % 8 / 8)
        if count == 0:
            continue
        points = points_of(fields)
        bounds = [float(sample[f"{end}_{axis}"]) for end in ("min", "max") for axis in "xyz"]
        assert np.allclose([*points.min(0), *points.max(0)], bounds, rtol=0, atol=5e-6)
        if extension in (".las", ".laz") and not name.endswith((".las", ".laz")):
            header = laspy.read("out" + extension).header
            assert np.array_equal([*header.mins, *header.maxs], [*points.min(0), *points.max(0)])
        if name.endswith((".las", ".laz")) or "binary" in sample["note"]:
            check_against_source(fields, read(shared("data/formats") / name), extension)


def test_a_new_field_is_described_in_las():
    relabel({"file": "las14_pf6_undescribed_extra_bytes.las"}, "out.las")
    assert (
        laspy.read("out.las").point_format.dimension_by_name("class_confidence").description == "Of the class"
    )


if importlib.util.find_spec("open3d"):

    def test_open3d_reads_every_pcd():
        open3d = importlib.import_module("open3d")
        for sample in samples():
            if sample["points"] == "0":
                continue
            print(sample["file"])
            relabel(sample, "out.pcd")
            theirs, ours = open3d.t.io.read_point_cloud("out.pcd").point, read("out.pcd")
            assert np.array_equal(theirs.positions.numpy(), points_of(ours))
            assert np.array_equal(theirs.classification.numpy()[:, 0], ours["classification"])
            if "colors" in theirs:
                assert np.array_equal(
                    theirs.colors.numpy().T, [ours[name] for name in ("red", "green", "blue")]
                )


def test_an_organised_cloud_with_a_hole_is_labelled_in_place():
    header = "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\nWIDTH 2\nHEIGHT 2\nPOINTS 4\nDATA ascii\n"
    Path("a.pcd").write_text(header + "0 0 0\nnan nan nan\n1 0 0\n1 2 3\n")
    kpconv("segment", "a.pcd", "-o", "b.pcd", "--device", "cpu")
    assert "WIDTH 2\nHEIGHT 2\n" in Path("b.pcd").read_text()
    fields = read("b.pcd")
    assert np.array_equal(fields["z"], [0, np.nan, 0, 3], equal_nan=True)
    assert list(fields["classification"] == -1) == [False, True, False, False]
    described = info("b.pcd")
    assert (described["points"], described["min"], described["max"]) == (4, [0, 0, 0], [1, 2, 3])


def test_info_counts_classes_and_measures_density_where_there_are_points():
    x, y = np.random.default_rng(1).uniform(0, 100, (2, 40000))
    x[:20000] += 5000
    np.savetxt("a.txt", np.c_[x, y, 0 * x, 2 + 4 * (np.arange(len(x)) < 100)], header="x y z class")
    described = info("a.txt")
    assert described["classes"] == [{"code": 2, "points": 39900}, {"code": 6, "points": 100}]
    assert described["density"] == pytest.approx(2, rel=0.15)
    # Cells that hold 1.6 random points on average keep half of them, and here those are 0.9 m wide.
    assert described["suggested_cell"] == 1
    assert info("a.txt", "--units", "ft")["density"] == pytest.approx(2 / 0.3048**2, rel=0.15)


def test_info_names_the_crs():
    folder = shared("data/formats")
    assert info(folder / "las10_pf0_one_point.las")["crs"] == "EPSG:26915"
    assert info(folder / "las11_pf1.las")["crs"] is None
    assert info(folder / "las12_pf0_degrees.las")["density"] is None
    assert "NAD83 / Oregon LCC (m)" in kpconv("info", folder / "las14_pf7_compound_crs.las").stdout


def test_the_flags_that_a_message_names_settle_it():
    Path("a.csv").write_text("1;2,500;1,250;3\n2;4,500;2,250;3\n")
    refused("subsample", "a.csv", "-o", "b.xyz", "--cell", "1", status=1, says="--decimal comma")
    refused("info", "a.csv", "--decimal", "comma", status=1, says="--columns")
    flags = ["--decimal", "comma", "--columns", "_,y,x,z"]
    kpconv("subsample", "a.csv", "-o", "b.xyz", "--cell", "1", *flags)
    assert Path("b.xyz").read_text() == "1.25 2.5 3\n2.25 4.5 3\n"
    described = info("a.csv", *flags, "--units", "us-ft,m")
    assert (described["horizontal_unit"], described["vertical_unit"]) == (1200 / 3937, 1)
    for flag, value in [("--units", "yards"), ("--units", "0"), ("--columns", "x,y"), ("--decimal", ";")]:
        refused("info", "a.csv", flag, value, status=2, says=flag)
