"""The convolutions."""

from typing import Any

from torch import Tensor

from .. import _convolutions as arrays
from ._operator import Layer, Operator

_GEOMETRY = "Tensor queries, Tensor supports, Tensor table"
_LAYER = f"{_GEOMETRY}, Tensor features, Tensor kernel_points, Tensor weights"


def _shape(queries: Tensor, weights: Tensor, **_: Any) -> tuple[int, int]:
    return queries.shape[0], weights.shape[-1]


_convolve = Layer(
    "convolve",
    f"{_LAYER}, float extent, str influence, str aggregation, Tensor? bias, bool count_normalized",
    arrays.convolve,
    arrays.convolve_backward,
    _shape,
    typed=True,
)


def convolve(
    queries: Tensor,
    supports: Tensor,
    table: Tensor,
    features: Tensor,
    kernel_points: Tensor,
    weights: Tensor,
    extent: float,
    influence: str = "linear",
    aggregation: str = "sum",
    *,
    bias: Tensor | None = None,
    count_normalized: bool = False,
) -> Tensor:
    """Rigid KPConv, with `features [N, Cin]` and `weights [K, Cin, Cout]`. Returns `[M, Cout]`."""
    layer = (queries, supports, table, features, kernel_points, weights)
    return _convolve(*layer, extent, influence, aggregation, bias, count_normalized)


_convolve_deformable = Layer(
    "convolve_deformable",
    f"{_LAYER}, Tensor offsets, float extent, str influence, str aggregation, Tensor? bias",
    arrays.convolve_deformable,
    arrays.convolve_deformable_backward,
    _shape,
)


def convolve_deformable(
    queries: Tensor,
    supports: Tensor,
    table: Tensor,
    features: Tensor,
    kernel_points: Tensor,
    weights: Tensor,
    offsets: Tensor,
    extent: float,
    influence: str = "linear",
    aggregation: str = "sum",
    *,
    bias: Tensor | None = None,
) -> Tensor:
    """`convolve` with kernel points moved by `offsets * extent`: `[M, 3K]`, or `[M, 4K]` with modulations."""
    layer = (queries, supports, table, features, kernel_points, weights)
    return _convolve_deformable(*layer, offsets, extent, influence, aggregation, bias)


_convolve_depthwise = Layer(
    "convolve_depthwise",
    f"{_LAYER}, float extent, str influence, Tensor? attention, Tensor? bias",
    arrays.convolve_depthwise,
    arrays.convolve_depthwise_backward,
    _shape,
    typed=True,
)


def convolve_depthwise(
    queries: Tensor,
    supports: Tensor,
    table: Tensor,
    features: Tensor,
    kernel_points: Tensor,
    weights: Tensor,
    extent: float,
    influence: str = "linear",
    *,
    attention: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    """KPConvD, with `weights [K, C]`. `attention`, `[M, K * P]` before the sigmoid, makes it KPConvX."""
    layer = (queries, supports, table, features, kernel_points, weights)
    return _convolve_depthwise(*layer, extent, influence, attention, bias)


def _loss_and_gradient(**arguments: Any) -> tuple[Tensor, Tensor]:
    loss = arrays.deformation_loss(**arguments)
    return 2 * loss.fit + loss.repulse, loss.gradient


def _save_gradient(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.mark_non_differentiable(output[1])
    ctx.save_for_backward(output[1])


def _scale_gradient(ctx: Any, gradient: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
    return None, None, None, None, gradient * ctx.saved_tensors[0], None, None


_deformation_loss = Operator(
    "deformation_loss",
    f"{_GEOMETRY}, Tensor kernel_points, Tensor offsets, float extent, float repulse_extent",
    "(Tensor, Tensor)",
    _loss_and_gradient,
    lambda offsets, **_: (offsets.new_empty(()), offsets.new_empty(offsets.shape)),
)
_deformation_loss.definition.register_autograd(_scale_gradient, setup_context=_save_gradient)


def deformation_loss(
    queries: Tensor,
    supports: Tensor,
    table: Tensor,
    kernel_points: Tensor,
    offsets: Tensor,
    extent: float,
    repulse_extent: float = 1.2,
) -> Tensor:
    """The regulariser of a deformable convolution, `2 * fit + repulse`. `repulse_extent` is in extents."""
    return _deformation_loss(queries, supports, table, kernel_points, offsets, extent, repulse_extent)[0]
