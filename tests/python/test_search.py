import kpconv
import numpy as np
import pytest
from built import skip
from comparing import assert_close, golden, normal

SUPPORTS, QUERIES = normal(300, 3), normal(50, 3)
DISTANCES = np.linalg.norm(QUERIES[:, None].astype(float) - SUPPORTS, axis=2)


def on_x(*values):
    return np.outer(values, [1, 0, 0])


def test_the_worked_subsampling():
    given, options = golden("ops/grid_subsample")
    cells = kpconv.grid_subsample(
        given["points"], float(options["cell"]), given["lengths"], given["features"], given["labels"]
    )
    assert_close(cells.points, given["out_points"])
    assert_close(cells.features, given["out_features"])
    assert np.array_equal(cells.labels, given["out_labels"])
    assert np.array_equal(cells.lengths, given["out_lengths"])
    assert np.array_equal(np.floor(cells.points[cells.inverse] * 4), np.floor(given["points"] * 4))


def test_the_worked_search():
    given, options = golden("ops/radius_search")
    expected = np.where(given["out_neighbors"] == len(given["supports"]), -1, given["out_neighbors"])
    points, lengths = (
        (given["queries"], given["supports"]),
        (given["query_lengths"], given["support_lengths"]),
    )
    assert np.array_equal(kpconv.radius_search(*points, float(options["radius"]), None, *lengths), expected)
    assert np.array_equal(
        kpconv.radius_search(*points, float(options["radius"]), 7, *lengths), expected[:, :7]
    )


def test_what_is_not_given_is_not_returned():
    cells = kpconv.grid_subsample(on_x(0.25, 0.75, np.nan, 2).astype(np.float32), 1)
    assert (cells.features, cells.labels, cells.points.dtype) == (None, None, np.float32)
    assert cells.inverse.tolist() == [0, 0, -1, 1]
    assert kpconv.grid_subsample(on_x(0.25, 0.75), 1, features=[1, 2]).features.tolist() == [1.5]


def test_map_coordinates_keep_their_precision():
    points = on_x(0.05, 0.15, 0.30, 0.55) + 5_000_000
    assert np.abs(kpconv.grid_subsample(points, 0.125).points - points).max() < 1e-4
    expected = [[0, 1], [1, 0], [2, -1], [3, -1]]
    assert kpconv.radius_search(points, points, 0.12).tolist() == expected
    assert kpconv.SearchIndex(points, 0.12).radius_search(points.copy(), 0.12).tolist() == expected
    y = kpconv.convolve(points[:1], points, [[0, 1]], np.ones((4, 1)), [[0, 0, 0]], [[[1]]], 0.2)
    assert y[0, 0] == pytest.approx(1.5, abs=1e-3)


CLOSE = np.outer([0, 0.1, 0.22], [0, 1, 0])
FAR_APART = np.vstack([CLOSE + np.array([5e5, y, 0]) for y in (1e6, 1e6, 5e6)])


@pytest.mark.filterwarnings("error")
def test_each_cloud_of_a_batch_has_its_own_origin():
    def results(points):
        clouds, queries = [3, 0, 3, 3], (points[5:], [0, 0, 1, 3])
        index = kpconv.SearchIndex(points, 0.15, clouds)
        return [
            kpconv.radius_search(points, points, 0.15, None, clouds, clouds),
            kpconv.radius_search_ragged(queries[0], points, 0.15, queries[1], clouds).indices,
            kpconv.knn_search(queries[0], points, 3, queries[1], clouds),
            kpconv.farthest_point_sample(points, 3, clouds),
            index.radius_search(queries[0], 0.15, None, queries[1]),
            index.radius_search_ragged(queries[0], 0.15, queries[1]).indices,
            index.knn_search(queries[0], 3, queries[1]),
        ]

    for found, expected in zip(results(FAR_APART), results(np.tile(CLOSE, (3, 1))), strict=True):
        assert np.array_equal(found, expected)
    for wrong in ([3, 3], [9], [12, -3, 0]):
        with pytest.raises(ValueError, match=r"lengths|clouds"):
            kpconv.knn_search(FAR_APART, FAR_APART, 1, wrong, [3, 3, 3])


@pytest.mark.filterwarnings("error")
def test_rounding_gives_a_warning_only_where_it_matters():
    points = np.vstack([FAR_APART, [np.nan] * 3])
    for call in (
        lambda: kpconv.radius_search(points, points, 0.15),
        lambda: kpconv.knn_search(points, points, 2),
        lambda: kpconv.farthest_point_sample(points, 2),
        lambda: kpconv.SearchIndex(points, 0.15),
        lambda: kpconv.SearchIndex(FAR_APART[6:].astype(np.float32), 0.15).radius_search(points[6:], 0.15),
        lambda: kpconv.convolve(points, points, np.arange(10), np.ones((10, 1)), [[0, 0, 0]], [[[1]]], 0.2),
    ):
        with pytest.warns(kpconv.KPConvWarning, match="float32 moves them"):
            call()
    assert kpconv.radius_search(points, points, 100).shape == (10, 6)
    sparse = normal(100, 3).astype(float) * 1e6 / 3
    assert kpconv.knn_search(sparse, sparse, 1).ravel().tolist() == list(range(100))


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int64])
def test_integer_coordinates_keep_their_precision(dtype):
    points = (on_x(0, 10, 21) + 500_000_000).astype(dtype)
    assert kpconv.radius_search(points, points, 15).tolist() == [[0, 1, -1], [1, 0, 2], [2, 1, -1]]


def test_nearest_neighbours():
    assert np.array_equal(kpconv.knn_search(QUERIES, SUPPORTS, 5), np.argsort(DISTANCES)[:, :5])
    assert kpconv.knn_search(on_x(0, 0), on_x(0, 5, 0), 2, [1, 0, 1], [1, 1, 1]).tolist() == [
        [0, -1],
        [2, -1],
    ]


@pytest.mark.parametrize("sort", [True, False])
def test_ragged_rows(sort):
    offsets, indices = kpconv.radius_search_ragged(QUERIES, SUPPORTS, 0.8, sort=sort)
    for row, distances in zip(np.split(indices, offsets[1:-1]), DISTANCES, strict=True):
        expected = np.argsort(distances)[: np.sum(distances < 0.8)]
        assert np.array_equal(row, expected) if sort else sorted(row) == sorted(expected)


def test_an_index_gives_what_the_functions_give():
    index, clouds = kpconv.SearchIndex(SUPPORTS, 1, [100, 200]), ([20, 30], [100, 200])
    assert np.array_equal(
        index.knn_search(QUERIES, 4, clouds[0]), kpconv.knn_search(QUERIES, SUPPORTS, 4, *clouds)
    )
    for cap in (None, 3):
        expected = kpconv.radius_search(QUERIES, SUPPORTS, 0.8, cap, *clouds)
        assert np.array_equal(index.radius_search(QUERIES, 0.8, cap, clouds[0]), expected)
    expected = kpconv.radius_search_ragged(QUERIES, SUPPORTS, 0.8, *clouds)
    assert all(map(np.array_equal, index.radius_search_ragged(QUERIES, 0.8, clouds[0]), expected))
    with pytest.raises(ValueError, match="radius of at most 1"):
        index.radius_search(QUERIES, 2, None, clouds[0])


def test_farthest_points():
    points = on_x(0, 1, 10, 4, 20, 21)
    assert kpconv.farthest_point_sample(points, 3).tolist() == [0, 5, 2]
    assert kpconv.farthest_point_sample(points, 3, [4, 2]).tolist() == [0, 2, 3, 4, 5, -1]
    assert kpconv.farthest_point_sample(points, [2, 1], [4, 2], starts=[2, 1]).tolist() == [2, 0, 5]


def test_devices_and_contexts():
    assert kpconv.devices()[0][::3] == ("cpu", True)
    context = kpconv.Context("cpu", threads=1)
    assert (context.threads, context.device_reason) == (1, "it was asked for")
    assert context.labelling_devices == [context.device] == kpconv.devices()[:1]
    assert {check.passed for check in kpconv.selftest(context)} == {True}


def test_opencl_gives_the_rows_of_the_cpu():
    if not any(device.usable and device.id.startswith("opencl") for device in kpconv.devices()):
        skip("no OpenCL device")
    found = kpconv.radius_search(QUERIES, SUPPORTS, 0.8, device="opencl")
    assert np.array_equal(found, kpconv.radius_search(QUERIES, SUPPORTS, 0.8))
