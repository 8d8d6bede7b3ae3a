"""train, on a generated village and on tiny clouds."""

import csv
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import laspy
import numpy as np
import pytest
from built import PROGRAM, golden_file, kpconv
from clouds import PATCH, evaluate, files, info, labels_of, refused, write_las, write_ply

SMALL = ["--device", "cpu", "--width", "16", "--levels", "3", "--depth", "1", "--points-per-step", "4000"]
# The shapes of write_steps differ in their slope.
LEVEL = ["--tilt", "0", "--warp", "0"]
HALVES = [2 if x < 2.5 else 6 for x, _, _ in PATCH]


def codes_of(model):
    return [entry["code"] for entry in info(model)["classes"]]


def write_steps(name, codes, **fields):
    """Ground with a ramp and a wall on it, one shape for each code."""
    u, v = np.random.default_rng(0).uniform(0, 12, (2, 3000 * len(codes)))
    shape = np.arange(len(u)) % len(codes)
    las = laspy.create(point_format=7, file_version="1.4")
    las.x, las.y = u + 20 * shape, np.where(shape == 2, 0, v)
    las.z = np.choose(np.minimum(shape, 3), [0 * v, v, v, u * v % 3])
    las.classification = np.array(codes)[shape]
    for field, values in fields.items():
        las[field] = np.array(values)[shape]
    las.write(name)
    return name


def test_a_model_learns_the_village_and_leaves_its_log(village):
    done = kpconv("train", village, "-o", "mine.safetensors", "--steps", "150", *SMALL)
    for line in ("Cell", "Input radius", "Neighbour limits", "Held out", "Predicted as"):
        assert re.search(rf"^{line} +\d", done.stdout, re.M)
    assert re.search(rf"^  6 +{np.sum(labels_of(village) == 6)} ", done.stdout, re.M)
    assert re.search(r"Step 150: loss [\d.]+, \d+ points/s, 0:00 left; mean IoU", done.stderr)
    assert set(files()) == {"mine.safetensors", "mine.log.csv", "mine.curves.svg"}

    log = list(csv.DictReader(Path("mine.log.csv").read_text().splitlines()))
    assert float(log[-1]["loss"]) < float(log[0]["loss"]) / 2
    scored = [row for row in log if row["mean_iou"]]
    assert len(scored) == 10
    best = int(re.search(r"the model of step (\d+)", done.stdout)[1])
    assert {int(row["step"]): row["mean_iou"] for row in scored}[best] == max(
        row["mean_iou"] for row in scored
    )

    kpconv("segment", village, "-o", "out.las", "--model", "mine.safetensors", "--device", "cpu")
    assert evaluate(village, "out.las")["mean_iou"] > 0.85

    noisy = laspy.read(village)
    ground = np.flatnonzero(noisy.classification == 2)
    noise = np.isin(np.arange(len(noisy)), ground[:: len(ground) // 100])
    noisy.change_scaling(scales=[*noisy.header.scales[:2], 1e-5])
    noisy.z = np.array(noisy.z) - noise * np.random.default_rng(0).uniform(2, 30, len(noisy))
    noisy.write("noisy.las")
    kpconv("segment", "noisy.las", "-o", "spoilt.las", "--model", "mine.safetensors", "--device", "cpu")
    assert np.mean(labels_of("spoilt.las")[~noise] != labels_of("out.las")[~noise]) < 0.01


def test_a_weight_decides_what_cannot_be_told_apart():
    """A quarter of the cells are 3, scattered among the 2s."""
    las = laspy.read(write_steps("steps.las", [2, 6]))
    low = (np.random.default_rng(1).random(len(las)) < 0.25) & (las.classification == 2)
    las.classification = np.where(low, 3, las.classification)
    las.write("steps.las")
    for weights, expected in [("3=1", 2), ("3=20", 6), ("2=0.05", 6)]:
        options = [
            "--classes",
            "2,6+3",
            "--weights",
            weights,
            "--cell",
            "0.1",
            "--radius",
            "2",
            "--hold-out",
            "0",
        ]
        kpconv("train", "steps.las", "-o", "m", "--steps", "40", *options, *SMALL, *LEVEL)
        kpconv("segment", "steps.las", "-o", "out.las", "--model", "m", "--relabel-all")
        assert np.mean(labels_of("out.las")[low] == expected) > 0.9
    refused("train", "steps.las", "-o", "n", "--weights", "4=2", status=2, says="code 4 has a weight")


def test_halls_need_ground_and_buildings():
    cloud = write_steps("steps.las", [2, 9])
    refused("train", cloud, "-o", "m", "--halls", "0.5", status=2, says="6 (building)")


@pytest.mark.parametrize("architecture", ["rigid", "terrain", "deformable", "kpconvd", "kpconvx"])
def test_each_architecture_tells_shapes_apart(architecture):
    cloud = write_steps("steps.las", [2, 6, 9])
    done = kpconv(
        "train",
        cloud,
        "-o",
        "m",
        "--architecture",
        architecture,
        "--steps",
        "60",
        "--radius",
        "5",
        "--validation",
        write_steps("copy.las", [2, 6, 9]),
        *LEVEL,
        *SMALL,
    )
    kpconv("segment", cloud, "-o", "out.las", "--model", "m", "--device", "cpu")
    mean_iou = evaluate(cloud, "out.las")["mean_iou"]
    assert mean_iou > 0.9
    assert f"Mean IoU {100 * mean_iou:.1f}%" in done.stdout


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_resumes_to_the_same_bits(village, stop):
    call = ["train", village, "--steps", "60", "--cell", "0.5", *SMALL]
    kpconv(*call, "-o", "whole.safetensors", "--threads", "1")
    often = ["--checkpoint-seconds", "0"] if stop == signal.SIGKILL else []
    with subprocess.Popen(
        [PROGRAM, *call, "-o", "cut.safetensors", *often], stderr=subprocess.PIPE, text=True
    ) as job:
        assert any("mean IoU" in line and "Step 12:" in line for line in job.stderr)
        job.send_signal(stop)
        job.stderr.read()
    assert job.returncode == -stop
    assert codes_of("cut.checkpoint") == [2, 5, 6]
    # Even a run that is refused clears away what the kill left.
    for leftover in Path().glob(".kpconv-*"):
        leftover.unlink()

    refused(*call, "-o", "cut.safetensors", "--seed", "1", status=2, says=["its seed", "--restart"])
    assert "Resuming after step" in kpconv(*call, "-o", "cut.safetensors").stderr
    assert Path("cut.safetensors").read_bytes() == Path("whole.safetensors").read_bytes()
    assert not Path("cut.checkpoint").exists()

    def untimed(name):
        return [row[:1] + row[2:] for row in csv.reader(Path(name).read_text().splitlines())]

    assert untimed("cut.log.csv") == untimed("whole.log.csv")


def test_a_damaged_checkpoint_is_refused_until_a_restart():
    call = ["train", write_ply("a.ply", PATCH, HALVES), "-o", "m.safetensors", "--steps", "2", *SMALL]
    kpconv(*call)
    Path("m.checkpoint").write_bytes(Path("m.safetensors").read_bytes())
    refused(*call, status=1, says=["m.checkpoint", "restart"])
    kpconv(*call, "--restart")


def test_earlier_files_outlast_a_run_that_fails():
    cloud = write_ply("a.ply", PATCH, HALVES)
    refused("train", cloud, "-o", write_las("b.las"), status=2, says="b.las exists and is no model")
    kpconv("train", cloud, "-o", "m", "--steps", "2", *SMALL)
    before = Path("m").read_bytes()
    call = [PROGRAM, "train", cloud, "-o", "m", "--steps", "2000", *SMALL]
    with subprocess.Popen(call, stderr=subprocess.PIPE, text=True) as job:
        assert any("Step 200:" in line for line in job.stderr)
        job.send_signal(signal.SIGINT)
        assert "repeat the command" in job.stderr.read()
    assert Path("m").read_bytes() == before


def test_one_file_for_each_class_and_an_empty_one():
    clouds = [write_las("ground.las"), write_las("none.las", []), write_las("roofs.las")]
    maps = ["--map", "ground.las:0=2", "--map", "roofs.las:0=6"]
    assert (
        "none.las has no points" in kpconv("train", *clouds, "-o", "m", "--steps", "1", *maps, *SMALL).stderr
    )
    assert codes_of("m") == [2, 6]


def test_heights_that_stand_for_no_data_are_passed_over():
    points = [(x, y, [0, 1e300, -3.4e38, float("nan")][row % 4]) for row, (x, y, _) in enumerate(PATCH)]
    clouds = [write_ply(name, points, HALVES) for name in ("a.ply", "b.ply")]
    done = kpconv(
        "train", clouds[0], "-o", "m", "--validation", clouds[1], "--cell", "0.4", "--steps", "3", *SMALL
    )
    assert "Mean IoU" in done.stdout


def test_minutes_end_the_schedule():
    start = time.monotonic()
    kpconv("train", write_ply("a.ply", PATCH, HALVES), "-o", "m", "--minutes", "0.02", *SMALL)
    assert time.monotonic() - start >= 1.2
    rates = [
        float(row["learning_rate"]) for row in csv.DictReader(Path("m.log.csv").read_text().splitlines())
    ]
    assert rates[-1] < max(rates) <= 0.01


def test_codes_are_merged_named_mapped_and_ignored():
    Path("data").mkdir()
    write_steps("data/new.las", [2, 3, 6, 7])
    write_steps("data/old.las", [2, 1, 4, 0])
    classes = ["--classes", "2=<b>&,5+3+4=green,6,17=bridge", "--map", "old*:1=6,2=ignore"]
    done = kpconv("train", "data", "-o", "m", "--steps", "2", *classes, *SMALL)
    counts = dict(re.findall(r"^  (\S+).*? (\d+) +[\d.]+%$", done.stdout, re.M))
    assert counts == {"2": "3000", "5+3+4": "6000", "6": "6000", "17": "0", "ignored": "9000"}
    assert "class 17 bridge has no points" in done.stderr
    assert codes_of("m") == [2, 5, 6, 17]
    assert "2 <b>&" in ElementTree.parse("m.curves.svg").getroot().itertext()


def test_a_label_may_name_a_set_of_classes():
    wall = labels_of(write_steps("a.las", [2, 5, 1])) == 1
    sets = ["--classes", "2,5,6,17", "--map", "1=6|17", "--hold-out", "0"]
    done = kpconv("train", "a.las", "-o", "m", "--steps", "80", *sets, *SMALL, *LEVEL)
    assert "has no points" not in done.stderr
    kpconv("segment", "a.las", "-o", "out.las", "--model", "m", "--device", "cpu")
    assert np.mean(np.isin(labels_of("out.las"), [6, 17]) == wall) > 0.95


def test_an_airborne_model_gets_noise_classes_and_the_same_bits_on_any_threads(village):
    call = ["train", village, "--architecture", "airborne", "--steps", "6", "--hold-out", "0", *SMALL]
    for threads in ("1", "2"):
        kpconv(*call, "-o", f"m{threads}", "--threads", threads)
    assert Path("m1").read_bytes() == Path("m2").read_bytes()
    assert codes_of("m1") == [2, 5, 6, 7, 18]
    refused(*call, "-o", "m", "--features", "intensity", status=2, says="its own features")


def test_a_stray_code_gets_no_class_unless_it_is_listed():
    las = laspy.read(write_steps("a.las", [2, 6]))
    las.classification[:5] = 64
    las.write("a.las")
    assert "code 64 has only 5 points" in kpconv("train", "a.las", "-o", "m", "--steps", "1", *SMALL).stderr
    assert codes_of("m") == [2, 6]
    kpconv("train", "a.las", "-o", "m", "--steps", "1", "--classes", "2,6,64", *SMALL)
    assert codes_of("m") == [2, 6, 64]


def test_ignored_codes_get_no_logit():
    cloud = write_ply("a.ply", PATCH, [[0, 2, 6, 7, 9][row // 20] for row in range(100)])
    kpconv("train", cloud, "-o", "m", "--ignore", "0,7", "--steps", "1", *SMALL)
    assert codes_of("m") == [2, 6, 9]


def test_features_are_recorded_with_their_scaling_and_learnt_from():
    las = laspy.read(write_steps("a.las", [2, 6], intensity=[100, 300], red=[0, 65535]))
    las.z = np.zeros(len(las.z))
    las.write("a.las")
    features = "intensity,colour,returns,local_height,gps_time:2:3"
    kpconv("train", "a.las", "-o", "m", "--features", features, "--steps", "30", "--radius", "4", *SMALL)
    recorded = {entry["name"]: (entry["scale"], entry["offset"]) for entry in info("m")["features"]}
    assert (
        " ".join(recorded)
        == "1 intensity red green blue return_number number_of_returns local_height gps_time"
    )
    assert recorded["intensity"] == pytest.approx((0.01, -2), rel=0.02)
    assert recorded["gps_time"] == (2, 3)
    kpconv("segment", "a.las", "-o", "out.las", "--model", "m", "--device", "cpu")
    assert evaluate("a.las", "out.las")["mean_iou"] > 0.99


def test_a_colour_is_scaled_in_any_letter_case():
    write_steps("a.las", [2, 6], red=[0, 65535])
    for name in ("red", "Red"):
        kpconv("train", "a.las", "-o", name, "--features", name, "--steps", "1", "--radius", "4", *SMALL)
    assert info("Red")["features"][1]["scale"] == info("red")["features"][1]["scale"]


def test_noise_and_withheld_points_change_nothing():
    las = laspy.read(write_steps("clean.las", [2, 6]))
    las.points = las.points[np.r_[0:6000, 0:600]]
    las.z = np.r_[las.z[:6000], las.z[6000:] - 0.5]
    las.classification = np.r_[las.classification[:6000], [7, 18, 6] * 200]
    las.withheld = [0] * 6000 + [0, 0, 1] * 200
    las.write("noisy.las")

    def trained(cloud, classes="2,6"):
        options = ["--classes", classes, "--steps", "3", "--validation", shutil.copy(cloud, "check.las")]
        done = kpconv("train", cloud, "-o", "m", *options, *SMALL)
        return Path("m").read_bytes(), done.stdout[done.stdout.index("Predicted as") :]

    assert trained("noisy.las") == trained("clean.las")
    assert trained("noisy.las", "2,6+7")[0] != trained("clean.las", "2,6+7")[0]


def test_empty_cells_are_unlabelled_points():
    rows = [f"{x},{y},{z},{code if y < 4 else ''}" for (x, y, z), code in zip(PATCH, HALVES, strict=True)]
    Path("a.csv").write_text("\n".join(["x,y,z,class", *rows]))
    assert re.search(r"^  6 +40 ", kpconv("train", "a.csv", "-o", "m", "--steps", "1", *SMALL).stdout, re.M)


def test_degrees_are_refused_before_training():
    points = [(4 + x / 1e4, 50 + y / 1e4, x) for x, y, _ in PATCH]
    refused("train", write_ply("a.ply", points, HALVES), "-o", "m", status=1, says=["a.ply", "in degrees"])


def test_cloudcompares_fields_stand_for_a_models():
    kpconv(
        "train",
        write_steps("a.las", [2, 6], intensity=[5, 9]),
        "-o",
        "m",
        "--features",
        "intensity",
        "--steps",
        "1",
        *SMALL,
    )
    ply = Path(write_ply("a.ply", labels=HALVES))
    ply.write_text(ply.read_text().replace("classification", "scalar_Intensity"))
    kpconv("segment", ply, "-o", "out.ply", "--model", "m")
    assert info("out.ply")["fields"] == ["scalar_Intensity", "classification"]


@pytest.mark.parametrize("field", ["scalar_Classification", "class"])
def test_classes_under_another_name_are_labels(field):
    ply = Path(write_ply("a.ply", labels=HALVES))
    ply.write_text(ply.read_text().replace("classification", field))
    kpconv("train", "a.ply", "-o", "m", "--classes", "2,6", "--steps", "1", *SMALL)
    assert evaluate("a.ply", write_ply("b.ply", labels=HALVES))["mean_iou"] == 1


def test_other_classes_get_a_new_head():
    kpconv(
        "train",
        write_steps("a.las", [2, 5, 6]),
        "-o",
        "first",
        "--steps",
        "60",
        *LEVEL,
        "--radius",
        "5",
        *SMALL,
    )
    before = Path("first").read_bytes()
    further = ["--from", "first", "--device", "cpu", "--points-per-step", "2000", "--steps", "1"]
    done = kpconv("train", write_steps("b.las", [2, 17]), "-o", "second", *further)
    assert "new head" in done.stderr
    assert codes_of("second") == [2, 17]
    assert Path("first").read_bytes() == before

    assert "new head" not in kpconv("train", "a.las", "-o", "third", *further).stderr
    kpconv("segment", "a.las", "-o", "out.las", "--model", "third", "--device", "cpu")
    assert evaluate("a.las", "out.las")["mean_iou"] > 0.9
    refused("train", "a.las", "-o", "./first", *further, status=2, says="is the input")


def test_fine_tuning_shows_what_it_forgot():
    short = ["--radius", "4", "--validation", write_steps("held.las", [2, 6]), *LEVEL]
    kpconv("train", write_steps("a.las", [2, 6]), "-o", "first", "--steps", "80", *short, *SMALL)
    further = ["--from", "first", "--device", "cpu", "--points-per-step", "2000", "--steps", "1"]
    shown = kpconv("train", "a.las", "-o", "second", *further, *short[2:]).stdout
    scores = np.array(re.findall(r"IoU ([\d.]+)% before, ([\d.]+)% after", shown), float)
    for model, shown_ious in zip(["first", "second"], scores.T, strict=True):
        kpconv("segment", "held.las", "-o", "out.las", "--model", model, "--device", "cpu")
        ious = [100 * entry["iou"] for entry in evaluate("held.las", "out.las")["classes"]]
        assert shown_ious == pytest.approx(ious, abs=0.06)


@pytest.mark.parametrize("name", ["mixed", "kpconvx", "geotransformer_backbone"])
def test_an_imported_model_is_trained_further(name):
    source = golden_file(f"networks/{name}")
    if name == "geotransformer_backbone":
        settings = ["--cell", "0.1", "--groups", "2", "--neighbor-limits", "9,9,9,9"]
        kpconv("import", source / "snapshot.pth.tar", "-o", "backbone", *settings)
        source = "backbone"
    cloud = write_steps("a.las", [20, 21])
    options = [
        "--cell",
        "0.3",
        "--radius",
        "3",
        "--steps",
        "100",
        "--points-per-step",
        "600",
        "--learning-rate",
        "0.005",
    ]
    kpconv("train", cloud, "-o", "m", "--from", source, *LEVEL, "--device", "cpu", *options)
    assert (codes_of("m"), info("m")["cell"]) == ([20, 21], pytest.approx(0.3))
    kpconv("segment", cloud, "-o", "out.las", "--model", "m", "--device", "cpu")
    assert evaluate(cloud, "out.las")["mean_iou"] > 0.8


@pytest.mark.parametrize("cell", [[], ["--cell", "0.5"]])
def test_lone_points(cell):
    lone = [(100 * (1 + i % 40), 100 * (i // 40), 0) for i in range(1000)]
    cloud = write_ply("a.ply", PATCH + lone, HALVES + [2] * 1000)
    kpconv("train", cloud, "-o", "m", "--steps", "10", "--device", "cpu", *cell)
    kpconv("segment", cloud, "-o", "out.las", "--model", "m", "--device", "cpu")
    assert len(labels_of("out.las")) == 1100
    assert set(labels_of("out.las")) <= {2, 6}


def test_files_that_cannot_be_learnt_from_are_named():
    good = write_ply("good.ply", PATCH, HALVES)
    rest = ["-o", "m", "--steps", "5", "--device", "cpu"]
    refused("train", good, write_ply("bare.ply"), *rest, status=1, says="bare.ply has no labels")
    refused("train", good, write_las("raw.las"), *rest, status=1, says="raw.las has no labels")
    refused("train", good, "absent.laz", *rest, status=1, says="absent.laz")
    refused("train", write_ply("one.ply", PATCH, [2] * 100), *rest, status=1, says="only code 2")
    refused("train", good, "--features", "intensity", *rest, status=1, says=["good.ply", "'intensity'"])
    refused("train", good, "-o", "no/such/m", status=1, says="no/such/m")

    lines = Path(good).read_text().replace("end_header", "property float red\nend_header").splitlines()
    rows = [f"{line} {'nan' if row == 7 else 0.5}" for row, line in enumerate(lines[-100:])]
    Path("nan.ply").write_text("\n".join(lines[:-100] + rows) + "\n")
    refused("train", "nan.ply", "--features", "red", *rest, status=1, says=["nan.ply", "'red'", "row 7"])


def test_a_loss_that_is_not_finite_stops_the_run():
    cloud = write_ply("a.ply", PATCH, HALVES)
    done = kpconv("train", cloud, "-o", "m", "--learning-rate", "1e30", "--steps", "500", *SMALL, status=1)
    assert re.search(r"the loss is -?(nan|inf) at step \d+: the learning rate", done.stderr)
    assert set(files()) == {"a.ply"}


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ("--steps 0", "positive"),
        ("--steps 5 --minutes 1", "--minutes"),
        ("--minutes 0", "minutes"),
        ("--architecture pointnet", "pointnet"),
        ("--width 2", "width"),
        ("--from default --width 16", "--from"),
        ("--classes 2", "two classes"),
        ("--classes 2,6 --ignore 6", "both"),
        ("--map b.ply:1=2", "b.ply"),
        ("--map 1", "CODE=CODE"),
        ("--neighbor-limits 9,9", "5 levels"),
        ("--cell 1 --radius 1", "radius"),
        ("--validation ./a.ply", "both a training and a validation"),
        ("--hold-out 10", "hold out"),
        ("--thinning 0.5", "thinning"),
    ],
)
def test_wrong_call(options, says):
    refused("train", write_ply("a.ply", PATCH, HALVES), "-o", "m", *options.split(), status=2, says=says)
