"""Subsampling, neighbour search and farthest-point sampling."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import _search as arrays
from .._errors import InvalidArgumentError
from ._layers import cloud_count, pool_cells
from ._operator import Lengths, Operator


class Subsampled(NamedTuple):
    points: Tensor  # [M, 3], ordered by cloud, then by cell x, y, z.
    lengths: Tensor  # int64, one for each cloud, and always on the CPU.
    features: Tensor | None  # [M, C]
    labels: Tensor | None  # int32 [M]
    inverse: Tensor  # int32 [N]: each input point's row, or -1 if it is not finite.


def _indices(like: Tensor, *shape: int) -> Tensor:
    return like.new_empty(shape, dtype=torch.int32)


def _narrowed(labels: Tensor) -> Tensor:
    narrow = labels.int()
    if not torch.equal(narrow.to(labels.dtype), labels):
        raise InvalidArgumentError("labels must hold integers that fit int32; number them with torch.unique")
    return narrow


def _subsample(points: Tensor, labels: Tensor | None, **rest: Any) -> tuple[Tensor, ...]:
    made = arrays.grid_subsample(points, labels=None if labels is None else _narrowed(labels), **rest)
    # An op cannot return None.
    votes = _indices(points, 0) if made.labels is None else made.labels
    return made.points, torch.from_numpy(made.lengths), votes, made.inverse


def _fake_subsample(
    points: Tensor, cell: float, lengths: Tensor | None, labels: Tensor | None
) -> tuple[Tensor, ...]:
    count = torch.library.get_ctx().new_dynamic_size()
    return (
        points.new_empty((count, 3)),
        torch.empty(cloud_count(lengths), dtype=torch.int64, device="cpu"),
        _indices(points, 0) if labels is None else _indices(points, count, *labels.shape[1:]),
        _indices(points, points.shape[0]),
    )


_grid_subsample = Operator(
    "grid_subsample",
    "Tensor points, float cell, Tensor? lengths, Tensor? labels",
    "(Tensor, Tensor, Tensor, Tensor)",
    _subsample,
    _fake_subsample,
)


def grid_subsample(
    points: Tensor,
    cell: float,
    lengths: Lengths | None = None,
    features: Tensor | None = None,
    labels: Tensor | None = None,
) -> Subsampled:
    """Replaces the points of each occupied cell by their mean. On the CPU they may be float64.

    `features`, `[N, C]`, are averaged, with a gradient. Of `labels`, the commonest wins, the lowest on a tie.
    """
    means, new_lengths, votes, inverse = _grid_subsample(points, cell, lengths, labels)
    # Compiled code may not know the sizes yet, and leaves this to `pool_cells`.
    if features is not None and not torch.compiler.is_compiling() and len(features) != len(points):
        raise InvalidArgumentError(f"features has {len(features)} rows, but there are {len(points)} points")
    pooled = None if features is None else pool_cells(features, inverse, means.shape[0], "mean")
    return Subsampled(means, new_lengths, pooled, None if labels is None else votes, inverse)


def _fake_radius_search(queries: Tensor, max_neighbors: int | None, **_: Any) -> Tensor:
    width = torch.library.get_ctx().new_dynamic_size(min=1) if max_neighbors is None else max_neighbors
    return _indices(queries, queries.shape[0], width)


_BATCH = "Tensor? query_lengths, Tensor? support_lengths"

_radius_search = Operator(
    "radius_search",
    f"Tensor queries, Tensor supports, float radius, SymInt? max_neighbors, {_BATCH}",
    "Tensor",
    arrays.radius_search,
    _fake_radius_search,
)


def radius_search(
    queries: Tensor,
    supports: Tensor,
    radius: float,
    max_neighbors: int | None = None,
    query_lengths: Lengths | None = None,
    support_lengths: Lengths | None = None,
) -> Tensor:
    """Each query's supports that are closer than `radius`: nearest first, and padded with -1.

    Returns int32 `[M, max_neighbors]`, or without a cap `[M, longest row]`.
    """
    return _radius_search(queries, supports, radius, max_neighbors, query_lengths, support_lengths)


_knn_search = Operator(
    "knn_search",
    f"Tensor queries, Tensor supports, SymInt k, {_BATCH}",
    "Tensor",
    arrays.knn_search,
    lambda queries, k, **_: _indices(queries, queries.shape[0], k),
)


def knn_search(
    queries: Tensor,
    supports: Tensor,
    k: int,
    query_lengths: Lengths | None = None,
    support_lengths: Lengths | None = None,
) -> Tensor:
    """Each query's `k` nearest supports, nearest first. Returns int32 `[M, k]`, padded with -1."""
    return _knn_search(queries, supports, k, query_lengths, support_lengths)


_farthest_point_sample = Operator(
    "farthest_point_sample",
    "Tensor points, SymInt count, Tensor? lengths, Tensor? starts",
    "Tensor",
    arrays.farthest_point_sample,
    lambda points, count, lengths, starts: _indices(points, count * cloud_count(lengths)),
)


def farthest_point_sample(
    points: Tensor, count: int, lengths: Lengths | None = None, starts: Lengths | None = None
) -> Tensor:
    """Takes `count` points of each cloud, each the farthest from those before it.

    Returns their rows among the stacked points, int32 `[B * count]`, with -1 where a cloud runs out.
    """
    return _farthest_point_sample(points, count, lengths, starts)
