import re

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
