"""The convolutions, their gradients, and kernel points.

A `_backward` call takes the arguments of its forward call and `gradient`, the loss's gradient by that call's
result. `wanted` names the gradients to compute, and by default is all that there are.
"""

from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from . import _structs as c
from ._errors import InvalidArgumentError
from ._gradients import LayerGradients, Wanted, backward
from ._library import lib, result
from ._spaces import Device, Floats, Space, host, optional, space_of
from ._values import choice, int64s, real, real_pointer, whole

__all__ = [
    "DeformationLoss",
    "convolve",
    "convolve_backward",
    "convolve_deformable",
    "convolve_deformable_backward",
    "convolve_depthwise",
    "convolve_depthwise_backward",
    "deformation_loss",
    "make_kernel_points",
    "make_shell_kernel_points",
]

# The layers' default: KPConv's usual extent is 1.2 cells, in a radius of 2.5.
EXTENT_PER_RADIUS = 1.2 / 2.5


class DeformationLoss(NamedTuple):
    """The regulariser is `2 * fit + repulse`."""

    fit: Floats  # A scalar.
    repulse: Floats
    gradient: Floats | None  # Of the regulariser, by the offsets.


class _Layer(NamedTuple):
    """The arguments that all convolutions begin with."""

    queries: c.Matrix
    supports: c.Matrix
    table: c.Matrix
    features: c.Matrix
    kernel_points: c.Matrix
    weights: c.Matrix


def _layer(
    space: Space,
    queries: Any,
    supports: Any,
    table: Any,
    features: Any,
    kernel_points: Any,
    weights: Any,
    extent: float,
    depthwise: bool = False,
) -> _Layer:
    layer = _Layer(
        *space.positions(queries, supports, real(extent, "extent")),
        space.table(table),
        space.features(features),
        space.read(kernel_points, "kernel_points", "[K, 3]"),
        space.read(weights, "weights", "[K, C]")
        if depthwise
        else space.read(weights, "weights", "[K, Cin, Cout]", (2, 3)),
    )
    shape = layer.weights.shape
    if len(shape) == 3 and (shape[0], shape[1]) != (layer.kernel_points.rows, layer.features.cols):
        needed = f"[{layer.kernel_points.rows}, {layer.features.cols}, Cout]"
        raise InvalidArgumentError(
            f"weights must have the shape {needed}, as in [K, Cin, Cout], but has {list(shape)}"
        )
    return layer


def _options(influence: str, aggregation: str, count_normalized: bool, bias: c.Matrix | None) -> Any:
    if influence == "linear" and aggregation == "sum" and not count_normalized and bias is None:
        return None
    return c.ConvolveOptions(
        influence=choice(influence, "influence", c.INFLUENCE),
        aggregation=choice(aggregation, "aggregation", c.AGGREGATION),
        count_normalized=bool(count_normalized),
        bias=optional(bias),
    )


def _offsets(space: Space, offsets: Any) -> c.Matrix:
    return space.read(offsets, "offsets", "[M, 3K] or [M, 4K]")


def _forward(space: Space, function: Any, layer: _Layer, *rest: Any) -> Floats:
    values, out = space.output((layer.queries.rows, layer.weights.cols), c.TYPE[layer.features.type])
    space.call(function, *layer, *rest, out)
    return values


def convolve(
    queries: ArrayLike,
    supports: ArrayLike,
    table: ArrayLike,
    features: ArrayLike,
    kernel_points: ArrayLike,
    weights: ArrayLike,
    extent: float,
    influence: str = "linear",
    aggregation: str = "sum",
    *,
    bias: ArrayLike | None = None,
    count_normalized: bool = False,
    device: Device = "cpu",
) -> Floats:
    """Rigid KPConv, with `features [N, Cin]` and `weights [K, Cin, Cout]`. Returns `[M, Cout]`.

    `influence` is "linear", "gaussian" or "constant", and `aggregation` is "sum" or "closest".
    `count_normalized` divides each row by the number of its neighbours whose features sum to more than 0.
    """
    space = space_of(device)
    layer = _layer(space, queries, supports, table, features, kernel_points, weights, extent)
    options = _options(influence, aggregation, count_normalized, space.optional_channels(bias, "bias"))
    return _forward(space, lib.kpconv_convolve, layer, real(extent, "extent"), options)


def convolve_backward(
    queries: ArrayLike,
    supports: ArrayLike,
    table: ArrayLike,
    features: ArrayLike,
    kernel_points: ArrayLike,
    weights: ArrayLike,
    extent: float,
    influence: str = "linear",
    aggregation: str = "sum",
    *,
    gradient: ArrayLike,
    bias: ArrayLike | None = None,
    count_normalized: bool = False,
    wanted: Wanted = None,
    device: Device = "cpu",
) -> LayerGradients:
    """The gradients of `convolve` by its features, weights and bias."""
    space = space_of(device)
    layer = _layer(space, queries, supports, table, features, kernel_points, weights, extent)
    of_bias = space.optional_channels(bias, "bias")
    arguments = (*layer, real(extent, "extent"), _options(influence, aggregation, count_normalized, of_bias))
    inputs = {"features": layer.features, "weights": layer.weights, "bias": of_bias}
    return backward(space, lib.kpconv_convolve_backward, arguments, gradient, wanted, **inputs)


def convolve_deformable(
    queries: ArrayLike,
    supports: ArrayLike,
    table: ArrayLike,
    features: ArrayLike,
    kernel_points: ArrayLike,
    weights: ArrayLike,
    offsets: ArrayLike,
    extent: float,
    influence: str = "linear",
    aggregation: str = "sum",
    *,
    bias: ArrayLike | None = None,
    device: Device = "cpu",
) -> Floats:
    """`convolve` with kernel points that each query moves by `offsets * extent`.

    `offsets` is `[M, 3K]`. With `[M, 4K]`, `2 * sigmoid` of the last K columns scales each kernel point's
    sum.
    """
    space = space_of(device)
    layer = _layer(space, queries, supports, table, features, kernel_points, weights, extent)
    options = _options(influence, aggregation, False, space.optional_channels(bias, "bias"))
    return _forward(
        space,
        lib.kpconv_convolve_deformable,
        layer,
        _offsets(space, offsets),
        real(extent, "extent"),
        options,
    )


def convolve_deformable_backward(
    queries: ArrayLike,
    supports: ArrayLike,
    table: ArrayLike,
    features: ArrayLike,
    kernel_points: ArrayLike,
    weights: ArrayLike,
    offsets: ArrayLike,
    extent: float,
    influence: str = "linear",
    aggregation: str = "sum",
    *,
    gradient: ArrayLike,
    bias: ArrayLike | None = None,
    wanted: Wanted = None,
    device: Device = "cpu",
) -> LayerGradients:
    """The gradients of `convolve_deformable` by its features, weights, bias and offsets."""
    space = space_of(device)
    layer = _layer(space, queries, supports, table, features, kernel_points, weights, extent)
    of_bias, of_offsets = space.optional_channels(bias, "bias"), _offsets(space, offsets)
    arguments = (*layer, of_offsets, real(extent, "extent"), _options(influence, aggregation, False, of_bias))
    inputs = {"features": layer.features, "weights": layer.weights, "bias": of_bias, "offsets": of_offsets}
    return backward(space, lib.kpconv_convolve_deformable_backward, arguments, gradient, wanted, **inputs)


def deformation_loss(
    queries: ArrayLike,
    supports: ArrayLike,
    table: ArrayLike,
    kernel_points: ArrayLike,
    offsets: ArrayLike,
    extent: float,
    repulse_extent: float = 1.2,
    *,
    with_gradient: bool = True,
    device: Device = "cpu",
) -> DeformationLoss:
    """The regulariser of a deformable convolution. `repulse_extent` is in extents."""
    space = space_of(device)
    of_offsets = _offsets(space, offsets)
    terms, of_terms = space.output((1, 2))
    gradient, of_gradient = space.output_like(of_offsets) if with_gradient else (None, None)
    space.call(
        lib.kpconv_deformation_loss,
        *space.positions(queries, supports, real(extent, "extent")),
        space.table(table),
        space.read(kernel_points, "kernel_points", "[K, 3]"),
        of_offsets,
        real(extent, "extent"),
        real(repulse_extent, "repulse_extent"),
        of_terms,
        of_gradient,
    )
    return DeformationLoss(terms[0, 0], terms[0, 1], gradient)


def _depthwise_options(
    space: Space, influence: str, attention: Any, bias: Any
) -> tuple[Any, dict[str, c.Matrix | None]]:
    inputs = {
        "attention": None if attention is None else space.read(attention, "attention", "[M, K * P]"),
        "bias": space.optional_channels(bias, "bias"),
    }
    pointers = {name: optional(matrix) for name, matrix in inputs.items()}
    return c.DepthwiseOptions(influence=choice(influence, "influence", c.INFLUENCE), **pointers), inputs


def convolve_depthwise(
    queries: ArrayLike,
    supports: ArrayLike,
    table: ArrayLike,
    features: ArrayLike,
    kernel_points: ArrayLike,
    weights: ArrayLike,
    extent: float,
    influence: str = "linear",
    *,
    attention: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    device: Device = "cpu",
) -> Floats:
    """KPConvD, with `weights [K, C]`. `attention`, `[M, K * P]` before the sigmoid, makes it KPConvX."""
    space = space_of(device)
    layer = _layer(space, queries, supports, table, features, kernel_points, weights, extent, depthwise=True)
    options, _ = _depthwise_options(space, influence, attention, bias)
    return _forward(space, lib.kpconv_convolve_depthwise, layer, real(extent, "extent"), options)


def convolve_depthwise_backward(
    queries: ArrayLike,
    supports: ArrayLike,
    table: ArrayLike,
    features: ArrayLike,
    kernel_points: ArrayLike,
    weights: ArrayLike,
    extent: float,
    influence: str = "linear",
    *,
    gradient: ArrayLike,
    attention: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    wanted: Wanted = None,
    device: Device = "cpu",
) -> LayerGradients:
    """The gradients of `convolve_depthwise` by its features, weights, bias and attention."""
    space = space_of(device)
    layer = _layer(space, queries, supports, table, features, kernel_points, weights, extent, depthwise=True)
    options, inputs = _depthwise_options(space, influence, attention, bias)
    inputs |= {"features": layer.features, "weights": layer.weights}
    arguments = (*layer, real(extent, "extent"), options)
    return backward(space, lib.kpconv_convolve_depthwise_backward, arguments, gradient, wanted, **inputs)


def _kernel_points(
    function: Any, size: Any, radius: float, seed: int, noise: float, turn: bool, fixed: str
) -> Floats:
    options = c.KernelPointOptions(
        seed=seed,
        noise=real_pointer(noise, "noise"),
        unturned=not turn,
        fixed=choice(fixed, "fixed", c.FIXED_POINTS),
    )
    made = result(c.Matrix)
    host().call(function, size, real(radius, "radius"), options, made)
    return host().adopt_matrix(made.contents)


def make_kernel_points(
    count: int, radius: float, *, seed: int = 0, noise: float = 0.01, turn: bool = True, fixed: str = "center"
) -> Floats:
    """Spreads `count` points for a search radius. Returns `[count, 3]`, with the same bits on every machine.

    `seed` decides the `noise`, which is in radii, and the `turn` about z. `fixed` is "center", "none" or
    "verticals".
    """
    return _kernel_points(
        lib.kpconv_make_kernel_points, whole(count, "count"), radius, seed, noise, turn, fixed
    )


def make_shell_kernel_points(
    shell_sizes: ArrayLike,
    radius: float,
    *,
    seed: int = 0,
    noise: float = 0.01,
    turn: bool = True,
    fixed: str = "center",
) -> Floats:
    """The same on concentric shells, such as `[1, 14, 28]`, for KPConvD and KPConvX."""
    sizes = int64s(shell_sizes, "shell_sizes")
    return _kernel_points(lib.kpconv_make_shell_kernel_points, sizes, radius, seed, noise, turn, fixed)
