import csv
import re
from pathlib import Path

import numpy as np
import pytest
from built import kpconv, shared, skip
from clouds import labels_of


@pytest.fixture(autouse=True)
def needs_opencl():
    if not re.search(r"^opencl:\d+ +usable", kpconv("devices").stdout, re.M):
        skip("there is no OpenCL device")


def test_selftest():
    assert "checks passed on opencl:" in kpconv("selftest", "--device", "opencl").stdout


def test_labels_are_those_of_the_cpu():
    scan = shared("data/als/validation/ign_buildings.laz")
    for device in ("cpu", "opencl"):
        assert (
            f"Device: {device}" in kpconv("segment", scan, "-o", f"{device}.laz", "--device", device).stderr
        )
    assert np.mean(labels_of("opencl.laz") == labels_of("cpu.laz")) >= 0.999


def test_several_devices_give_the_labels_of_one(village):
    two = {"POCL_DEVICES": "pthread pthread"}
    kpconv("segment", village, "-o", "one.las", "--device", "opencl:0", env=two)
    done = kpconv("segment", village, "-o", "two.las", "--device", "opencl:0,opencl:1", env=two)
    assert " and opencl:1 (" in done.stderr
    assert "on opencl:0,opencl:1:" in done.stdout
    kpconv("segment", village, "-o", "all.las", "--device", "all", "--precision", "fast", env=two)
    for name in ("two.las", "all.las"):
        assert np.mean(labels_of(name) == labels_of("one.las")) >= 0.999


@pytest.mark.parametrize("architecture", ["terrain", "deformable", "kpconvx"])
def test_training_follows_the_cpu_and_repeats(village, architecture):
    small = [
        "--width=8",
        "--levels=3",
        "--depth=1",
        "--radius=6",
        "--points-per-step=1500",
        "--hold-out=0.002",
    ]

    def losses(name, device):
        kpconv(
            "train",
            village,
            "-o",
            name,
            "--device",
            device,
            "--architecture",
            architecture,
            "--steps=4",
            *small,
        )
        return [
            float(row["loss"]) for row in csv.DictReader(Path(f"{name}.log.csv").read_text().splitlines())
        ]

    assert losses("first", "opencl") == pytest.approx(losses("cpu", "cpu"), rel=0.01)
    losses("second", "opencl")
    assert Path("first").read_bytes() == Path("second").read_bytes()
