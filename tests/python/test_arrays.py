"""Layouts, dtypes, and what is said about wrong arguments."""

import gc
import tracemalloc

import kpconv
import numpy as np
import pytest
from comparing import normal

POINTS = np.random.default_rng(0).integers(0, 8, (40, 3)).astype(np.float32)
TABLE = kpconv.radius_search(POINTS, POINTS, 3, 6)
LAYER = {
    "queries": POINTS,
    "supports": POINTS,
    "table": TABLE,
    "features": np.round(3 * normal(40, 4)),
    "kernel_points": np.round(normal(5, 3)),
    "weights": np.round(3 * normal(5, 4, 2)),
    "bias": np.float32([1, 2]),
}


def unaligned(array):
    copy = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def record_field(array):
    records = np.zeros(len(array), [("flag", "u1"), ("values", array.dtype, array.shape[1:])])
    records["values"] = array
    return records["values"]


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


FORMS = {
    "fortran": np.asfortranarray,
    "wider rows": lambda a: np.concatenate([a, a], axis=-1)[..., : a.shape[-1]],
    "every other row": lambda a: np.repeat(a, 2, axis=0)[::2],
    "every other column": lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    "reversed": lambda a: a[::-1].copy()[::-1],
    "unaligned": unaligned,
    "record field": record_field,
    "read only": read_only,
    "swapped bytes": lambda a: a.astype(a.dtype.newbyteorder()),
    "list": np.ndarray.tolist,
    **{
        name: lambda a, name=name: a.astype(name)
        for name in ("float16", "float64", "longdouble", "int8", "int64")
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_any_layout_and_dtype_gives_the_same_bits(form):
    changed = {name: FORMS[form](array) for name, array in LAYER.items()}
    expected = kpconv.convolve(**LAYER, extent=2)
    assert np.array_equal(kpconv.convolve(**changed, extent=2), expected)
    gradients = kpconv.convolve_backward(**changed, extent=2, gradient=FORMS[form](np.sign(expected)))
    assert np.array_equal(
        gradients.weights, kpconv.convolve_backward(**LAYER, extent=2, gradient=np.sign(expected)).weights
    )
    labels = FORMS[form](TABLE[:, 1])
    cells = kpconv.grid_subsample(changed["queries"], 4, FORMS[form](np.int32([30, 10])), labels=labels)
    assert np.array_equal(cells.labels, kpconv.grid_subsample(POINTS, 4, [30, 10], labels=TABLE[:, 1]).labels)


def test_broadcast_boolean_and_unsigned_arrays():
    ones = np.broadcast_to(np.float32(1), (40, 4))
    assert np.array_equal(kpconv.max_pool(ones, np.abs(TABLE).astype(np.uint64)), np.ones((40, 4)))
    row = np.broadcast_arrays(np.float32([1, 2]), [[0, 0]])[0]
    assert kpconv.global_average(row).tolist() == [[1, 2]]
    assert kpconv.global_average(np.array([[True], [False]])).tolist() == [[0.5]]


@pytest.mark.parametrize("form", ["wider rows", "every other row", "read only", "fortran"])
def test_an_array_is_copied_only_if_its_layout_does_not_fit(form):
    features = FORMS[form](np.ones((100_000, 4), np.float32))
    tracemalloc.start()
    kpconv.global_average(features)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (peak > features.nbytes / 2) == (form == "fortran")


def test_results_are_writable_and_outlive_everything_else():
    expected = kpconv.grid_subsample(POINTS, 2).points.copy()
    points = kpconv.grid_subsample(POINTS, 2, device=kpconv.Context("cpu")).points[1:]
    gc.collect()
    others = [kpconv.grid_subsample(POINTS + 50, 2) for _ in range(20)]
    points += 1
    assert np.array_equal(points, expected[1:] + 1)
    assert others[0].points.min() >= 50


def test_clouds_may_be_empty():
    none = np.empty((0, 3), np.float32)
    cells = kpconv.grid_subsample(none, 1, features=np.empty((0, 2)), labels=[])
    assert [np.shape(part) for part in cells] == [(0, 3), (1,), (0, 2), (0,), (0,)]
    assert kpconv.radius_search(none, POINTS, 1).shape == (0, 1)
    assert kpconv.knn_search(POINTS[:1], none, 2).tolist() == [[-1, -1]]
    assert kpconv.radius_search_ragged(POINTS[:1], none, 1).offsets.tolist() == [0, 0]
    assert kpconv.convolve(**LAYER | {"queries": none, "table": TABLE[:0]}, extent=1).shape == (0, 2)
    assert kpconv.Model.load().segment(none, device="cpu").shape == (0,)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"queries": POINTS[0]}, ValueError, r"queries must have the shape \[N, 3\], but has \[3\]"),
        ({"supports": POINTS[:, :2]}, ValueError, r"supports is \[40, 2\], but must be \[any, 3\]"),
        ({"features": POINTS.astype(complex)}, TypeError, "features must be an array of real numbers"),
        ({"features": None}, TypeError, "features .* not NoneType"),
        ({"features": [[1], [2, 3]]}, TypeError, "features"),
        ({"weights": np.ones((4, 5, 2))}, ValueError, r"weights must have the shape \[5, 4, Cout\]"),
        ({"bias": [1, 2, 3]}, ValueError, "bias"),
        ({"table": TABLE + 0.5}, ValueError, "table must hold integers"),
        ({"table": TABLE.astype(np.int64) + 2**32}, ValueError, "table .* but holds 4294967296"),
        ({"table": TABLE + 100}, ValueError, "out of range for 40 supports"),
        ({"extent": "1"}, TypeError, "extent must be a number"),
        ({"extent": -1}, ValueError, "extent must be positive"),
        ({"influence": "Linear"}, ValueError, "influence must be one of 'linear', 'gaussian', 'constant'"),
        ({"device": "gpu"}, ValueError, "'gpu' is not a device: use"),
        ({"device": 0}, TypeError, "device must be"),
        ({"device": "cuda:99"}, kpconv.DeviceUnavailableError, "cuda:99"),
    ],
)
def test_a_wrong_argument_is_named(change, error, message):
    with pytest.raises(error, match=message):
        kpconv.convolve(**{**LAYER, "extent": 1, **change})


def test_counts_are_checked_before_anything_is_allocated():
    for k, error in ((0, ValueError), (-1, ValueError), (2**32 + 1, ValueError), (2.5, TypeError)):
        with pytest.raises(error, match="k must be"):
            kpconv.knn_search(POINTS, POINTS, k)
    with pytest.raises(kpconv.InvalidArgumentError, match="lengths sum to 3"):
        kpconv.grid_subsample(POINTS, 1, [1, 2])
    with pytest.raises(ValueError, match="lengths must be a list of numbers"):
        kpconv.grid_subsample(POINTS, 1, 40)
    with pytest.raises(ValueError, match="seed cannot be -1"):
        kpconv.make_kernel_points(5, 1, seed=-1)
