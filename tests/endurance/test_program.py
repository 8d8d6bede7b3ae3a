"""Jobs that are killed, or run out of disk or memory, and are then repeated.

Each sweep tries a sample of the moments. KPCONV_TEST_FAULTS sets how many, and a large number tries all.
"""

import os
import random
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from built import BUILD, PROGRAM, SOURCE, kpconv

FAULTS = int(os.environ.get("KPCONV_TEST_FAULTS", "16"))
SMALL = SOURCE / "tests/compatibility/format_1"
SEGMENT = ["segment", "--model", SMALL / "final.safetensors", "--device", "cpu"]
TRAIN = ["train", "--device", "cpu", "--classes", "2,6", "--cell", "0.5", "--width", "8", "--levels", "2"]
JOBS = {
    "file": [*SEGMENT, "in/a.las", "-o", "out.laz", "--confidence", "--preview", "top.png"],
    "survey": [*SEGMENT, "in", "-o", "out"],
    "training": [*TRAIN, "in/a.las", "-o", "model", "--steps", "3", "--points-per-step", "600"],
}
# The first attempt is told to do more than its repetitions, which so do not write every file that it did.
FIRST_ONLY = {"file": [], "survey": ["--restart"], "training": ["--checkpoint-seconds", "0"]}


def contents():
    """Everything under the current folder, except the times in a log."""
    found = {str(path): path.is_file() and path.read_bytes() for path in Path().rglob("*")}
    if "model.log.csv" in found:
        rows = [line.split(b",") for line in found["model.log.csv"].splitlines()]
        assert len({len(row) for row in rows}) == 1
        found["model.log.csv"] = [row[:1] + row[2:] for row in rows]
    # These hold the times of files.
    return {name: None if name.startswith("out/.kpconv/") else value for name, value in found.items()}


def is_temporary(name):
    return Path(name).name.startswith(".kpconv-")


def with_fault(kind, step):
    return {"LD_PRELOAD": str(BUILD / "lib/libnth_fault.so"), "FAULT": kind, "FAULT_AT": str(step)}


def sample(moments):
    return sorted(random.Random(FAULTS).sample(moments, min(FAULTS, len(moments))))


class Job:
    def __init__(self, name):
        self.name = name
        self.call = [*JOBS[name], *FIRST_ONLY[name]]
        self.inputs = contents()
        began = time.monotonic()
        kpconv(*self.call)
        self.seconds = time.monotonic() - began
        self.finished = contents()
        self.reset()

    def reset(self):
        for path in Path().iterdir():
            if path.name not in self.inputs:
                shutil.rmtree(path) if path.is_dir() else path.unlink()

    def steps(self, kind):
        count = int(kpconv(*self.call, env=with_fault(kind, 0)).stderr.split()[-2])
        assert count > 5
        self.reset()
        return range(1, count + 1)

    def check_whole_or_absent(self, seams=False):
        """Returns the temporary files."""
        found = contents()
        assert {name: found[name] for name in self.inputs} == self.inputs
        for name, value in found.items():
            if is_temporary(name) or value == self.finished.get(name):
                continue
            if name in ("model", "model.checkpoint") or (seams and name.startswith("out/")):
                kpconv("info", name)
            elif name == "model.curves.svg":
                assert value.endswith(b"</svg>\n")
            else:
                assert name == "model.log.csv" and value == self.finished[name][: len(value)]
        return [name for name in found if is_temporary(name)]

    def check_rerun(self):
        kpconv(*JOBS[self.name])
        found = contents()
        # A record that could not be written only costs time.
        assert found.keys() <= self.finished.keys()
        assert [name for name, value in self.finished.items() if found.get(name) != value] == []
        self.reset()

    def check_failure(self, done, says):
        assert done.returncode in (0, 1), done.stderr
        assert done.returncode == 0 or any(words in done.stderr for words in says), done.stderr
        assert self.check_whole_or_absent(seams=done.returncode == 1) == []
        self.check_rerun()
        return done.returncode


@pytest.fixture(autouse=True)
def in_a_folder_with_tiles(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkdir("in")
    os.mkdir("tmp")
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    rows = np.loadtxt(SMALL / "cloud.csv", delimiter=",", skiprows=1)
    for index, name in enumerate(["a.las", "b.ply", "c.csv"]):
        np.savetxt("tile.txt", rows + np.array([index * np.ptp(rows[:, 0]), 0, 0, 0]), header="x y z class")
        kpconv("subsample", "tile.txt", "-o", f"in/{name}", "--cell", "0.01")


@pytest.fixture(params=JOBS)
def job(request):
    return Job(request.param)


def test_a_kill_before_any_change_to_a_file(job):
    for step in sample(job.steps("kill")):
        print("step", step)
        kpconv(*job.call, env=with_fault("kill", step), status=-signal.SIGKILL)
        job.check_whole_or_absent()
        job.check_rerun()


def test_kills_at_random_moments_pile_nothing_up(job):
    dice, threads = random.Random(FAULTS), ["--threads", "2"] if job.name == "survey" else []
    for _ in range(FAULTS):
        with subprocess.Popen(
            [PROGRAM, *job.call, *threads], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as run:
            time.sleep(dice.uniform(0, job.seconds))
            run.kill()
        # One for each output that is open at once: the cloud, or the picture and its two sidecars. In a
        # survey each thread has a cloud and its record.
        assert len(job.check_whole_or_absent()) <= (4 if job.name in ("file", "survey") else 2)
    job.check_rerun()


def test_a_disk_that_fills_up(job):
    failures = 0
    for step in sample(job.steps("full")):
        print("step", step)
        done = kpconv(*job.call, env=with_fault("full", step), status=None)
        assert done.stderr.count("kpconv: error") == done.returncode, done.stderr
        failures += job.check_failure(done, ["No space left on device"])
    assert failures > 0


def test_a_full_disk_stops_a_survey_and_the_rerun_keeps_what_was_finished():
    job = Job("survey")
    done = kpconv(*job.call, env=with_fault("full", len(job.steps("full")) * 2 // 3), status=1)
    assert "repeat the job" in done.stderr
    written = done.stdout.count("Wrote")
    assert written > 0
    assert f"{3 - written} labelled, {written} up to date" in kpconv(*JOBS["survey"]).stdout


def test_a_full_disk_under_the_scratch_file_is_not_blamed_on_the_input():
    np.random.default_rng(0).uniform(0, 40, (1_100_000, 4)).astype("<f4").tofile("in/0.bin")
    done = kpconv(
        *SEGMENT, "in/0.bin", "in/a.las", "-o", ".", "--join", "all", env=with_fault("full", 4), status=1
    )
    assert done.stderr.count("kpconv: error") == 1
    assert "scratch file" in done.stderr
    assert "seam" not in done.stderr


def test_what_killed_jobs_left_of_other_outputs_goes_after_a_day():
    for name in ("old.las", "recent.las"):
        before = contents()
        kpconv(*SEGMENT, "in/a.las", "-o", name, env=with_fault("kill", 5), status=-signal.SIGKILL)
        (left,) = contents().keys() - before.keys()
        if name == "recent.las":
            break
        old = left
    Path(".kpconv-notes").touch()
    for name in (old, ".kpconv-notes"):
        os.utime(name, (time.time() - 90_000,) * 2)
    kpconv(*JOBS["file"])
    assert set(filter(is_temporary, contents())) == {left, ".kpconv-notes"}


def test_an_allocation_that_fails(job):
    failures = 0
    for step in sample(job.steps("malloc")):
        print("allocation", step)
        done = kpconv(*job.call, env=with_fault("malloc", step), status=None)
        failures += job.check_failure(done, ["out of memory", "Cannot allocate memory"])
    assert failures > 0


def test_a_limit_on_address_space(job):
    def under(kilobytes, *call):
        def limit():
            resource.setrlimit(resource.RLIMIT_AS, (kilobytes << 10,) * 2)

        return kpconv(*call, preexec_fn=limit, status=None)

    least = next(size for size in range(8192, 1 << 20, 2048) if under(size, "--version").returncode == 0)
    failures = 0
    for size in sample(range(least, least + 32768, 64)):
        print(size, "kB")
        failures += job.check_failure(under(size, *job.call), ["out of memory", "Cannot allocate memory"])
    assert failures > 0
