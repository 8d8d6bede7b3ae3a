import os
import sys

import pytest
from built import BUILD, SOURCE, run

# Through the environment too, for the interpreters that tests start.
os.environ["KPCONV_LIBRARY"] = str(BUILD / "lib/libkpconv.so")
os.environ["PYTHONPATH"] = str(SOURCE / "adapters/python")
os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
sys.path.insert(0, os.environ["PYTHONPATH"])


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def hamlet(tmp_path_factory):
    """A corner of the generated village, with its true classes."""
    import laspy

    folder = tmp_path_factory.mktemp("hamlet")
    run(BUILD / "bin/make_village", folder / "village.las")
    las = laspy.read(folder / "village.las")
    las.points = las.points[(las.xyz[:, :2] - las.header.mins[:2] < 60).all(axis=1)]
    las.write(folder / "hamlet.las")
    return folder / "hamlet.las"
