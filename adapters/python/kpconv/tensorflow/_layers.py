"""The convolutions and pools. Each returns float32."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from .. import _convolutions, _layers
from .._gradients import LayerGradients
from ._calls import TensorLike, call, layer, size, tensors


def _convolution(name: str, inputs: dict[str, tf.Tensor], **options: Any) -> tf.Tensor:
    forward, backward = getattr(_convolutions, name), getattr(_convolutions, f"{name}_backward")
    return layer(
        name, forward, backward, inputs, [size(inputs["queries"], 0), size(inputs["weights"], -1)], **options
    )


def convolve(
    queries: TensorLike,
    supports: TensorLike,
    table: TensorLike,
    features: TensorLike,
    kernel_points: TensorLike,
    weights: TensorLike,
    extent: TensorLike,
    influence: str = "linear",
    aggregation: str = "sum",
    *,
    bias: TensorLike | None = None,
    count_normalized: bool = False,
) -> tf.Tensor:
    """Rigid KPConv, with `features [N, Cin]` and `weights [K, Cin, Cout]`. Returns `[M, Cout]`."""
    inputs = tensors(
        queries=queries, supports=supports, table=table, kernel_points=kernel_points, extent=extent
    )
    inputs |= tensors(features=features, weights=weights, bias=bias)
    options = {"influence": influence, "aggregation": aggregation, "count_normalized": count_normalized}
    return _convolution("convolve", inputs, **options)


def convolve_deformable(
    queries: TensorLike,
    supports: TensorLike,
    table: TensorLike,
    features: TensorLike,
    kernel_points: TensorLike,
    weights: TensorLike,
    offsets: TensorLike,
    extent: TensorLike,
    influence: str = "linear",
    aggregation: str = "sum",
    *,
    bias: TensorLike | None = None,
) -> tf.Tensor:
    """`convolve` with kernel points moved by `offsets * extent`: `[M, 3K]`, or `[M, 4K]` with modulations."""
    inputs = tensors(
        queries=queries, supports=supports, table=table, kernel_points=kernel_points, extent=extent
    )
    inputs |= tensors(features=features, weights=weights, bias=bias, offsets=offsets)
    return _convolution("convolve_deformable", inputs, influence=influence, aggregation=aggregation)


def convolve_depthwise(
    queries: TensorLike,
    supports: TensorLike,
    table: TensorLike,
    features: TensorLike,
    kernel_points: TensorLike,
    weights: TensorLike,
    extent: TensorLike,
    influence: str = "linear",
    *,
    attention: TensorLike | None = None,
    bias: TensorLike | None = None,
) -> tf.Tensor:
    """KPConvD, with `weights [K, C]`. `attention`, `[M, K * P]` before the sigmoid, makes it KPConvX."""
    inputs = tensors(
        queries=queries, supports=supports, table=table, kernel_points=kernel_points, extent=extent
    )
    inputs |= tensors(features=features, weights=weights, bias=bias, attention=attention)
    return _convolution("convolve_depthwise", inputs, influence=influence)


def deformation_loss(
    queries: TensorLike,
    supports: TensorLike,
    table: TensorLike,
    kernel_points: TensorLike,
    offsets: TensorLike,
    extent: TensorLike,
    repulse_extent: TensorLike = 1.2,
) -> tf.Tensor:
    """The regulariser of a deformable convolution, `2 * fit + repulse`. `repulse_extent` is in extents."""
    inputs = tensors(
        queries=queries, supports=supports, table=table, kernel_points=kernel_points, extent=extent
    )
    inputs |= tensors(offsets=offsets, repulse_extent=repulse_extent)

    @tf.custom_gradient
    def differentiable(moves: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
        results = [tf.TensorSpec([]), tf.TensorSpec([]), tf.TensorSpec(moves.shape)]
        given = inputs | {"offsets": moves}
        fit, repulse, slope = call("deformation_loss", _convolutions.deformation_loss, given, results)
        return 2 * fit + repulse, lambda gradient: gradient * slope

    return differentiable(inputs["offsets"])


def _pool(
    name: str, backward: Callable[..., Any], features: TensorLike, table: TensorLike, **options: Any
) -> tf.Tensor:
    inputs = tensors(features=features, table=table)
    shape = [size(inputs["table"], 0), size(inputs["features"], -1)]
    return layer(
        name,
        getattr(_layers, name),
        lambda **rest: LayerGradients(backward(**rest)),
        inputs,
        shape,
        **options,
    )


def max_pool(features: TensorLike, table: TensorLike, padding: str = "zero") -> tf.Tensor:
    """Each channel's maximum over each row of the table. Padding is a feature of "zero", or is "ignored"."""
    return _pool("max_pool", _layers.max_pool_backward, features, table, padding=padding)


def nearest_upsample(features: TensorLike, table: TensorLike) -> tf.Tensor:
    """The features that the table's first column names, or zeros for padding. An `inverse` is a table."""

    def backward(features: Any, **rest: Any) -> Any:
        return _layers.nearest_upsample_backward(count=len(features), **rest)

    return _pool("nearest_upsample", backward, features, table)
