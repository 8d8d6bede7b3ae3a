import pytest
from built import BUILD, run
from from_sources import in_empty_folder  # noqa: F401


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


@pytest.fixture(scope="session")
def tiles(hamlet):
    """A folder with the hamlet cut into nine files."""
    import laspy

    folder = hamlet.parent / "tiles"
    folder.mkdir()
    las = laspy.read(hamlet)
    places = (las.xyz[:, :2] - las.header.mins[:2]) // 20.01 @ [3, 1]
    for place in range(9):
        las[places == place].write(folder / f"{place}.las")
    return folder
