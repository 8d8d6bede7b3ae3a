"""kpconv.compat's subsampling and search, which need no framework."""

import multiprocessing
import sys

import numpy as np
import pytest
from built import run
from golden import assert_close, assert_equal, load, on_x, padded_with_minus_one
from kpconv import compat
from search_cases import UNCAPPED


def python(code, **options):
    return run(sys.executable, "-B", "-c", code, **options)


def test_subsampling_matches_the_worked_example():
    t, meta = load("ops/grid_subsample")
    points, lengths, features, classes = compat.subsample_batch(
        t["points"], t["lengths"], features=t["features"], classes=t["labels"], sampleDl=float(meta["cell"])
    )
    assert [a.dtype for a in (points, lengths, features, classes)] == ["float32", "int32", "float32", "int32"]
    assert_close(points, t["out_points"])
    assert_equal(lengths, t["out_lengths"])
    assert_close(features, t["out_features"])
    assert_equal(classes, t["out_labels"][:, None])


def test_search_matches_the_worked_example():
    t, meta = load("ops/radius_search")
    arguments = (t["queries"], t["supports"], t["query_lengths"], t["support_lengths"])
    table = compat.batch_query(*arguments, radius=float(meta["radius"]))
    assert table.dtype == np.int32
    assert_equal(table, t["out_neighbors"])


@pytest.mark.parametrize(("queries", "supports", "options", "rows"), UNCAPPED.values(), ids=UNCAPPED)
def test_awkward_searches(queries, supports, options, rows):
    lengths = options.get("query_lengths", [len(queries)]), options.get("support_lengths", [len(supports)])
    table = compat.batch_query(queries, supports, *lengths, radius=options["radius"])
    assert table.min() >= 0
    assert_equal(padded_with_minus_one(table, len(supports)), rows)


def test_results_hold_only_what_was_given():
    points, features, classes = on_x(0.25, 0.75, -0.25), [[1], [3], [5]], [7, 4, 9]
    assert_equal(compat.subsample(points, sampleDl=1), on_x(-0.25, 0.5))
    assert [a.tolist() for a in compat.subsample(points, features=features, sampleDl=1)[1:]] == [[[5], [2]]]
    assert [a.tolist() for a in compat.subsample(points, classes=classes, sampleDl=1)[1:]] == [[[9], [4]]]
    assert [a.tolist() for a in compat.subsample_batch(points, [2, 0, 1], sampleDl=1)[1:]] == [[1, 0, 1]]


def test_each_column_of_classes_has_its_own_vote():
    classes = np.array([[1, 1, 1, 9, 9, 7, 7, 4, 4], [2, 3, 3, 3, 2, 8, 8, 8, 0]]).T
    _, votes = compat.subsample(on_x(*5 * [0], *4 * [1]), classes=classes, sampleDl=1)
    assert_equal(votes, [[1, 3], [4, 8]])


def test_any_type_is_converted():
    points = np.random.default_rng(0).integers(0, 20, (300, 3))
    expected = compat.subsample(points.astype(np.float32), classes=points[:, 0].astype(np.int32), sampleDl=4)
    for given in (points, points.tolist(), np.asfortranarray(points, np.float64), points.astype(np.uint8)):
        found = compat.subsample(given, classes=np.array(given)[:, 0], sampleDl=np.float32(4), verbose=1)
        assert [a.dtype for a in found] == ["float32", "int32"]
        assert_equal(np.hstack(found), np.hstack(expected))
        assert_equal(compat.batch_query(given, given, 300, np.uint16([300]), radius=0.5)[0, 0], 0)


def test_max_p_keeps_points_from_all_of_each_cloud():
    sheet = np.mgrid[:40, :40, :1].reshape(3, -1).T + 0.5
    points = np.vstack([sheet, sheet[:5], sheet + 100])
    kept, lengths, features, classes = compat.subsample_batch(
        points, [1600, 5, 0, 1600], features=points, classes=np.arange(3205), sampleDl=1, max_p=40
    )
    assert_equal(lengths, [40, 5, 0, 40])
    assert_equal(features, kept)
    assert_equal(points[classes[:, 0]], kept)
    for cloud in (kept[:40], kept[45:] - 100):
        assert np.linalg.norm(sheet[:, None] - cloud, axis=2).min(1).max() < 8


def test_no_points():
    points, classes = compat.subsample(on_x(), classes=[])
    assert (points.shape, classes.shape) == ((0, 3), (0, 1))
    assert_equal(compat.batch_query(on_x(0), on_x(), [1], [0]), [[0]])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: compat.subsample(on_x(0), None), TypeError, "positional"),
        (lambda: compat.subsample(on_x(0), method="mean"), ValueError, "barycenters"),
        (lambda: compat.subsample(np.zeros((4, 2))), ValueError, r"\[4, 2\]"),
        (lambda: compat.subsample(on_x(0), classes=[[[1]]]), ValueError, r"\[N\] or \[N, L\]"),
        (lambda: compat.subsample(on_x(0), classes=[0.5]), ValueError, "integers"),
        (lambda: compat.subsample_batch(on_x(0), [2]), ValueError, "lengths"),
        (lambda: compat.batch_query(on_x(0), on_x(0), [1], [1], radius=0), ValueError, "radius"),
        (lambda: compat.kpconv, AttributeError, "kpconv"),
    ],
)
def test_wrong_calls(call, error, message):
    with pytest.raises(error, match=message):
        call()


def pyramid(seed):
    points = np.random.default_rng(seed).random((20000, 3))
    coarse, lengths = compat.subsample_batch(points, [20000], sampleDl=0.05)
    return compat.batch_query(coarse, points, lengths, [20000], radius=0.06)


def test_forked_workers_give_the_parents_rows():
    expected = pyramid(1)
    with multiprocessing.get_context("fork").Pool(2) as workers:
        for table in workers.map_async(pyramid, [1, 1]).get(timeout=120):
            assert_equal(table, expected)


IMPORTS = """
import sys, kpconv.compat
kpconv.compat.install()
kpconv.compat.install()
import cpp_wrappers.cpp_subsampling.grid_subsampling as cpp_subsampling
from cpp_wrappers.cpp_neighbors import radius_neighbors
from cpp_wrappers.cpp_neighbors.radius_neighbors import batch_query
assert cpp_subsampling.subsample([[0, 0, 0], [0.0625, 0, 0]]).tolist() == [[0.03125, 0, 0]]
assert batch_query is radius_neighbors.batch_query is kpconv.compat.batch_query
assert "torch" not in sys.modules
"""


def test_install_stands_in_for_a_missing_folder(tmp_path):
    python(IMPORTS, cwd=tmp_path)


def test_install_leaves_a_forks_other_modules(tmp_path):
    folder = tmp_path / "cpp_wrappers/cpp_subsampling"
    folder.mkdir(parents=True)
    (folder / "grid_subsampling.py").write_text("raise ImportError('built for another NumPy')")
    (folder / "own.py").write_text("value = 7")
    python(IMPORTS + "from cpp_wrappers.cpp_subsampling.own import value; assert value == 7", cwd=tmp_path)


@pytest.mark.parametrize(
    ("framework", "statement"),
    [
        ("torch", "import kpconv.torch"),
        ("torch", "from kpconv.compat import KPConv"),
        ("tensorflow", "import kpconv.tensorflow"),
    ],
)
def test_a_missing_framework_is_named(framework, statement):
    message = python(f"import sys; sys.modules['{framework}'] = None; {statement}", status=1).stderr
    assert message.splitlines()[-1].startswith(f"ImportError: kpconv.{framework} needs")
    assert "pip install" in message.splitlines()[-1]
