import os

import pytest
from built import BUILD, SOURCE, run


@pytest.fixture(scope="session")
def cmake():
    return os.environ["CMAKE_COMMAND"]


@pytest.fixture(scope="session")
def prefix(cmake, tmp_path_factory):
    """An installation that was moved after it was made."""
    folder = tmp_path_factory.mktemp("installed")
    run(cmake, "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="session")
def examples(cmake, prefix, tmp_path_factory):
    """The examples, configured against the installation's CMake package."""
    folder = tmp_path_factory.mktemp("examples")
    run(cmake, "-S", SOURCE / "examples", "-B", folder, "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}")
    return folder
