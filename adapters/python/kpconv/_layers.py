"""Pools, linear layers and norms, with backward calls as in `_convolutions`.

The backward call of a layer without parameters returns the gradient of its features.
"""

from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from . import _structs as c
from ._gradients import LayerGradients, Wanted, backward
from ._library import lib
from ._spaces import Device, Floats, Space, optional, space_of
from ._values import choice, int64s, real, real_pointer, whole

__all__ = [
    "BatchNormalized",
    "batch_norm",
    "batch_norm_backward",
    "batch_norm_training",
    "batch_norm_training_backward",
    "global_average",
    "global_average_backward",
    "group_norm",
    "group_norm_backward",
    "linear",
    "linear_backward",
    "max_pool",
    "max_pool_backward",
    "nearest_upsample",
    "nearest_upsample_backward",
    "pool_cells",
    "pool_cells_backward",
]


class BatchNormalized(NamedTuple):
    features: Floats
    running_mean: Floats | None  # Those that were given, moved toward this batch's.
    running_variance: Floats | None


def _run(space: Space, function: Any, rows: int, cols: int, *arguments: Any) -> Floats:
    """The result has the type of the features or the gradient among the arguments."""
    types = (c.TYPE[given.type] for given in arguments if isinstance(given, c.Matrix))
    values, out = space.output((rows, cols), next(name for name in types if name != "int32"))
    space.call(function, *arguments, out)
    return values


def max_pool(
    features: ArrayLike, table: ArrayLike, padding: str = "zero", *, device: Device = "cpu"
) -> Floats:
    """Each channel's maximum over each row of the table. Padding is a feature of "zero", or is "ignored"."""
    space = space_of(device)
    x, rows = space.features(features), space.table(table)
    return _run(space, lib.kpconv_max_pool, rows.rows, x.cols, x, rows, choice(padding, "padding", c.PADDING))


def max_pool_backward(
    features: ArrayLike,
    table: ArrayLike,
    padding: str = "zero",
    *,
    gradient: ArrayLike,
    device: Device = "cpu",
) -> Floats:
    space = space_of(device)
    x = space.features(features)
    rest = (space.table(table), choice(padding, "padding", c.PADDING), space.features(gradient, "gradient"))
    return _run(space, lib.kpconv_max_pool_backward, x.rows, x.cols, x, *rest)


def nearest_upsample(features: ArrayLike, table: ArrayLike, *, device: Device = "cpu") -> Floats:
    """The features that the table's first column names, or zeros for padding. The table may be an
    `inverse`."""
    space = space_of(device)
    x, rows = space.features(features), space.table(table)
    return _run(space, lib.kpconv_nearest_upsample, rows.rows, x.cols, x, rows)


def nearest_upsample_backward(
    table: ArrayLike, count: int, *, gradient: ArrayLike, device: Device = "cpu"
) -> Floats:
    """`count` is the number of coarse points."""
    space = space_of(device)
    dy = space.features(gradient, "gradient")
    return _run(
        space, lib.kpconv_nearest_upsample_backward, whole(count, "count"), dy.cols, space.table(table), dy
    )


def pool_cells(
    features: ArrayLike, inverse: ArrayLike, count: int, pooling: str = "max", *, device: Device = "cpu"
) -> Floats:
    """Each channel's "max" or "mean" in each of `count` cells, with `inverse` from `grid_subsample`."""
    space = space_of(device)
    x = space.features(features)
    rest = (space.column(inverse, "inverse"), choice(pooling, "pooling", c.POOLING))
    return _run(space, lib.kpconv_pool_cells, whole(count, "count"), x.cols, x, *rest)


def pool_cells_backward(
    features: ArrayLike,
    inverse: ArrayLike,
    pooling: str = "max",
    *,
    gradient: ArrayLike,
    device: Device = "cpu",
) -> Floats:
    space = space_of(device)
    x = space.features(features)
    rest = (
        space.column(inverse, "inverse"),
        choice(pooling, "pooling", c.POOLING),
        space.features(gradient, "gradient"),
    )
    return _run(space, lib.kpconv_pool_cells_backward, x.rows, x.cols, x, *rest)


def global_average(
    features: ArrayLike, lengths: ArrayLike | None = None, *, device: Device = "cpu"
) -> Floats:
    """The mean of each cloud's features, or zeros for an empty cloud. Returns `[B, C]`."""
    space = space_of(device)
    x, clouds = space.features(features), int64s(lengths, "lengths")
    return _run(
        space, lib.kpconv_global_average, 1 if clouds is None else max(clouds.count, 1), x.cols, x, clouds
    )


def global_average_backward(lengths: ArrayLike, *, gradient: ArrayLike, device: Device = "cpu") -> Floats:
    space = space_of(device)
    dy, clouds = space.features(gradient, "gradient"), int64s(lengths, "lengths")
    if clouds is None:
        raise TypeError("lengths must be given, and is [N] for one cloud of N points")
    rows = sum(whole(length, "each of lengths") for length in clouds.read())
    return _run(space, lib.kpconv_global_average_backward, rows, dy.cols, clouds, dy)


def linear(
    features: ArrayLike, weights: ArrayLike, bias: ArrayLike | None = None, *, device: Device = "cpu"
) -> Floats:
    """`features @ weights + bias`, with `weights [Cin, Cout]`."""
    space = space_of(device)
    x, w = space.features(features), space.read(weights, "weights", "[Cin, Cout]")
    return _run(space, lib.kpconv_linear, x.rows, w.cols, x, w, space.optional_channels(bias, "bias"))


def linear_backward(
    features: ArrayLike,
    weights: ArrayLike,
    bias: ArrayLike | None = None,
    *,
    gradient: ArrayLike,
    wanted: Wanted = None,
    device: Device = "cpu",
) -> LayerGradients:
    space = space_of(device)
    x, w = space.features(features), space.read(weights, "weights", "[Cin, Cout]")
    inputs = {"features": x, "weights": w, "bias": space.optional_channels(bias, "bias")}
    return backward(space, lib.kpconv_linear_backward, (x, w), gradient, wanted, **inputs)


class Norm:
    """The parameters of any norm."""

    def __init__(self, space: Space, weights: Any, bias: Any, epsilon: float) -> None:
        self._space = space
        self._inputs = {
            "weights": space.optional_channels(weights, "weights"),
            "bias": space.optional_channels(bias, "bias"),
        }
        pointers = {name: optional(matrix) for name, matrix in self._inputs.items()}
        self.options = c.NormOptions(epsilon=real_pointer(epsilon, "epsilon"), **pointers)

    def forward(self, function: Any, features: Any, *rest: Any) -> Floats:
        x = self._space.features(features)
        return _run(self._space, function, x.rows, x.cols, x, *rest, self.options)

    def backward(
        self, function: Any, gradient: Any, wanted: Wanted, features: Any, *rest: Any
    ) -> LayerGradients:
        x = self._space.features(features)
        return backward(
            self._space, function, (x, *rest, self.options), gradient, wanted, features=x, **self._inputs
        )


def group_norm(
    features: ArrayLike,
    groups: int,
    weights: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    epsilon: float = 1e-5,
    *,
    device: Device = "cpu",
) -> Floats:
    """Normalises each of `groups` runs of adjacent channels over all rows."""
    norm = Norm(space_of(device), weights, bias, epsilon)
    return norm.forward(lib.kpconv_group_norm, features, whole(groups, "groups"))


def group_norm_backward(
    features: ArrayLike,
    groups: int,
    weights: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    epsilon: float = 1e-5,
    *,
    gradient: ArrayLike,
    wanted: Wanted = None,
    device: Device = "cpu",
) -> LayerGradients:
    norm = Norm(space_of(device), weights, bias, epsilon)
    return norm.backward(lib.kpconv_group_norm_backward, gradient, wanted, features, whole(groups, "groups"))


def batch_norm(
    features: ArrayLike,
    mean: ArrayLike,
    variance: ArrayLike,
    weights: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    epsilon: float = 1e-5,
    *,
    device: Device = "cpu",
) -> Floats:
    """Batch norm at inference, with the running `mean` and `variance`."""
    space = space_of(device)
    moments = (space.channels(mean, "mean"), space.channels(variance, "variance"))
    return Norm(space, weights, bias, epsilon).forward(lib.kpconv_batch_norm, features, *moments)


def batch_norm_backward(
    features: ArrayLike,
    mean: ArrayLike,
    variance: ArrayLike,
    weights: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    epsilon: float = 1e-5,
    *,
    gradient: ArrayLike,
    wanted: Wanted = None,
    device: Device = "cpu",
) -> LayerGradients:
    space = space_of(device)
    moments = (space.channels(mean, "mean"), space.channels(variance, "variance"))
    norm = Norm(space, weights, bias, epsilon)
    return norm.backward(lib.kpconv_batch_norm_backward, gradient, wanted, features, *moments)


def _copy_of(space: Space, value: Any, name: str) -> tuple[Any, c.Matrix | None]:
    if value is None:
        return None, None
    given = space.channels(value, name)
    array, matrix = space.output_like(given)
    space.call(lib.kpconv_copy, given, matrix)
    return array, matrix


def batch_norm_training(
    features: ArrayLike,
    weights: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    epsilon: float = 1e-5,
    *,
    running_mean: ArrayLike | None = None,
    running_variance: ArrayLike | None = None,
    momentum: float = 0.1,
    device: Device = "cpu",
) -> BatchNormalized:
    """Normalises each channel over all rows. The running moments come back as new arrays."""
    space = space_of(device)
    mean, of_mean = _copy_of(space, running_mean, "running_mean")
    variance, of_variance = _copy_of(space, running_variance, "running_variance")
    norm = Norm(space, weights, bias, epsilon)
    values = norm.forward(
        lib.kpconv_batch_norm_training, features, of_mean, of_variance, real(momentum, "momentum")
    )
    return BatchNormalized(values, mean, variance)


def batch_norm_training_backward(
    features: ArrayLike,
    weights: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    epsilon: float = 1e-5,
    *,
    gradient: ArrayLike,
    wanted: Wanted = None,
    device: Device = "cpu",
) -> LayerGradients:
    norm = Norm(space_of(device), weights, bias, epsilon)
    return norm.backward(lib.kpconv_batch_norm_training_backward, gradient, wanted, features)
