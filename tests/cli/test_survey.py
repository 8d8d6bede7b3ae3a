"""Folders of tiles: margins, resuming, and what is written."""

import json
import os
import shutil
import signal
import struct
import zlib
from pathlib import Path
from xml.etree import ElementTree

import laspy
import numpy as np
import pytest
from built import BUILD, BUNDLED_MODEL, SMALL_MODEL, kpconv, shared
from clouds import PATCH, info, labels_of, refused, write_las, write_ply
from plyfile import PlyData


def write_scan(name, points, scale=0.001, **fields):
    las = laspy.create(point_format=6, file_version="1.4")
    las.header.offsets, las.header.scales = np.floor(points.min(0)), [scale] * 3
    las.x, las.y, las.z = points.T
    for field, values in fields.items():
        las[field] = values
    Path(name).parent.mkdir(exist_ok=True)
    las.write(name)
    return name


def yard(corner=(0, 0), count=6000):
    """Flat ground with a roof in its middle."""
    points = np.random.default_rng(0).random((count, 3)) * [30, 30, 0.04]
    points[:, 2] += np.where(np.abs(points[:, :2] - 15).max(1) < 6, 7 - np.abs(points[:, 0] - 15) / 2, 0)
    return points.round(2) + np.array([*corner, 0])


def segment(*arguments, **options):
    return json.loads(kpconv("segment", *arguments, "--json", "--device", "cpu", **options).stdout)


def statuses(summary):
    return {Path(entry["input"]).stem: entry["status"] for entry in summary["files"]}


def done_again(*arguments):
    return {name for name, status in statuses(segment(*arguments)).items() if status == "labelled"}


@pytest.fixture
def survey():
    """a and b touch, and c lies far away."""
    for name, corner in [("a", (0, 0)), ("b", (30, 0)), ("c", (5000, 0))]:
        write_scan(f"in/{name}.laz", yard(corner))
    return "in"


def test_the_village_cut_in_four_gets_its_labels_as_a_whole():
    path = shared("data/als/train/ign_village.laz")
    segment(path, "-o", "whole.las", "--skip", "none")
    cloud = laspy.read(path)
    points = np.array(cloud.xyz)
    Path("in").mkdir()
    quarter = (points[:, :2] > np.median(points[:, :2], axis=0)) @ [1, 2]
    for index in range(4):
        cloud[quarter == index].write(f"in/{index}.las")

    def changed(*options):
        segment("in", "-o", "out", "--skip", "none", *options)
        whole = labels_of("whole.las")
        return sum(np.sum(labels_of(f"out/{index}.las") != whole[quarter == index]) for index in range(4))

    assert changed() <= 1e-5 * len(points)
    assert changed("--join", "none") > 1e-4 * len(points)


def test_the_order_of_the_points_and_the_format_do_not_matter():
    points = np.concatenate([yard((0, 0)), yard((30, 0))])
    segment(write_scan("whole.las", points), "-o", "whole_out.las")
    order = np.random.default_rng(1).permutation(6000)
    write_scan("in/a.LAZ", points[order])
    write_ply("in/b.ply", points[6000:].tolist())
    Path("in/notes.txt").write_text("Flown in March")
    Path("in/._a.laz").write_text("what macOS leaves")
    segment("in", "-o", "out")
    assert sorted(os.listdir("out")) == [".kpconv", "a.LAZ", "b.ply"]
    whole = labels_of("whole_out.las")
    assert np.array_equal(labels_of("out/a.LAZ"), whole[order])
    assert np.array_equal(PlyData.read("out/b.ply")["vertex"]["classification"], whole[6000:])


def test_scans_of_the_same_ground_are_labelled_apart():
    write_scan("in/first.las", yard())
    write_scan("in/second.las", yard()[:, [1, 0, 2]] + [0, 0, 5])
    segment("in/second.las", "-o", "alone.las")
    assert "scan of the same ground" in kpconv("segment", "in", "-o", "out").stderr
    assert np.array_equal(labels_of("out/second.las"), labels_of("alone.las"))
    assert "same ground" not in kpconv("segment", "in", "-o", "out", "--join", "all").stderr
    assert not np.array_equal(labels_of("out/second.las"), labels_of("alone.las"))


def test_files_whose_bounds_overlap_are_joined_if_their_points_do_not():
    points = np.concatenate([yard((x, y), 3000) for x in (0, 30, 60) for y in (0, 30, 60)])
    segment(write_scan("whole.las", points), "-o", "whole_out.las")
    above = points[:, 1] > points[:, 0]
    write_scan("in/above.las", points[above])
    write_scan("in/below.las", points[~above])
    assert "same ground" not in kpconv("segment", "in", "-o", "out").stderr
    assert np.array_equal(labels_of("out/above.las"), labels_of("whole_out.las")[above])
    assert done_again("in", "-o", "out") == set()


def test_text_tiles_are_told_from_notes():
    write_scan("in/a.copc.laz", yard())
    np.savetxt("in/b.txt", yard((30, 0)), header="x y z")
    np.savetxt("in/c.CSV", yard((60, 0))[:5], delimiter=",", newline="\r\n")
    Path("in/index.csv").write_text("tile,x,y,z\na.laz,0,0,0\n")
    Path("in/d.csv").write_text("\ufeffPoint,Easting,Northing,Elevation,Description\n1,90,0,0,Top of kerb\n")
    Path("in/readme.txt").write_text("The tiles hold x y z and intensity.\nFlown on 12 03 2021\n")
    Path("in/mine.log.csv").write_text("step,seconds,points\n1,0.5,4000\n")
    segment("in", "-o", "out")
    assert sorted(os.listdir("out")) == [".kpconv", "a.laz", "b.txt", "c.CSV", "d.csv"]


def test_other_points_of_the_same_size_and_time_are_out_of_date():
    for shift, expected in [(0, {"a"}), (0, set()), (0.1, {"a"})]:
        os.utime(write_scan("in/a.las", yard() + shift), (1e9, 1e9))
        assert done_again("in", "-o", "out") == expected


def test_a_job_under_nohup_outlives_its_terminal(survey):
    hang_up = {"LD_PRELOAD": str(BUILD / "lib/libwrite_faults.so"), "WRITE_FAULT": str(int(signal.SIGHUP))}
    summary = segment(
        survey, "-o", "out", env=hang_up, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)
    )
    assert summary["labelled"] == 3


def test_degrees_without_a_crs_are_refused_unless_a_unit_is_given():
    np.savetxt("in.xyz", yard() / [80000, 111000, 1] + [4.9, 52.3, 0])
    refused("segment", "in.xyz", "-o", "out.xyz", status=1, says=["in.xyz", "degrees", "--units m"])
    assert segment("in.xyz", "-o", "out.xyz", "--units", "m")["points"] == 6000


def test_options_that_miss_are_named():
    assert "count as class 0" in kpconv("segment", write_ply("bare.ply"), "-o", "a.ply", "--only", "1").stderr
    assert segment("bare.ply", "-o", "a.ply", "--only", "1", "--confidence")["unlabelled"] == len(PATCH)
    segment("a.ply", "-o", "refreshed.ply")
    segment("bare.ply", "-o", "asked.ply", "--confidence")
    assert Path("refreshed.ply").read_bytes() == Path("asked.ply").read_bytes()
    text = Path(write_ply("cc.ply", labels=[9, 1] * 50)).read_text()
    Path("cc.ply").write_text(text.replace("classification", "scalar_Classification"))
    assert segment("cc.ply", "-o", "c.ply", "--keep", "9")["kept"] == 50


def test_a_header_with_wrong_bounds_still_labels_every_point(survey):
    write_scan("in/z.las", np.concatenate([yard((60, 0)), yard((9000, 0))]))
    with open("in/z.las", "r+b") as file:
        file.seek(179)
        file.write(struct.pack("<2d", 9030, 9000))
    assert "warning" not in kpconv("segment", survey, "-o", "out").stderr
    assert set(labels_of("out/z.las")) <= {2, 5, 6}


@pytest.mark.parametrize(
    "text",
    [
        "in/a.laz\nin/c.laz",
        '\ufeff# Tiles\r\n\r\n  "in/a.laz"  \r\nin/c.laz\r\n',
        "in/a.laz\rin/c.laz\r",
    ],
)
def test_a_list_of_files(survey, text):
    Path("tiles.txt").write_text(text, newline="")
    assert statuses(segment("@tiles.txt", "-o", "out", "--format", "las")) == dict.fromkeys("ac", "labelled")
    assert sorted(os.listdir("out")) == [".kpconv", "a.las", "c.las"]


def test_lists_and_folders_that_give_nothing():
    Path("tiles.txt").write_text("a.laz", encoding="utf-16")
    refused("segment", "@tiles.txt", "-o", "out", status=1, says=["tiles.txt", "UTF-8"])
    Path("tiles.txt").write_text("# none yet\n")
    refused("segment", "@tiles.txt", "-o", "out", status=1, says="names no file")
    os.mkdir("empty")
    refused("segment", "empty", "-o", "out", status=1, says="holds no point cloud")


def test_a_job_redoes_only_what_is_out_of_date(survey):
    first = segment(survey, "-o", "out")
    again = segment(survey, "-o", "out")
    assert (again["labelled"], again["up_to_date"], again["failed"]) == (0, 3, 0)
    assert again["classes"] == first["classes"]
    assert "0 labelled, 3 up to date" in kpconv("segment", survey, "-o", "out").stdout

    os.remove("out/a.laz")
    assert done_again(survey, "-o", "out") == {"a"}
    Path("out/c.laz").write_bytes(Path("out/c.laz").read_bytes()[:-9])
    assert done_again(survey, "-o", "out", "--overwrite") == {"c"}
    write_scan("in/b.laz", yard((30, 0), 5000))
    assert done_again(survey, "-o", "out") == {"a", "b"}
    write_scan("in/d.laz", yard((5030, 0)))
    assert done_again(survey, "-o", "out") == {"c", "d"}
    os.remove("in/d.laz")
    assert done_again(survey, "-o", "out") == {"c"}
    for record in Path("out/.kpconv").iterdir():
        record.write_text("1" + record.read_text())
    assert done_again(survey, "-o", "out") == set("abc")
    assert done_again(survey, "-o", "out", "--restart") == set("abc")
    assert done_again(survey, "-o", "out", "--threads", "1") == set()


def test_another_model_or_option_is_out_of_date(survey):
    kpconv("import", BUNDLED_MODEL, "-o", "recoded", "--classes", "1,2,3,4,5,6,7,10,14,18")
    for options in (
        ["--votes", "2"],
        ["--keep", "9"],
        ["--confidence"],
        ["--height"],
        ["--vegetation-heights", "1,2"],
        ["--model", "recoded"],
    ):
        segment("in/a.laz", "-o", "out/")
        assert done_again("in/a.laz", "-o", "out/", *options) == {"a"}


@pytest.mark.parametrize(("threads", "files_at_once"), [("1", 1), ("4", 2)])
def test_a_killed_job_resumes_and_leaves_nothing_behind(survey, threads, files_at_once):
    segment(survey, "-o", "unbroken")
    segment("in/c.laz", "-o", "out/")
    kill = {"LD_PRELOAD": str(BUILD / "lib/libwrite_faults.so"), "WRITE_FAULT": str(int(signal.SIGKILL))}
    options = ["--device", "cpu", "--threads", threads]
    # More kills than files being written, so that parts would pile up if nothing removed them.
    for _ in range(files_at_once + 1):
        kpconv("segment", survey, "-o", "out", *options, env=kill, status=-signal.SIGKILL)
        assert 1 <= len(list(Path("out").glob(".*.part"))) <= files_at_once
    assert done_again(survey, "-o", "out") == {"a", "b"}
    assert sorted(os.listdir("out")) == sorted(os.listdir("unbroken"))
    for name in os.listdir(survey):
        assert Path("out", name).read_bytes() == Path("unbroken", name).read_bytes()


def test_a_bad_file_is_reported_and_the_others_go_on(survey):
    whole = Path("in/b.laz").read_bytes()
    Path("in/b.laz").write_bytes(whole[:-3000] + bytes(2900) + whole[-100:])
    Path("in/d.laz").write_text("<html>")
    assert "out/a.laz may have a seam" in kpconv("segment", survey, "-o", "out", status=1).stderr
    summary = segment(survey, "-o", "out", "--restart", status=1)
    assert statuses(summary) == {"a": "labelled", "b": "failed", "c": "labelled", "d": "failed"}
    assert (summary["failed"], summary["points"]) == (2, 12000)
    assert "in/d.laz is not a" in summary["files"][3]["error"]
    assert sorted(os.listdir("out")) == [".kpconv", "a.laz", "c.laz"]
    text = kpconv("segment", survey, "-o", "out", status=1).stdout
    assert "2 up to date, 2 failed\n  failed: in/b.laz\n  failed: in/d.laz" in text
    Path("in/b.laz").write_bytes(whole)
    os.remove("in/d.laz")
    assert done_again(survey, "-o", "out") == {"a", "b"}


def test_noise_and_withheld_points_keep_their_class_and_are_not_seen():
    points = yard()
    segment(write_scan("clean.las", points), "-o", "clean_out.las")
    fog = np.random.default_rng(2).random((3000, 3)) * [30, 30, 2]
    classes = np.repeat([0, 0, 0, 0, 0, 0, 7, 18, 8], 1000)
    write_scan("noisy.las", np.concatenate([points, fog]), classification=classes, withheld=classes == 8)

    def labels(*options):
        kept = segment("noisy.las", "-o", "out.las", *options)["kept"]
        found = labels_of("out.las")
        whole = {code for code in (7, 8, 18) if np.all(found[classes == code] == code)}
        assert kept == 1000 * len(whole)
        return np.array_equal(found[:6000], labels_of("clean_out.las")), whole

    assert labels() == (True, {7, 8, 18})
    assert labels("--skip", "18,withheld") == (False, {8, 18})
    assert labels("--skip", "none", "--relabel-all") == (False, set())
    assert labels("--skip", "none", "--keep", "7,8,18") == (False, {7, 8, 18})
    assert np.array_equal(laspy.read("out.las").withheld, classes == 8)


def test_outside_las_a_code_of_the_model_is_no_noise():
    kpconv("import", SMALL_MODEL, "-o", "indoor", "--classes", "2,7")
    cloud = write_ply("room.ply", labels=[7, 18] * 50)
    assert segment(cloud, "-o", "out.ply", "--model", SMALL_MODEL)["kept"] == 100
    assert segment(cloud, "-o", "out.ply")["kept"] == 100
    assert segment(cloud, "-o", "out.ply", "--model", "indoor")["kept"] == 50


def test_keeping_and_mapping_classes():
    before = np.resize([0, 8, 10, 11], 6000)
    segment(write_scan("in.las", yard(), classification=before), "-o", "plain.las", "--relabel-all")
    plain = labels_of("plain.las").astype(int)
    assert {2, 6} <= set(plain)
    for options, expected in [
        (["--keep", "10,11", "--relabel-all"], np.where(before >= 10, before, plain)),
        (["--keep-classified"], np.where(before >= 2, before, plain)),
        (["--only", "0,10"], np.where(np.isin(before, [0, 10]), plain, before)),
        (
            ["--map", "5+6=64,2=keep", "--relabel-all"],
            np.select([plain == 2, np.isin(plain, [5, 6])], [before, 64], plain),
        ),
        (["--map", "2=6,6=2", "--relabel-all"], np.select([plain == 2, plain == 6], [6, 2], plain)),
    ]:
        summary = segment("in.las", "-o", "out.las", *options)
        assert np.array_equal(labels_of("out.las"), expected), options
        assert all(entry["points"] == np.sum(expected == entry["code"]) for entry in summary["classes"])
    refused("segment", "in.las", "-o", "new.las", "--map", "8=3", status=2, says=["no code 8", "4, 5, 6"])
    refused("segment", write_las("old.las"), "-o", "new.las", "--map", "5=64", status=1, says=["64", "31"])


@pytest.mark.parametrize("votes", ["1", "3"])
def test_probabilities_are_described_fields(votes):
    write_scan("in.las", yard(), classification=np.resize([7, 1, 1], 6000))
    segment("in.las", "-o", "out.laz", "--confidence", "--probabilities", "--votes", votes)
    las = laspy.read("out.laz")
    described = {field.name: field.description for field in las.point_format.extra_dimensions}
    codes = [entry["code"] for entry in info(BUNDLED_MODEL)["classes"]]
    assert list(described) == ["class_confidence", *(f"probability_{code}" for code in codes)]
    assert described["probability_6"] == "probability of building"
    labelled = np.array(las.classification) != 7
    shares = np.stack([las[name] for name in list(described)[1:]], axis=1)
    assert np.allclose(shares.sum(1), labelled, atol=1e-5)
    assert np.array_equal(las.class_confidence, shares.max(1))
    assert np.array_equal(np.array(codes)[shares.argmax(1)][labelled], las.classification[labelled])
    segment("in.las", "-o", "bare.las", "--votes", votes)
    assert np.array_equal(labels_of("bare.las"), las.classification)
    segment("out.laz", "-o", "again.laz", "--confidence", "--probabilities", "--votes", "2")
    again = laspy.read("again.laz")
    assert again.point_format == las.point_format
    assert 0 < np.abs(again.probability_2 - las.probability_2).mean() < 0.05


def test_feet_from_the_crs_or_from_an_option():
    points = yard((500000, 4000000))
    segment(write_scan("metres.las", points), "-o", "metres_out.las")
    feet = laspy.read(write_scan("bare.las", points * 3937 / 1200, scale=1e-7))
    wkt = 'PROJCS["Plane",GEOGCS["NAD83",UNIT["degree",0.01745]],UNIT["US survey foot",0.304800609601219]]'
    feet.vlrs.append(laspy.vlrs.known.WktCoordinateSystemVlr(wkt))
    feet.write("stated.las")
    for call, same in [
        (["stated.las"], True),
        (["bare.las", "--units", "us-ft"], True),
        (["bare.las"], False),
    ]:
        segment(*call, "-o", "out.las", "--probabilities")
        found = laspy.read("out.las")
        assert np.array_equal(found.xyz, feet.xyz)
        segment("metres.las", "-o", "metres_out.las", "--probabilities")
        usual = laspy.read("metres_out.las")
        close = np.isclose(np.log(found.probability_5), np.log(usual.probability_5), atol=0.5)
        assert (np.mean(close & (found.classification == usual.classification)) > 0.9) == same
        assert not same or np.mean(found.classification == usual.classification) >= 0.98


def test_degrees_are_refused_with_advice():
    path = shared("data/formats/las12_pf0_degrees.las")
    refused("segment", path, "-o", "out.las", status=1, says=[path.name, "degrees", "project"])


def test_text_options_reach_the_reader():
    Path("in.txt").write_text(
        "".join(f"{i};{y:.3f};{x:.3f};0\n" for i, (x, y, _) in enumerate(PATCH)).replace(".", ",")
    )
    segment("in.txt", "-o", "out.ply", "--columns", "_,y,x,z", "--decimal", "comma")
    assert info("out.ply")["max"] == [4.5, 4.5, 0]


def test_driving_scans_are_separate_and_their_truth_is_safe():
    os.mkdir("in")
    for name, lift in [("0", 0), ("1", 5)]:
        np.c_[yard() + np.array([0, 0, lift]), np.zeros(6000)].astype("<f4").tofile(f"in/{name}.bin")
    np.zeros(6000, "<u4").tofile("in/0.label")
    assert "warning" not in kpconv("segment", "in", "-o", "out", "--format", "label").stderr
    segment("in/1.bin", "-o", "alone.bin")
    assert Path("out/1.label").read_bytes() == Path("alone.label").read_bytes()
    refused("segment", "in/0.bin", "-o", "in/0.label", status=2, says="is the input")
    refused("subsample", "in/0.label", "-o", "in/0.bin", "--cell", "1", status=2, says="is the input")


def read_png(path):
    data = Path(path).read_bytes()
    assert data[:8] == b"\x89PNG\r\n\x1a\n"
    width, height = struct.unpack(">2I", data[16:24])
    rows = np.frombuffer(zlib.decompress(data[41:-16]), np.uint8).reshape(height, -1).astype(int)
    pixels = np.zeros((height + 1, width + 1, 3), int)
    for y, row in enumerate(rows):
        for x, stored in enumerate(row[1:].reshape(-1, 3)):
            left, up, corner = pixels[y + 1, x], pixels[y, x + 1], pixels[y, x]
            guess = 0 if row[0] == 0 else left if row[0] == 1 else up if row[0] == 2 else (left + up) // 2
            if row[0] == 4:
                near = np.array([left, up, corner])
                guess = near[np.abs(near - (left + up - corner)).argmin(0), range(3)]
            pixels[y + 1, x + 1] = (stored + guess) % 256
    return pixels[1:, 1:]


def placing(world_file):
    """A pixel's side, and the centre of the top left one."""
    side, *turns, downwards, west, north = np.loadtxt(world_file)
    assert turns == [0, 0] and downwards == -side
    return side, west, north


def test_a_preview_shows_the_whole_survey_with_north_up():
    write_scan("in/south.las", np.concatenate([yard(), [[-9000, 0, 0]]]))
    write_scan("in/north.las", yard((0, 90)) * [1, 1, 0])
    segment("in", "-o", "out", "--join", "none")
    segment("in", "-o", "out", "--join", "none", "--preview", "out/top.png")
    picture = read_png("out/top.png")
    side, west, north = placing("out/top.pgw")
    assert [west, north] == pytest.approx([0, 120], abs=0.3)

    def color(x, y):
        row, column = round((north - y) / side), round((x - west) / side)
        return np.median(picture[row - 5 : row + 5, column - 5 : column + 5], axis=(0, 1))

    assert list(color(15, 60)) == [255] * 3
    assert list(color(15, 105)) == pytest.approx([222, 200, 158], abs=1)
    sunny, shady = color(12, 15), color(18, 15)
    assert sunny[0] > 2 * sunny[1] and shady[0] > 2 * shady[1]
    assert sunny[0] > 1.15 * shady[0]
    legend = {tuple(pixel) for pixel in picture[round(north / side) + 3 :].reshape(-1, 3)}
    assert {(222, 200, 158), (222, 90, 70)} <= legend and (90, 150, 220) not in legend


def test_a_preview_is_placed_in_the_unit_and_the_crs_of_its_cloud():
    source = shared("data/formats/las14_pf7_compound_crs.las")
    segment(source, "-o", "out.las", "--preview", "top.png")
    assert ElementTree.parse("top.png.aux.xml").findtext("SRS") == info(source)["crs"]
    source = shared("data/formats/las12_pf1_feet.las")
    segment(source, "-o", "out.las", "--preview", "top.png")
    side, west, north = placing("top.pgw")
    cloud = laspy.read(source)
    assert [west, north] == pytest.approx([cloud.x.min() + side / 2, cloud.y.max() - side / 2])


@pytest.mark.parametrize("header", ["", "Ost;Nord;Hoehe;Art"])
@pytest.mark.parametrize("columns", ["x,y,z,classification", "x,y,z,_", "x,y,z"])
def test_a_preview_of_text_whose_columns_were_named(header, columns):
    np.savetxt("in.csv", np.c_[yard(), np.zeros(6000)], fmt="%.3f;%.3f;%.3f;%d", header=header, comments="")
    segment("in.csv", "-o", "out.txt", "--columns", columns, "--preview", "top.png")
    assert len(np.unique(read_png("top.png").reshape(-1, 3), axis=0)) > 2


def test_a_preview_of_text_beside_converted_files():
    write_scan("in/z.las", yard((30, 0)))
    np.savetxt("in/a.csv", np.c_[np.arange(6000), yard()[:, [1, 0, 2]]], fmt="%d,%.3f,%.3f,%.3f")
    segment("in", "-o", "out", "--format", "csv", "--columns", "_,y,x,z", "--preview", "top.png")
    side, west, north = placing("top.pgw")
    drawn = read_png("top.png")[round(15 / side)].min(1) < 255
    assert [west, north, side * drawn.sum()] == pytest.approx([0, 30, 60], abs=1.5)


def test_wrong_calls_change_nothing(survey):
    shutil.copytree("in", "other")
    for call, says in [
        (["in", "-o", "in"], "is the input"),
        (["in", "other", "-o", "out"], "both be written"),
        (["in", "-o", "out.laz"], "need a folder"),
        (["in", "-o", "out", "--format", "e57"], "e57"),
        (["in/a.laz", "-o", "a.laz", "--format", "las"], "own extension"),
        (["in", "-o", "out", "--votes", "0"], "--votes"),
        (["in", "-o", "out", "--votes", "1001"], "1000"),
        (["in", "-o", "out", "--skip", "noise"], "--skip"),
        (["in", "-o", "out", "--preview", "top.jpg"], ".png"),
        (["in", "-o", "out", "--preview", "none/top.png"], "no folder none"),
    ]:
        refused("segment", *call, status=2, says=says)
