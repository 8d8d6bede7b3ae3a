"""Subsampling, neighbour search and farthest-point sampling."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _structs as c
from ._context import Context, sole_runner_of
from ._library import Handle, Unpicklable, lib, result
from ._spaces import Device, Floats, Indices, NumPySpace, Space, optional, space_of
from ._values import int64s, real, whole

__all__ = [
    "RaggedNeighbors",
    "SearchIndex",
    "Subsampled",
    "farthest_point_sample",
    "grid_subsample",
    "knn_search",
    "radius_search",
    "radius_search_ragged",
]


class Subsampled(NamedTuple):
    points: NDArray[np.floating[Any]]  # [M, 3], ordered by cloud, then by cell x, y, z.
    lengths: NDArray[np.int64]  # One for each cloud.
    features: Floats | None  # [M, C]
    labels: Indices | None  # [M]
    inverse: Indices  # [N]: each input point's row, or -1 if it is not finite.


class RaggedNeighbors(NamedTuple):
    """Query i's neighbours are `indices[offsets[i]:offsets[i + 1]]`."""

    offsets: NDArray[np.int64]
    indices: Indices


def grid_subsample(
    points: ArrayLike,
    cell: float,
    lengths: ArrayLike | None = None,
    features: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    *,
    device: Device = "cpu",
) -> Subsampled:
    """Replaces the points of each occupied cell by their mean. float64 points stay float64.

    `features`, `[N, C]` or `[N]`, are averaged. Of `labels`, `[N]`, the commonest wins, the lowest on a tie.
    """
    space = space_of(device)
    given = space.points(points, "points", space.subsampling_element(points))
    of_features = None if features is None else space.read(features, "features", "[N, C]", (1, 2))
    of_labels = None if labels is None else space.column(labels, "labels")
    options = c.SubsampleOptions(
        lengths=int64s(lengths, "lengths"), features=optional(of_features), labels=optional(of_labels)
    )
    made = result(c.Subsampled)
    space.call(lib.kpconv_grid_subsample, given, real(cell, "cell"), options, made)
    found = made.contents
    count = found.points.rows
    return Subsampled(
        space.adopt(found.points, (count, 3)),
        np.array(found.lengths.read(), np.int64),
        None if of_features is None else space.adopt(found.features, (count, *of_features.shape[1:])),
        None if of_labels is None else space.adopt(found.labels, (count, *of_labels.shape[1:])),
        space.adopt(found.inverse, (given.rows,)),
    )


def _options(query_lengths: ArrayLike | None, support_lengths: ArrayLike | None, sort: bool = True) -> Any:
    if query_lengths is None and support_lengths is None and sort:
        return None
    return c.SearchOptions(
        query_lengths=int64s(query_lengths, "query_lengths"),
        support_lengths=int64s(support_lengths, "support_lengths"),
        unsorted=not sort,
    )


def _ragged(space: Space, made: Any) -> RaggedNeighbors:
    found = made.contents
    return RaggedNeighbors(*(space.adopt(part, (part.rows,)) for part in (found.offsets, found.indices)))


def radius_search(
    queries: ArrayLike,
    supports: ArrayLike,
    radius: float,
    max_neighbors: int | None = None,
    query_lengths: ArrayLike | None = None,
    support_lengths: ArrayLike | None = None,
    *,
    device: Device = "cpu",
) -> Indices:
    """Each query's supports that are closer than `radius`: nearest first, and padded with -1.

    Returns `[M, max_neighbors]`, or without a cap `[M, longest row]`.
    """
    space = space_of(device)
    radius, options = real(radius, "radius"), _options(query_lengths, support_lengths)
    of_queries, of_supports = space.positions(queries, supports, radius, options)
    arguments = (of_queries, of_supports, radius, options)
    if max_neighbors is None:
        made = result(c.Matrix)
        space.call(lib.kpconv_radius_search_padded, *arguments, made)
        table = space.adopt_matrix(made.contents)
    else:
        table, out = space.output((of_queries.rows, whole(max_neighbors, "max_neighbors", 1)), "int32")
        space.call(lib.kpconv_radius_search, *arguments, out)
    return table


def radius_search_ragged(
    queries: ArrayLike,
    supports: ArrayLike,
    radius: float,
    query_lengths: ArrayLike | None = None,
    support_lengths: ArrayLike | None = None,
    *,
    sort: bool = True,
    device: Device = "cpu",
) -> RaggedNeighbors:
    """All supports closer than `radius`, without padding. With `sort=False`, rows come sooner, in any
    order."""
    space = space_of(device)
    radius, options = real(radius, "radius"), _options(query_lengths, support_lengths, sort)
    positions = space.positions(queries, supports, radius, options)
    made = result(c.RaggedNeighbors)
    space.call(lib.kpconv_radius_search_ragged, *positions, radius, options, made)
    return _ragged(space, made)


def knn_search(
    queries: ArrayLike,
    supports: ArrayLike,
    k: int,
    query_lengths: ArrayLike | None = None,
    support_lengths: ArrayLike | None = None,
    *,
    device: Device = "cpu",
) -> Indices:
    """Each query's `k` nearest supports, nearest first. Returns `[M, k]`, padded with -1."""
    space = space_of(device)
    options = _options(query_lengths, support_lengths)
    of_queries, of_supports = space.positions(queries, supports, 0, options)
    table, out = space.output((of_queries.rows, whole(k, "k", 1)), "int32")
    space.call(lib.kpconv_knn_search, of_queries, of_supports, options, out)
    return table


def farthest_point_sample(
    points: ArrayLike,
    count: int | ArrayLike,
    lengths: ArrayLike | None = None,
    starts: ArrayLike | None = None,
    *,
    device: Device = "cpu",
) -> Indices:
    """Takes `count` points of each cloud, or `count[b]` of cloud b, each the farthest from those before it.

    Returns their rows among the stacked points, with -1 where a cloud runs out. `starts` holds each cloud's
    first sample, counted within that cloud.
    """
    space = space_of(device)
    options = c.FarthestPointOptions(lengths=int64s(lengths, "lengths"), starts=int64s(starts, "starts"))
    given: Any = np.asarray(count).tolist()
    counts = given if isinstance(given, list) else [given] * max(options.lengths.count, 1)
    rows, out = space.output((sum(whole(each, "count") for each in counts),), "int32")
    origins = space.origins(points, "points", options.lengths)
    of_points = space.local_points(points, "points", origins, options.lengths, 0)
    space.call(lib.kpconv_farthest_point_sample, of_points, int64s(counts, "count"), options, out)
    return rows


class SearchIndex(Unpicklable):
    """A copy of some supports, prepared for any number of searches. They give what the functions give.

    `radius` is the widest that will be searched; 0 allows only `knn_search`.
    """

    _instead_of_pickling = "pass its points, and build an index where it is needed"

    def __init__(
        self,
        supports: ArrayLike,
        radius: float = 0,
        lengths: ArrayLike | None = None,
        *,
        device: str | Context = "cpu",
    ) -> None:
        self._runner = sole_runner_of(device)
        self._space = NumPySpace(self._runner)
        radius, clouds = real(radius, "radius"), int64s(lengths, "lengths")
        self._origins = self._space.origins(supports, "supports", clouds)
        self._handle = Handle(lib.kpconv_index_destroy)
        of_supports = self._space.local_points(supports, "supports", self._origins, clouds, radius)
        self._runner.call(lib.kpconv_index_create, of_supports, clouds, radius, self._handle)

    def _queries(self, queries: ArrayLike, radius: float, options: c.SearchOptions | None) -> c.Matrix:
        lengths = None if options is None else options.query_lengths
        return self._space.local_points(queries, "queries", self._origins, lengths, radius)

    def knn_search(self, queries: ArrayLike, k: int, query_lengths: ArrayLike | None = None) -> Indices:
        options = _options(query_lengths, None)
        of_queries = self._queries(queries, 0, options)
        table, out = self._space.output((of_queries.rows, whole(k, "k", 1)), "int32")
        self._runner.call_on(lib.kpconv_index_knn_search, self._handle, of_queries, options, out)
        return table

    def radius_search(
        self,
        queries: ArrayLike,
        radius: float,
        max_neighbors: int | None = None,
        query_lengths: ArrayLike | None = None,
    ) -> Indices:
        radius, options = real(radius, "radius"), _options(query_lengths, None)
        of_queries = self._queries(queries, radius, options)
        arguments = (self._handle, of_queries, radius, options)
        if max_neighbors is None:
            made = result(c.Matrix)
            self._runner.call_on(lib.kpconv_index_radius_search_padded, *arguments, made)
            table = self._space.adopt_matrix(made.contents)
        else:
            table, out = self._space.output(
                (of_queries.rows, whole(max_neighbors, "max_neighbors", 1)), "int32"
            )
            self._runner.call_on(lib.kpconv_index_radius_search, *arguments, out)
        return table

    def radius_search_ragged(
        self, queries: ArrayLike, radius: float, query_lengths: ArrayLike | None = None, *, sort: bool = True
    ) -> RaggedNeighbors:
        radius, options = real(radius, "radius"), _options(query_lengths, None, sort)
        arguments = (self._queries(queries, radius, options), radius, options)
        made = result(c.RaggedNeighbors)
        self._runner.call_on(lib.kpconv_index_radius_search_ragged, self._handle, *arguments, made)
        return _ragged(self._space, made)
