"""These tests take minutes and the network, so scripts/test-wheel runs them, and CTest does not."""

import os
import shutil
import sys
from pathlib import Path

import laspy
import numpy as np
import pytest
from built import run, shared

LABEL = """
import sys, numpy, kpconv
assert kpconv.__file__.startswith(sys.argv[1]), kpconv.__file__
cloud = kpconv.Cloud.read("scan.laz")
cloud.set_classification(kpconv.Model.load().segment(cloud, device="cpu"))
cloud.write("by_python.laz")
"""


class Environment:
    """A new virtual environment, and a working folder with a scan, both outside the checkout."""

    def __init__(self, folder, python):
        self.folder = folder
        self.bin = folder / "venv/bin"
        run(python, "-m", "venv", folder / "venv")
        shutil.copy(shared("data/als/validation/house.laz"), folder / "scan.laz")

    def run(self, program, *arguments, env=None, **options):
        unset = {"PYTHONPATH": "", "KPCONV_LIBRARY": ""}
        return run(self.bin / program, *arguments, cwd=self.folder, env=unset | (env or {}), **options)

    def install(self, *arguments, **options):
        return self.run("pip", "install", "--disable-pip-version-check", *arguments, **options)

    @property
    def package(self):
        return next(self.folder.glob("venv/lib/*/site-packages/kpconv"))

    def check_labelling(self):
        """From LAZ to LAZ, with the program and with Python."""
        self.run("kpconv", "segment", "scan.laz", "-o", "by_program.laz", "--device", "cpu")
        self.run("python", "-c", LABEL, self.folder)
        truth, by_program, by_python = (
            np.array(laspy.read(self.folder / f"{name}.laz").classification)
            for name in ("scan", "by_program", "by_python")
        )
        assert np.array_equal(by_program, by_python)
        assert np.mean((by_program == 2) == (truth == 2)) > 0.9
        assert len(np.unique(by_program)) >= 3


@pytest.fixture(scope="session")
def new_environment(tmp_path_factory):
    return lambda python=sys.executable: Environment(tmp_path_factory.mktemp("fresh"), python)


@pytest.fixture(scope="session")
def wheel():
    return Path(os.environ["KPCONV_WHEEL"])
