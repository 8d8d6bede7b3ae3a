"""Each layer against a worked example or a formula, and each gradient against differences."""

import kpconv
import numpy as np
import pytest
from comparing import assert_close, golden, normal

POINTS = normal(30, 3)
# No two are so close that a small step changes a maximum.
X = np.random.default_rng(0).permutation(np.linspace(-2, 2, 120, dtype=np.float32)).reshape(30, 4)
TABLE = kpconv.radius_search(POINTS[:20], POINTS, 1.2, 6)
KERNEL = kpconv.make_kernel_points(5, 1.2)
INVERSE = np.arange(30) % 7
SCALE, SHIFT = normal(4), normal(4, seed=1)
GEOMETRY = {
    "queries": POINTS[:20],
    "supports": POINTS,
    "table": TABLE,
    "kernel_points": KERNEL,
    "extent": 0.9,
}
GATHERED = np.vstack([X, np.zeros(4)])[TABLE]


def layer_of(given, prefix=""):
    names = ("queries", "supports", "neighbors", "features", prefix + "kernel_points", prefix + "weights")
    return [given[name] for name in names]


@pytest.mark.parametrize(
    "name", ["linear_sum", "gaussian_closest", "constant_sum", "count_normalized", "strided_wide"]
)
def test_a_worked_convolution(name):
    given, options = golden(f"ops/conv_{name}")
    arguments = (*layer_of(given), float(options["extent"]), options["influence"], options["aggregation"])
    keywords = {"bias": given.get("bias"), "count_normalized": "count_normalized" in options}
    assert_close(kpconv.convolve(*arguments, **keywords), given["out"])
    gradients = kpconv.convolve_backward(*arguments, **keywords, gradient=given["grad_output"])
    for key, gradient in gradients._asdict().items():
        if key in given:
            assert_close(gradient, given[f"out_grad_{key}"])
        else:
            assert gradient is None


@pytest.mark.parametrize("name", ["deformable", "deformable_gaussian", "deformable_modulated_strided"])
def test_a_worked_deformable_convolution(name):
    given, options = golden(f"ops/conv_{name}")
    layer, settings = layer_of(given), (float(options["extent"]), options["influence"])
    offsets = kpconv.convolve(*layer_of(given, "offset_"), *settings, bias=given["offset_bias"])
    assert_close(kpconv.convolve_deformable(*layer, offsets, *settings), given["out"])
    gradients = kpconv.convolve_deformable_backward(*layer, offsets, *settings, gradient=given["grad_output"])
    assert_close(gradients.weights, given["out_grad_weights"])
    assert_close(gradients.offsets.sum(axis=0), given["out_grad_offset_bias"])
    loss = kpconv.deformation_loss(*layer[:3], layer[4], offsets, settings[0])
    assert_close(2 * loss.fit + loss.repulse, given["out_regularizer"][0])
    assert_close(loss.gradient.sum(axis=0), given["out_regularizer_grad_offset_bias"])


def test_the_depthwise_convolution():
    weights, attention = normal(5, 4), normal(20, 10)
    distances = np.linalg.norm((POINTS[TABLE] - POINTS[:20, None])[:, :, None] - KERNEL, axis=3)
    nearest = distances.argmin(axis=2)
    terms = np.maximum(0, 1 - distances.min(axis=2, keepdims=True) / 0.9) * weights[nearest] * GATHERED
    assert_close(kpconv.convolve_depthwise(**GEOMETRY, features=X, weights=weights), terms.sum(axis=1))
    gates = np.repeat(1 / (1 + np.exp(-attention.reshape(20, 5, 2))), 2, axis=2)[
        np.arange(20)[:, None], nearest
    ]
    found = kpconv.convolve_depthwise(
        **GEOMETRY, features=X, weights=weights, attention=attention, bias=SHIFT
    )
    assert_close(found, (gates * terms).sum(axis=1) + SHIFT)


def test_pools_and_products():
    assert np.array_equal(kpconv.max_pool(X, TABLE), GATHERED.max(axis=1))
    true_maximum = np.where(TABLE[..., None] < 0, -np.inf, GATHERED).max(axis=1)
    assert np.array_equal(kpconv.max_pool(X, TABLE, "ignored"), true_maximum)
    assert np.array_equal(kpconv.nearest_upsample(X, INVERSE), X[INVERSE])
    for pooling in ("max", "mean"):
        expected = np.array([getattr(X[cell::7], pooling)(axis=0) for cell in range(7)])
        assert_close(kpconv.pool_cells(X, INVERSE, 7, pooling), expected)
    assert_close(kpconv.global_average(X, [10, 20]), np.array([X[:10].mean(axis=0), X[10:].mean(axis=0)]))
    assert_close(kpconv.linear(X, normal(4, 4), SHIFT), X @ normal(4, 4) + SHIFT)


def test_norms():
    def normalized(mean, variance):
        return (X - mean) / np.sqrt(variance + 0.1) * SCALE + SHIFT

    groups = X.reshape(30, 2, 2)
    moments = (np.repeat(moment(axis=(0, 2)), 2) for moment in (groups.mean, groups.var))
    assert_close(kpconv.group_norm(X, 2, SCALE, SHIFT, 0.1), normalized(*moments))
    assert_close(kpconv.batch_norm(X, X[0], X[1] ** 2, SCALE, SHIFT, 0.1), normalized(X[0], X[1] ** 2))
    mean, variance = np.zeros(4, np.float32), np.ones(4, np.float32)
    found = kpconv.batch_norm_training(
        X, SCALE, SHIFT, 0.1, running_mean=mean, running_variance=variance, momentum=0.25
    )
    assert_close(found.features, normalized(X.mean(axis=0), X.var(axis=0)))
    assert_close(found.running_mean, X.mean(axis=0) / 4)
    assert_close(found.running_variance, 0.75 + X.var(axis=0, ddof=1) / 4)
    assert not mean.any()


NORM = {"features": X, "weights": SCALE, "bias": SHIFT}
# A layer's fixed arguments, and those that have gradients.
LAYERS = {
    "convolve_depthwise": (
        GEOMETRY,
        {"features": X, "weights": normal(5, 4), "bias": SHIFT, "attention": normal(20, 10)},
    ),
    "convolve_deformable": (
        GEOMETRY | {"offsets": 0.1 * normal(20, 15)},
        NORM | {"weights": normal(5, 4, 4)},
    ),
    "linear": ({}, NORM | {"weights": normal(4, 4)}),
    "group_norm": ({"groups": 2, "epsilon": 0.1}, NORM),
    "batch_norm": ({"mean": X[0], "variance": X[1] ** 2, "epsilon": 0.1}, NORM),
    "batch_norm_training": ({"epsilon": 0.1}, NORM),
}


def check_gradient(function, value, gradient, weights):
    """Along one direction, for the loss `sum(function(value) * weights)`."""
    step = 1e-3 * normal(*value.shape, seed=2)
    difference = np.sum((function(value + step).astype(float) - function(value - step)) * weights) / 2
    assert gradient.shape == value.shape
    assert abs(difference - np.sum(gradient * step)) < 2e-3 * np.linalg.norm(gradient * step)


@pytest.mark.parametrize("name", LAYERS)
def test_the_gradients_of_a_layer_with_parameters(name):
    fixed, inputs = LAYERS[name]

    def forward(**change):
        values = getattr(kpconv, name)(**fixed, **inputs | change)
        return getattr(values, "features", values)

    dy = normal(*forward().shape, seed=3)
    backward = getattr(kpconv, f"{name}_backward")
    gradients = backward(**fixed, **inputs, gradient=dy)._asdict()
    for key, value in inputs.items():
        check_gradient(lambda moved, key=key: forward(**{key: moved}), value, gradients[key], dy)
    only = backward(**fixed, **inputs, gradient=dy, wanted=["weights"])
    assert only.features is None
    assert np.array_equal(only.weights, gradients["weights"])
    with pytest.raises(ValueError, match="no gradient for 'queries', only for"):
        backward(**fixed, **inputs, gradient=dy, wanted=["queries"])


@pytest.mark.parametrize(
    ("name", "forward", "backward"),
    [
        ("max_pool", (TABLE, "ignored"), (X, TABLE, "ignored")),
        ("pool_cells", (INVERSE, 7, "mean"), (X, INVERSE, "mean")),
        ("nearest_upsample", (INVERSE,), (INVERSE, 30)),
        ("global_average", ([10, 20],), ([10, 20],)),
    ],
)
def test_the_gradient_of_a_plain_layer(name, forward, backward):
    def function(features):
        return getattr(kpconv, name)(features, *forward)

    dy = normal(*function(X).shape, seed=3)
    check_gradient(function, X, getattr(kpconv, f"{name}_backward")(*backward, gradient=dy), dy)


def test_kernel_points():
    plain = kpconv.make_kernel_points(15, 2, noise=0, turn=False, fixed="verticals")
    assert np.linalg.norm(plain[1:], axis=1).mean() == pytest.approx(0.66 * 2)
    assert not plain[:3, :2].any()
    assert np.array_equal(
        plain, kpconv.make_kernel_points(15, 2, seed=1, noise=0, turn=False, fixed="verticals")
    )
    assert not np.array_equal(kpconv.make_kernel_points(15, 2), kpconv.make_kernel_points(15, 2, seed=1))
    radii = np.linalg.norm(kpconv.make_shell_kernel_points([1, 4, 6], 5, noise=0), axis=1)
    assert_close(radii, np.repeat([0, 2, 4], [1, 4, 6]))


def test_prepared_arguments_stand_in_for_their_arrays():
    weights = normal(5, 4, 3)
    table, packed = kpconv.NeighborTable(TABLE, 30), kpconv.PackedWeights(weights)
    plain, prepared = GEOMETRY | {"weights": weights}, GEOMETRY | {"table": table, "weights": packed}
    assert np.array_equal(kpconv.convolve(features=X, **prepared), kpconv.convolve(features=X, **plain))
    found, expected = (
        kpconv.convolve_backward(features=X, gradient=normal(20, 3), **given) for given in (prepared, plain)
    )
    assert np.array_equal(found.features, expected.features)
    assert np.array_equal(found.weights, expected.weights)
    assert np.array_equal(kpconv.linear(X, kpconv.PackedWeights(weights[0])), kpconv.linear(X, weights[0]))
    assert np.array_equal(kpconv.max_pool(X, table, device=kpconv.Context("cpu")), kpconv.max_pool(X, TABLE))
    with pytest.raises(kpconv.InvalidArgumentError, match="out of range for 9"):
        kpconv.NeighborTable(TABLE, 9)
    with pytest.raises(kpconv.InvalidArgumentError, match="KPCONV_INT32"):
        kpconv.linear(X, table)
