"""Files that could be read in a wrong way are read in the right one, or refused."""

import json
import struct
from pathlib import Path

import laspy
import numpy as np
import pyproj
import pytest
from built import SMALL_MODEL, kpconv, shared
from clouds import PATCH, evaluate, info, labels_of, refused, write_las, write_ply

MODEL = ["--model", SMALL_MODEL, "--device", "cpu"]
SURVEY_FOOT = 1200 / 3937
LAND = np.random.default_rng(0).random((300, 3)) * [200, 200, 30]


def with_keys(keys, points=PATCH):
    cloud = laspy.read(write_las("in.las", points))
    entries = [1, 1, 0, len(keys), *(part for key, value in keys.items() for part in (key, 0, 1, value))]
    cloud.vlrs.append(laspy.VLR("LASF_Projection", 34735, "", struct.pack(f"<{len(entries)}H", *entries)))
    cloud.write("in.las")
    return "in.las"


def with_wkt(code, version):
    cloud = laspy.convert(laspy.read(write_las("in.las")), point_format_id=6)
    cloud.vlrs.append(
        laspy.VLR("LASF_Projection", 2112, "", pyproj.CRS(code).to_wkt(version).encode() + b"\0")
    )
    cloud.header.global_encoding.wkt = True
    cloud.write("in.las")
    return "in.las"


def units_of(path):
    described = info(path)
    return pytest.approx([described["horizontal_unit"], described["vertical_unit"]], rel=1e-12)


@pytest.mark.parametrize(
    "keys, units",
    [
        ({3072: 2263}, [SURVEY_FOOT] * 2),
        ({1024: 1, 3072: 2227}, [SURVEY_FOOT] * 2),
        ({3072: 2263, 3076: 9003, 4096: 5703}, [SURVEY_FOOT, 1]),
        ({3072: 26915, 4096: 8052}, [1, SURVEY_FOOT]),
        ({3072: 26915, 4096: 5715}, [1, -1]),
        ({1024: 1, 2048: 4269, 3072: 32767, 3076: 9002}, [0.3048] * 2),
    ],
)
def test_units_come_from_epsg_codes(keys, units):
    assert units == units_of(with_keys(keys))


@pytest.mark.parametrize("version", ["WKT1_GDAL", "WKT2_2019"])
def test_wkt_tells_of_depths_and_of_geocentric_coordinates(version):
    assert units_of(with_wkt("EPSG:26915+5715", version)) == [1, -1]
    refused(
        "segment",
        with_wkt("EPSG:4978", version),
        "-o",
        "out.las",
        status=1,
        says=["geocentric", "pdal translate"],
    )


def test_depths_get_the_labels_of_heights():
    points = np.array(laspy.read(shared("data/als/validation/house.laz")).xyz) % [1000, 1000, 1e6]
    kpconv("segment", write_las("up.las", points), "-o", "heights.las", *MODEL)
    kpconv("segment", with_keys({3072: 26915, 4096: 5715}, points * [1, 1, -1]), "-o", "depths.las", *MODEL)
    assert np.array_equal(labels_of("depths.las"), labels_of("heights.las"))


@pytest.mark.parametrize(
    "keys, says",
    [({1024: 3, 2048: 4978}, "geocentric"), ({3072: 4978}, "geocentric"), ({1024: 2, 3072: 4326}, "degrees")],
)
def test_keys_of_no_map_are_refused(keys, says):
    refused("segment", with_keys(keys), "-o", "out.las", status=1, says=[says, "pdal translate"])


@pytest.mark.parametrize("call", [["segment"], ["subsample", "--cell", "1"], ["train", "--steps", "1"]])
@pytest.mark.parametrize("corner", [[8, 47], [47, 8], [-33, 151]])
def test_degrees_without_a_crs_are_refused(call, corner):
    points = np.vstack([LAND * [1e-5, 1e-5, 1] + [*corner, 400], [0, 0, 0]])
    refused(
        *call,
        write_ply("in.ply", points.tolist(), [2] * 301),
        "-o",
        "out.ply",
        status=1,
        says=["degrees", "--units"],
    )


@pytest.mark.parametrize(
    "header, units",
    [
        ("X (cm),Y (cm),Z (cm)", [0.01, 0.01]),
        ("x,y,z\n-,-,-", [1, 1]),
        ("X (left),Y (Lambert 93),Z (NAVD88 ftUS)", [1, SURVEY_FOOT]),
        ("x,y,z\nft,ft,ft", [0.3048, 0.3048]),
        ("x,y,z\n[m],[m],[mm]", [1, 0.001]),
        ("Easting [US ft],Northing [US ft],Elevation [metres]", [SURVEY_FOOT, 1]),
    ],
)
def test_text_is_read_in_the_unit_that_it_names(header, units):
    np.savetxt("in.csv", LAND, delimiter=",", header=header, comments="")
    assert units == units_of("in.csv")


def test_units_of_text_that_make_no_sense_are_refused():
    np.savetxt("in.csv", LAND, delimiter=",", header="x (m),y (ft),z (m)", comments="")
    refused("info", "in.csv", status=1, says="--units")
    assert info("in.csv", "--units", "m")["points"] == 300


def test_columns_are_never_guessed_wrong():
    numbers = np.arange(300)
    np.savetxt(
        "a.asc", np.c_[LAND, 40 + numbers, 1 + numbers % 2, 2 + 0 * numbers, 2 + numbers % 5], fmt="%g"
    )
    assert "--columns" in kpconv("info", "a.asc").stderr and "blue" not in info("a.asc")["fields"]
    np.savetxt("b.txt", np.c_[1 + numbers % 50, LAND], fmt="%g")
    refused("info", "b.txt", status=1, says="--columns")
    np.savetxt("c.txt", np.c_[numbers, LAND], fmt="#%d %g %g %g")
    refused("info", "c.txt", status=1, says="--columns")
    assert info("c.txt", "--columns", "_,x,y,z")["points"] == 300


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("floats", [3, 5, 6])
def test_a_bin_of_other_floats_is_not_read_as_kitti(floats, shuffled):
    scan = np.fromfile(shared("data/bench/street.bin"), "<f4").reshape(-1, 4)[:20000]
    scan = np.random.default_rng(0).permutation(scan) if shuffled else scan
    scan.tofile("kitti.bin")
    np.c_[scan, np.arange(20000) % 32, np.zeros(20000)][:, :floats].astype("<f4").tofile("other.bin")
    refused("info", "other.bin", status=1, says=[f"{floats} floats", "--columns"])
    columns = ",".join(["x", "y", "z", "intensity", "ring", "_"][:floats])
    assert info("other.bin", "--columns", columns)["max"] == info("kitti.bin")["max"]


@pytest.mark.parametrize(
    "text",
    [
        "{}",
        "x,y,z\n{}",
        "Site 4, north\nx,y,z\n{}",
        "sep=,\nx,y,z\n{}",
        "x,y,z\n{}\x1a",
        "x,y,z\n{}Total: 300 points\n",
    ],
)
@pytest.mark.parametrize("ending, encoding", [("\n", "utf-8"), (",,\n", "utf-8"), ("\r\n", "utf-16")])
def test_a_folder_gives_a_text_what_it_gets_alone(text, ending, encoding):
    Path("in").mkdir()
    write_las("in/a.las", np.add(PATCH, [9000, 0, 0]))
    Path("in/b.csv").write_text(text.format("".join(f"{x},{y},{z}{ending}" for x, y, z in LAND)), encoding)
    Path("in/notes.txt").write_text("Flown on 3 May 2024 at 1200 m.\n")
    alone = kpconv("segment", "in/b.csv", "-o", "b.csv", *MODEL, status=None)
    done = kpconv("segment", "in", "-o", "out", *MODEL, "--json", status=alone.returncode)
    assert "in/notes.txt is left out" in done.stderr
    report = json.loads(done.stdout)["files"][1]
    if alone.returncode == 0:
        assert Path("out/b.csv").read_bytes() == Path("b.csv").read_bytes()
    else:
        assert report["error"] in alone.stderr


def test_las_1_5_is_read_and_written():
    source = shared("data/rare_formats/las15_pf9.las")
    kpconv("segment", source, "-o", "out.las", *MODEL)
    assert (info("out.las")["points"], info("out.las")["format"]) == (1024, "LAS 1.5, point format 9")
    assert Path("out.las").read_bytes()[:393] == source.read_bytes()[:393]


def test_laszips_compatibility_mode_has_its_high_classes():
    cloud = laspy.read(write_las("in.las"))
    cloud.add_extra_dim(laspy.ExtraBytesParams("LAS 1.4 classification", np.uint8))
    cloud["LAS 1.4 classification"] = np.resize([40, 65], 100)
    cloud.write("in.las")
    kpconv("segment", "in.las", "-o", "out.las", *MODEL, "--only", "40", "--map", "6=2")
    out = laspy.read("out.las")
    assert list(np.array(out.classification) + out["LAS 1.4 classification"]) == [2, 65] * 50


@pytest.mark.parametrize("extra", [8, 16, 24, 40])
def test_undescribed_extra_bytes_get_descriptions_that_others_read(extra):
    cloud = laspy.read(write_las("in.las"))
    cloud.add_extra_dims([laspy.ExtraBytesParams(f"e{i}", np.uint64) for i in range(extra // 8)])
    cloud.write("in.las")
    Path("in.las").write_bytes(Path("in.las").read_bytes().replace(b"LASF_Spec", b"Somebody\0"))
    kpconv("segment", "in.las", "-o", "out.las", *MODEL, "--confidence")
    assert 0.5 <= laspy.read("out.las").class_confidence.min() <= 1


def test_no_data_is_not_averaged_in():
    cloud = laspy.read(write_las("in.las", [(0.1, 0, 0), (0.2, 0, 0)]))
    cloud.add_extra_dim(laspy.ExtraBytesParams("nir", np.int16, no_data=[-9999]))
    cloud.nir = [50, -9999]
    cloud.write("in.las")
    kpconv("subsample", "in.las", "--cell", "1", "-o", "out.las")
    assert list(laspy.read("out.las").nir) == [50]
    kpconv("import", SMALL_MODEL, "-o", "model", "--features", "1,nir")
    refused("segment", "in.las", "-o", "new.las", "--model", "model", status=1, says=["nir", "row 1"])


def test_adjusted_standard_time_stays_so():
    cloud = laspy.read(write_las("in.las"))
    cloud.gps_time = np.full(100, 3.2e8)
    cloud.header.global_encoding.gps_time_type = laspy.header.GpsTimeType.STANDARD
    cloud.write("in.las")
    for source, output in [("in.las", "a.las"), ("in.las", "b.ply"), ("b.ply", "c.las")]:
        kpconv("subsample", source, "--cell", "1", "-o", output)
    assert [laspy.read(name).header.global_encoding.gps_time_type for name in ("a.las", "c.las")] == [1, 1]


def test_las_that_was_not_finished_is_refused():
    whole = Path(write_las("in.las")).read_bytes()
    Path("in.las").write_bytes(whole[:107] + bytes(4) + whole[111:])
    refused("info", "in.las", status=1, says=["0 points", "holds 100"])
    Path("in.las").write_bytes(whole[:-1700] + bytes(1700))
    refused("info", "in.las", status=1, says="zeros")


def test_a_withheld_first_point_far_away_changes_nothing():
    cloud = laspy.read(write_las("in.las", np.vstack([[9e6, -9e6, 9e5], LAND])))
    cloud.withheld[0] = 1
    cloud.write("in.las")
    kpconv("segment", "in.las", "-o", "a.las", "--device", "cpu")
    kpconv("segment", write_las("clean.las", LAND), "-o", "b.las", "--device", "cpu")
    assert np.array_equal(labels_of("a.las")[1:], labels_of("b.las"))


def test_a_pcd_with_no_shape_has_its_points():
    header = "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH 0\nHEIGHT 0\nPOINTS 300\nDATA ascii"
    np.savetxt("in.pcd", LAND, header=header, comments="")
    assert info("in.pcd")["points"] == 300


@pytest.mark.parametrize(
    "name, start, says", [("a.e57", "ASTM-E57", "E57"), ("a.ptx", "2\n2\n0 0 0\n", "PTX")]
)
def test_formats_that_pdal_reads_are_named(name, start, says):
    Path(name).write_text(start)
    refused("info", name, status=1, says=[says, "pdal translate"])


def test_evaluate_needs_the_same_order_but_not_the_same_place():
    points, labels = np.vstack([LAND, [1e7, 0, 0]]), np.resize([2, 6], 301)
    write_ply("truth.ply", points.tolist(), labels)
    order = [*np.random.default_rng(0).permutation(300), 300]
    refused(
        "evaluate",
        "truth.ply",
        write_ply("a.ply", points[order].tolist(), labels),
        status=1,
        says="same order",
    )
    for moved in (points + 500, points / 0.3048, points @ [[0.8, 0.6, 0], [-0.6, 0.8, 0], [0, 0, 1]]):
        assert evaluate("truth.ply", write_ply("b.ply", moved.tolist(), labels))["mean_iou"] == 1


def test_nineteen_digits_pass_through_las_and_other_text():
    times = [str(1700000000123456789 + row) for row in range(len(PATCH))]
    rows = [f"{x},{y},{z},{time}\n" for (x, y, z), time in zip(PATCH, times, strict=True)]
    Path("in.csv").write_text("".join(["x,y,z,nanoseconds\n", *rows]))
    kpconv("segment", "in.csv", "-o", "out.las", *MODEL)
    assert list(map(str, laspy.read("out.las").nanoseconds)) == times
    kpconv("segment", "out.las", "-o", "out.xyz", *MODEL)
    assert [line.split()[-1] for line in Path("out.xyz").read_text().splitlines()[1:]] == times
