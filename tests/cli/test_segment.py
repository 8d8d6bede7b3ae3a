import contextlib
import os
import pty
import re
import shutil
from pathlib import Path

import numpy as np
from built import kpconv
from clouds import PATCH, evaluate, files, info, labels_of, write_las, write_ply


def test_labels_a_village_and_reports(village):
    done = kpconv("segment", village, "-o", "out.las", "--device", "cpu")
    assert evaluate(village, "out.las")["mean_iou"] > 0.9
    labels = labels_of("out.las")
    for code, name in [(2, "ground"), (5, "high vegetation"), (6, "building")]:
        assert re.search(rf"{code} {name} +{np.sum(labels == code)} ", done.stdout)
    assert re.search(r"on cpu: [1-9]\d* points per second", done.stdout)
    assert re.fullmatch(r"Device: cpu \(.+\), \d+ CPU threads?: .+\n", done.stderr)

    single = kpconv("segment", village, "-o", "single.las", "--device", "cpu", "--threads", "1")
    assert "1 CPU thread:" in single.stderr
    assert Path("single.las").read_bytes() == Path("out.las").read_bytes()


def test_auto_takes_the_cpu_only_for_a_small_job(village):
    reason = "before a GPU would have started"
    assert reason in kpconv("segment", write_las("small.las"), "-o", "a.las").stderr
    assert reason not in kpconv("segment", "small.las", "-o", "b.las", "--device", "cpu").stderr
    assert reason not in kpconv("segment", village, "-o", "c.las", "--threads", "1", "--votes", "2").stderr


def test_a_terminal_gets_a_progress_bar():
    ours, theirs = pty.openpty()
    done = kpconv("segment", write_las("a.las"), "-o", "b.las", stderr=theirs)
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError):
        while chunk := os.read(ours, 4096):
            shown += chunk
    assert re.search(rb"\r\[#+\] 100% 0:00 left\x1b\[K\r", shown)
    assert "#" not in done.stdout


def test_several_inputs_go_into_a_folder_past_a_bad_one():
    Path("bad.las").write_text("no cloud")
    np.array([(*point, 0.5) for point in PATCH], dtype="<f4").tofile("scan.bin")
    inputs = [write_las("a b.las"), "bad.las", "absent.las", write_ply("é.ply"), "scan.bin"]
    done = kpconv("segment", *inputs, "-o", "new/out", status=1)
    assert sorted(os.listdir("new/out")) == [".kpconv", "a b.las", "scan.bin", "scan.label", "é.ply"]
    assert all(part in done.stderr for part in ("bad.las", "absent.las", "2 of 5 files failed"))
    assert "300 points in" in done.stdout


def test_one_input_goes_into_a_folder_that_is_named_as_one():
    kpconv("segment", write_las("a.las"), "-o", "out/")
    kpconv("segment", shutil.copy("a.las", "b.las"), "-o", "out")
    assert {name for name in files() if ".kpconv" not in name} == {
        "a.las",
        "b.las",
        "out",
        "out/a.las",
        "out/b.las",
    }


def test_no_points_give_an_empty_output():
    done = kpconv("segment", write_ply("a.ply", []), "-o", "b.ply")
    assert info("b.ply")["points"] == 0
    assert "nan" not in done.stdout


def test_a_point_that_is_not_finite_is_counted_apart():
    done = kpconv("segment", write_ply("a.ply", [*PATCH, ("nan", 0, 0)]), "-o", "b.ply")
    assert re.search(r"not labelled +1 ", done.stdout)
    assert evaluate("b.ply", "b.ply")["scored_points"] == len(PATCH)
