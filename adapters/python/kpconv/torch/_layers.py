"""The pools, and the one norm that PyTorch lacks for stacked points."""

from typing import Any

from torch import Tensor

from .. import _layers as arrays
from .._gradients import LayerGradients
from ._operator import Layer, Lengths


def _row_for_each_query(features: Tensor, table: Tensor, **_: Any) -> tuple[int, int]:
    return table.shape[0], features.shape[-1]


_max_pool = Layer(
    "max_pool",
    "Tensor features, Tensor table, str padding",
    arrays.max_pool,
    lambda wanted, **rest: LayerGradients(arrays.max_pool_backward(**rest)),
    _row_for_each_query,
    typed=True,
)


def max_pool(features: Tensor, table: Tensor, padding: str = "zero") -> Tensor:
    """Each channel's maximum over each row of the table. Padding is a feature of "zero", or is "ignored"."""
    return _max_pool(features, table, padding)


_nearest_upsample = Layer(
    "nearest_upsample",
    "Tensor features, Tensor table",
    arrays.nearest_upsample,
    lambda features, wanted, **rest: LayerGradients(
        arrays.nearest_upsample_backward(count=len(features), **rest)
    ),
    _row_for_each_query,
    typed=True,
)


def nearest_upsample(features: Tensor, table: Tensor) -> Tensor:
    """The features that the table's first column names, or zeros for padding. An `inverse` is a table."""
    return _nearest_upsample(features, table)


_pool_cells = Layer(
    "pool_cells",
    "Tensor features, Tensor inverse, SymInt count, str pooling",
    arrays.pool_cells,
    lambda count, wanted, **rest: LayerGradients(arrays.pool_cells_backward(**rest)),
    lambda features, count, **_: (count, features.shape[-1]),
)


def pool_cells(features: Tensor, inverse: Tensor, count: int, pooling: str = "max") -> Tensor:
    """Each channel's "max" or "mean" in each of `count` cells, with `inverse` from `grid_subsample`."""
    return _pool_cells(features, inverse, count, pooling)


def cloud_count(lengths: Tensor | None) -> int:
    return 1 if lengths is None else max(lengths.shape[0], 1)


_global_average = Layer(
    "global_average",
    "Tensor features, Tensor? lengths",
    arrays.global_average,
    lambda features, lengths, wanted, **rest: LayerGradients(
        arrays.global_average_backward(lengths or [len(features)], **rest)
    ),
    lambda features, lengths: (cloud_count(lengths), features.shape[-1]),
)


def global_average(features: Tensor, lengths: Lengths | None = None) -> Tensor:
    """The mean of each cloud's features, or zeros for an empty cloud. Returns `[B, C]`."""
    return _global_average(features, lengths)


_group_norm = Layer(
    "group_norm",
    "Tensor features, int groups, Tensor? weights, Tensor? bias, float epsilon",
    arrays.group_norm,
    arrays.group_norm_backward,
    lambda features, **_: features.shape,
)


def group_norm(
    features: Tensor,
    groups: int,
    weights: Tensor | None = None,
    bias: Tensor | None = None,
    epsilon: float = 1e-5,
) -> Tensor:
    """Normalises each of `groups` runs of adjacent channels over all rows, as in GeoTransformer."""
    return _group_norm(features, groups, weights, bias, epsilon)
