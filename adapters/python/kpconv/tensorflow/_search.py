"""Subsampling and neighbour search."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from .. import _layers, _search
from .._gradients import LayerGradients
from ._calls import TensorLike, call, layer, size, tensors


class Subsampled(NamedTuple):
    points: tf.Tensor  # [M, 3], ordered by cloud, then by cell x, y, z.
    lengths: tf.Tensor  # int64, one for each cloud.
    features: tf.Tensor | None  # [M, C]
    labels: tf.Tensor | None  # int32 [M]
    inverse: tf.Tensor  # int32 [N]: each input point's row, or -1 if it is not finite.


def _cell_means(features: TensorLike, inverse: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    def backward(count: int, **rest: Any) -> LayerGradients:
        return LayerGradients(_layers.pool_cells_backward(**rest))

    inputs = tensors(features=features, inverse=inverse) | {"count": count}
    rows, points = size(inputs["features"], 0), size(inverse, 0)
    if None not in (rows, points) and rows != points:
        raise ValueError(f"features has {rows} rows, but there are {points} points")
    shape = [None, size(inputs["features"], -1)]
    return layer("pool_cells", _layers.pool_cells, backward, inputs, shape, pooling="mean")


def grid_subsample(
    points: TensorLike,
    cell: TensorLike,
    lengths: TensorLike | None = None,
    features: TensorLike | None = None,
    labels: TensorLike | None = None,
) -> Subsampled:
    """Replaces the points of each occupied cell by their mean. float64 points stay float64.

    `features`, `[N, C]`, are averaged, with a gradient. Of `labels`, the commonest wins, the lowest on a tie.
    """
    inputs = tensors(points=points, cell=cell, lengths=lengths, labels=labels)
    results = [
        tf.TensorSpec([None, 3], inputs["points"].dtype),
        tf.TensorSpec([1 if lengths is None else size(inputs["lengths"], 0) or None], tf.int64),
        tf.TensorSpec([size(inputs["points"], 0)], tf.int32),
    ]
    if labels is not None:
        results.append(
            tf.TensorSpec(tf.TensorShape([None]).concatenate(inputs["labels"].shape[1:]), tf.int32)
        )

    def compute(**arrays: Any) -> list[Any]:
        made = _search.grid_subsample(**arrays)
        return [made.points, made.lengths, made.inverse, *([] if made.labels is None else [made.labels])]

    means, new_lengths, inverse, *votes = call("grid_subsample", compute, inputs, results)
    pooled = None if features is None else _cell_means(features, inverse, tf.shape(means)[0])
    return Subsampled(means, new_lengths, pooled, votes[0] if votes else None, inverse)


def _table(search: Callable[..., Any], inputs: dict[str, tf.Tensor], width: TensorLike) -> tf.Tensor:
    known = width if isinstance(width, int) and width > 0 else None
    result = tf.TensorSpec([size(inputs["queries"], 0), known], tf.int32)
    return call(search.__name__, lambda **arrays: [search(**arrays)], inputs, [result])[0]


def radius_search(
    queries: TensorLike,
    supports: TensorLike,
    radius: TensorLike,
    max_neighbors: TensorLike | None = None,
    query_lengths: TensorLike | None = None,
    support_lengths: TensorLike | None = None,
) -> tf.Tensor:
    """Each query's supports that are closer than `radius`: nearest first, and padded with -1.

    Returns int32 `[M, max_neighbors]`, or without a cap `[M, longest row]`.
    """
    inputs = tensors(
        queries=queries, supports=supports, query_lengths=query_lengths, support_lengths=support_lengths
    )
    return _table(
        _search.radius_search, inputs | tensors(radius=radius, max_neighbors=max_neighbors), max_neighbors
    )


def knn_search(
    queries: TensorLike,
    supports: TensorLike,
    k: TensorLike,
    query_lengths: TensorLike | None = None,
    support_lengths: TensorLike | None = None,
) -> tf.Tensor:
    """Each query's `k` nearest supports, nearest first. Returns int32 `[M, k]`, padded with -1."""
    inputs = tensors(
        queries=queries, supports=supports, query_lengths=query_lengths, support_lengths=support_lengths
    )
    return _table(_search.knn_search, inputs | tensors(k=k), k)
