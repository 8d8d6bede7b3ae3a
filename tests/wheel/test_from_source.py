"""Builds what is committed, with the system's compiler and libraries."""

import pytest
from built import SOURCE, run


@pytest.fixture
def environment(new_environment):
    return new_environment()


@pytest.fixture
def clone(environment):
    run("git", "clone", "--quiet", SOURCE, environment.folder / "clone")
    return environment.folder / "clone"


def test_from_a_folder(environment, clone):
    environment.install(clone)
    run("rm", "-rf", clone)
    environment.check_labelling()
    assert (environment.package / "share/doc/kpconv/licences/laszip/COPYING").exists()


def test_from_git(environment):
    commit = run("git", "-C", SOURCE, "rev-parse", "HEAD").stdout.strip()
    environment.install(f"git+file://{SOURCE}@{commit}")
    environment.check_labelling()


def test_a_missing_library_is_named(environment, clone):
    hidden = "--config-settings=cmake.define.CMAKE_IGNORE_PREFIX_PATH=/;/usr;/usr/local"
    said = environment.install(hidden, clone, status=1).stderr
    assert '"fmt"' in said
    assert "sudo apt-get install g++" in said


def test_without_laszip_it_says_what_to_do(environment, clone):
    (clone / "scripts/requirements/conda-laszip.txt").write_text("laszip=0.0.0\n")
    assert "CMAKE_DISABLE_FIND_PACKAGE_LASzip=ON" in environment.install(clone, status=1).stderr
