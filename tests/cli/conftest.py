import pytest
from built import BUILD, run


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def village(tmp_path_factory):
    path = tmp_path_factory.mktemp("village") / "village.las"
    run(BUILD / "bin/make_village", path)
    return path
