"""info, subsample and evaluate."""

import shutil
from pathlib import Path

import laspy
import numpy as np
import pytest
from built import BUNDLED_MODEL, kpconv
from clouds import PATCH, evaluate, info, refused, write_las, write_ply


def test_info_bounds_the_finite_points():
    cloud = write_ply("a.ply", [(1, 2, 3), ("nan", 100, 100), (-4, 5000000.125, 0), (100, "inf", 0)])
    described = info(cloud)
    assert (described["points"], described["finite_points"]) == (4, 2)
    assert (described["min"], described["max"]) == ([-4, 2, 0], [1, 5000000.125, 3])
    assert "5000000.125" in kpconv("info", cloud).stdout


def test_info_on_no_points():
    described = info(write_ply("a.ply", []))
    assert (described["points"], described["min"], described["max"]) == (0, None, None)


def test_info_on_a_model_of_any_name():
    described = info(shutil.copy(BUNDLED_MODEL, "model.bin"))
    assert described["neighbor_limits"] == [20, 26, 30, 30, 26]
    assert described["cell"] == 0.32
    assert "5 high vegetation, 6 building" in kpconv("info", BUNDLED_MODEL).stdout


def test_subsample():
    write_las("a.las", [(100.25, 0, 0), (100.75, 0, 0), (103.5, 0, 0)])
    assert "2 points from 3" in kpconv("subsample", "a.las", "-o", "b.las", "--cell", "1").stdout
    result = laspy.read("b.las")
    assert list(result.x) == [100.5, 103.5]
    assert (result.header.mins[0], result.header.maxs[0]) == (100.5, 103.5)


@pytest.fixture
def pair():
    return (
        write_ply("truth.ply", PATCH[:8], [2, 2, 2, 3, 4, 6, 1, -1]),
        write_ply("predicted.ply", PATCH[:8], [2, 2, 5, 5, 5, 9, 6, 2]),
    )


def test_evaluate_merges_codes_and_leaves_other_truth_out(pair):
    scores = evaluate(*pair, "--classes", "2, 3+4+5,6,17")
    assert [entry["iou"] for entry in scores["classes"]] == [2 / 3, 2 / 3, 0, None]
    assert scores["classes"][1]["codes"] == [3, 4, 5]
    assert scores["mean_iou"] == pytest.approx(4 / 9)
    assert (scores["points"], scores["scored_points"]) == (8, 6)
    table = kpconv("evaluate", *pair, "--classes", "2,3+4+5,6").stdout.splitlines()
    assert table[2].split() == ["3+4+5", "2", "3", "66.7", "66.7", "100.0"]
    assert table[6].split() == ["2", "2", "1", "0", "0"]
    assert scores["confusion"] == [[2, 1, 0, 0, 0], [0, 2, 0, 0, 0], [0, 0, 0, 0, 1], [0, 0, 0, 0, 0]]
    assert (scores["classes"][0]["precision"], scores["classes"][0]["recall"]) == (1, 2 / 3)
    assert table[-1].startswith("Mean IoU 44.4%")


def test_evaluate_scores_the_codes_of_the_truth_by_default(pair):
    scores = evaluate(*pair)
    assert [entry["codes"] for entry in scores["classes"]] == [[1], [2], [3], [4], [6]]
    assert scores["mean_iou"] == pytest.approx(2 / 15)


def test_evaluate_pools_pairs_and_folders():
    Path("truth").mkdir()
    Path("predicted").mkdir()
    first = (
        write_ply("truth/a.ply", PATCH, [6] * 100),
        write_ply("predicted/a.ply", PATCH, [6] * 90 + [2] * 10),
    )
    second = write_ply("truth/b.ply", PATCH[:10], [6] * 10), write_las("predicted/b.las", PATCH[:10])
    assert evaluate(*first, *second)["mean_iou"] == pytest.approx(90 / 110)
    assert evaluate("truth", "predicted") == evaluate(*first, *second)
    Path(second[1]).unlink()
    refused("evaluate", "truth", "predicted", status=1, says="b.ply has 0 predictions")


def test_evaluate_needs_the_same_points_with_labels(pair):
    truth = pair[0]
    refused(
        "evaluate", truth, write_ply("short.ply", PATCH[:3], [2] * 3), status=1, says=["8 points", "has 3"]
    )
    refused("evaluate", truth, write_ply("bare.ply", PATCH[:8]), status=1, says="bare.ply has no labels")
    refused("evaluate", write_las("raw.las", PATCH[:8]), truth, status=1, says="raw.las has no labels")
    refused("evaluate", truth, write_ply("half.ply", PATCH[:8], [0.5] * 8), status=1, says="is 0.5 in row 0")
    refused("evaluate", *pair, "--classes", "17", status=1, says="no labels of the classes 17")


def test_evaluate_refuses_another_order():
    truth = write_ply("a.ply", PATCH, [2] * 100)
    assert not kpconv("evaluate", truth, write_ply("b.ply", np.add(PATCH, 0.004), [2] * 100)).stderr
    swapped = write_ply("c.ply", [*PATCH[:98], PATCH[99], PATCH[98]], [2] * 100)
    assert "different points in row 98" in kpconv("evaluate", truth, swapped, status=1).stderr


@pytest.mark.parametrize("labelling", [[], ["--columns", "x,y,z,class"]])
@pytest.mark.parametrize("header", ["", "X Y Z label"])
def test_evaluate_never_scores_the_truth_against_itself(header, labelling):
    np.savetxt("in.txt", np.c_[PATCH, [17] * 100], fmt="%g", header=header, comments="")
    kpconv("segment", "in.txt", "-o", "out.txt", "--relabel-all", *labelling)
    assert evaluate("in.txt", "out.txt", "--columns", "x,y,z,Classification")["mean_iou"] == 0


def test_evaluate_tells_the_new_labels_from_other_classes():
    np.savetxt("in.txt", np.c_[PATCH, [[17, 17]] * 100], fmt="%g", header="x y z label class", comments="")
    columns = ["--columns", "x,y,z,classification"]
    for labelling in ([], columns):
        kpconv("segment", "in.txt", "-o", "out.txt", "--relabel-all", *labelling)
        assert evaluate("in.txt", "out.txt", *columns)["mean_iou"] == 0

    ply = Path(write_ply("a.ply", PATCH, [17] * 100))
    ply.write_text(ply.read_text().replace("classification", "class"))
    kpconv("segment", ply, "-o", "out.csv", "--relabel-all")
    assert evaluate(ply, "out.csv", "--columns", "x,y,z")["mean_iou"] == 0
    assert "may be a copy" in kpconv("evaluate", ply, shutil.copy(ply, "b.ply")).stderr


def test_subsampling_leaves_unlabelled_points_without_a_class():
    kpconv("subsample", write_ply("a.ply", PATCH, ["nan"] * 99 + [6]), "-o", "b.ply", "--cell", "0.1")
    assert info("b.ply")["classes"] == [{"code": -1, "points": 99}, {"code": 6, "points": 1}]


@pytest.mark.parametrize(
    ("field", "in_las"),
    [
        ("class", "classification"),
        ("scalar_Classification", "classification"),
        ("scalar_Intensity", "intensity"),
    ],
)
def test_other_programs_fields_fill_those_of_las(field, in_las):
    ply = Path(write_ply("a.ply", PATCH, [6] * 100))
    ply.write_text(ply.read_text().replace("classification", field))
    kpconv("subsample", ply, "-o", "b.las", "--cell", "0.1")
    assert list(laspy.read("b.las")[in_las]) == [6] * 100


def test_evaluate_pairs_copc_with_what_segment_makes_of_it():
    Path("truth").mkdir()
    write_ply("truth/a.copc.ply", PATCH, [2] * 100)
    kpconv("segment", "truth", "-o", "predicted")
    assert evaluate("truth", "predicted")["points"] == 100


@pytest.mark.parametrize("field", ["scalar_Classification", "class"])
def test_classes_under_another_name_are_counted_and_subsampled(field):
    ply = Path(write_ply("a.ply", PATCH, [2] + [6] * 99))
    ply.write_text(ply.read_text().replace("classification", field))
    assert info(ply)["classes"] == [{"code": 2, "points": 1}, {"code": 6, "points": 99}]
    kpconv("subsample", ply, "-o", "b.ply", "--cell", "10")
    assert info("b.ply")["classes"] == [{"code": 6, "points": 1}]
