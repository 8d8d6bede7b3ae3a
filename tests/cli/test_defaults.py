"""What a default must not destroy."""

import json
import os
import shutil
from pathlib import Path

import laspy
import numpy as np
import pytest
from built import SMALL_MODEL, kpconv
from clouds import PATCH, evaluate, files, labels_of, refused, write_las, write_ply
from plyfile import PlyData

MODEL = ["--model", SMALL_MODEL, "--device", "cpu"]
TRAIN = ["--device", "cpu", "--width", "8", "--levels", "2", "--points-per-step", "600", "--cell", "0.5"]
TRAIN += ["--hold-out", "0"]
HALVES = [2 if x < 2.5 else 6 for x, _, _ in PATCH]
CALLS = {
    "segment": (["segment", "in.ply", *MODEL, "-o"], "out.las"),
    "preview": (["segment", "in.ply", *MODEL, "-o", "out.ply", "--preview"], "top.png"),
    "subsample": (["subsample", "in.ply", "--cell", "1", "-o"], "out.las"),
    "import": (["import", SMALL_MODEL, "-o"], "out.safetensors"),
    "train": (["train", "in.ply", *TRAIN, "--steps", "1", "-o"], "out.safetensors"),
}


def segment(*arguments, **options):
    return json.loads(kpconv("segment", *arguments, *MODEL, "--json", **options).stdout)


def correct(path):
    """As an editor would: the size stays."""
    cloud = laspy.read(path)
    cloud.classification[0] = 9
    cloud.write(path)
    return Path(path).read_bytes()


def without_signatures(folder):
    for path in Path(folder).glob("*.las"):
        for name in os.listxattr(path):
            os.removexattr(path, name)


@pytest.fixture
def tiles():
    Path("in").mkdir()
    for index, name in enumerate("abc"):
        write_las(f"in/{name}.las", np.add(PATCH, [1000 * index, 0, 0]))


@pytest.mark.parametrize("command", CALLS)
def test_a_command_replaces_only_what_it_wrote(command):
    call, output = CALLS[command]
    write_ply("in.ply", labels=HALVES)
    shutil.copy(SMALL_MODEL, output)
    refused(*call, output, status=2, says=[output, "--overwrite"])
    kpconv(*call, output, "--overwrite")
    kpconv(*call, output)
    with open(output, "ab") as changed:
        changed.write(b" ")
    refused(*call, output, status=2, says=[output, "--overwrite"])


def test_an_output_that_was_renamed_or_is_another_commands_stays():
    kpconv("subsample", write_ply("in.ply"), "--cell", "1", "-o", "thin.las")
    refused("segment", "in.ply", "-o", "thin.las", status=2, says="--overwrite")
    os.rename("thin.las", "kept.las")
    refused("subsample", "in.ply", "--cell", "1", "-o", "kept.las", status=2, says="--overwrite")


def test_a_forgotten_output_does_not_take_the_first_tile(tiles):
    refused("segment", "-o", "in/a.las", "in/b.las", status=2, says=["in/a.las", "--overwrite"])


def test_a_read_only_output_is_never_replaced():
    os.chmod(write_las("out.las"), 0o444)
    refused(
        "subsample",
        write_ply("in.ply"),
        "--cell",
        "1",
        "-o",
        "out.las",
        "--overwrite",
        status=1,
        says="read-only",
    )


def test_a_folder_of_other_files_is_refused_with_their_names(tiles):
    shutil.copytree("in", "out")
    os.remove("out/a.las")
    refused("segment", "in", "-o", "out", status=2, says=["out/b.las", "out/c.las", "--overwrite"])


@pytest.mark.parametrize("records", ["signed", "unsigned", "format 1"])
def test_a_corrected_output_stays_and_the_rest_is_redone(tiles, records):
    segment("in", "-o", "out")
    if records != "signed":
        without_signatures("out")
    if records == "format 1":
        for record in Path("out/.kpconv").glob("*.written"):
            record.unlink()
    corrected = correct("out/a.las")
    write_las("in/b.las", np.add(PATCH[:60], [1000, 0, 0]))
    reports = segment("in", "-o", "out", status=1)["files"]
    assert [report["status"] for report in reports] == ["failed", "labelled", "up_to_date"]
    assert "out/a.las has changed" in reports[0]["error"]
    assert Path("out/a.las").read_bytes() == corrected
    assert len(labels_of("out/b.las")) == 60
    assert segment("in", "-o", "out", "--overwrite")["labelled"] == 1


def test_classes_that_the_model_cannot_give_stay():
    cloud = laspy.convert(laspy.read(write_las("in.las")), point_format_id=6)
    before = np.resize([0, 1, 2, 6, 8, 12, 26, 65, 2, 2], 100)
    cloud.classification = before
    cloud.write("in.las")
    assert segment("in.las", "-o", "all.las", "--relabel-all")["kept"] == 0
    assert set(labels_of("all.las")) <= {2, 6}
    assert segment("in.las", "-o", "out.las")["kept"] == 40
    assert np.array_equal(labels_of("out.las"), np.where(before > 6, before, labels_of("all.las")))
    assert segment("in.las", "-o", "some.las", "--only", "8")["kept"] == 90


@pytest.mark.parametrize("column, added", [("class", "classification"), ("Classification", "class")])
def test_classes_in_words_stay_beside_the_labels(column, added):
    lines = [f"x,y,z,{column},name", *(f"{x},{y},{z},Ground,Château d'Œx" for x, y, z in PATCH)]
    Path("in.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
    segment("in.csv", "-o", "out.csv")
    kept, labels = zip(
        *(line.rsplit(",", 1) for line in Path("out.csv").read_text("utf-8").splitlines()), strict=True
    )
    assert list(kept) == lines and labels[0] == added and set(labels[1:]) <= {"2", "6"}
    segment("out.csv", "-o", "again.csv")
    assert Path("again.csv").read_bytes() == Path("out.csv").read_bytes()


def test_cloudcompares_class_field_gets_the_labels():
    Path("in.ply").write_text(
        Path(write_ply("in.ply", labels=[1] * 100))
        .read_text()
        .replace("classification", "scalar_Classification")
    )
    segment("in.ply", "-o", "out.ply")
    vertices = PlyData.read("out.ply")["vertex"].data
    assert vertices.dtype.names == ("x", "y", "z", "scalar_Classification")
    assert set(vertices["scalar_Classification"]) <= {2, 6}


@pytest.mark.parametrize(
    "name, option",
    [("label", []), ("scalar_Label", []), ("sem_class", []), ("kind", ["--truth-field", "kind"])],
)
def test_the_truth_is_found_under_other_names_and_stays(name, option):
    Path("in.ply").write_text(
        Path(write_ply("plain.ply", labels=HALVES)).read_text().replace("classification", name)
    )
    segment("in.ply", "-o", "out.ply")
    assert list(PlyData.read("out.ply")["vertex"][name]) == HALVES
    assert evaluate("in.ply", "out.ply", *option) == evaluate("plain.ply", "out.ply")
    for source, more in (("in.ply", option), ("plain.ply", [])):
        kpconv("train", source, "-o", source + ".model", "--steps", "1", *TRAIN, *more)
    assert Path("in.ply.model").read_bytes() == Path("plain.ply.model").read_bytes()


def test_names_that_differ_after_a_dot_are_two_runs():
    write_ply("in.ply", labels=HALVES)
    for name in ("run_lr0.01", "run_lr0.02"):
        kpconv("train", "in.ply", "-o", name, "--steps", "1", *TRAIN)
    assert {f"run_lr0.0{n}{end}" for n in "12" for end in ("", ".log.csv", ".curves.svg")} < set(files())
